"""Accuracy and speed of the bundled models beside OpenCV's best cascade: one thread each, decoding excluded."""

from pathlib import Path

import bench
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

import vj
from vj.model.scan_settings import PRESETS

BASE = "cv2 frontalface_alt2"
REPEATS = {"mit-cmu": 2, "fddb-dev": 2}
SETS = {"mit-cmu": ((10, 50), ("face", "face-multiview")), "fddb-dev": ((100,), ("face", "face-multiview"))}


def main() -> None:
    parser = bench.parser(__doc__)
    parser.add_argument("--yunet", help="YuNet's ONNX file, to run as a second peer")
    parser.add_argument("--plot", type=Path, default=Path("docs/speed.png"))
    args = parser.parse_args()
    figure = Figure(figsize=(11, 4.4), dpi=100, layout="constrained")
    for axes, (name, (counts, models)) in zip(figure.subplots(1, 2), SETS.items(), strict=True):
        tests = bench.TestSet(args.data / "test" / name, args.oracle)
        runs = {BASE: {"": tests.run_peer("frontalface_alt2")}}
        if args.yunet:
            runs["YuNet"] = {"": tests.run_peer(args.yunet)}
        for model in models:
            runs[model] = {
                own: tests.run(vj.Detector(model, own, jobs=1, threshold="none"), REPEATS[name]) for own in PRESETS
            }
        print(f"\n{name}: recall at {' and '.join(map(str, counts))} false positives, seconds, speed against cv2")
        for model, presets in runs.items():
            places = []
            for preset, (seconds, found) in presets.items():
                has_square_boxes = model in (BASE, "face")
                curve = tests.assess(found, tall=has_square_boxes and name == "fddb-dev").curve
                speed = runs[BASE][""][0] / seconds
                line = f"{model + ' ' + preset:24}" + "".join(f"{curve.recall_at(count):8.1%}" for count in counts)
                line += f"{seconds:9.3f} s{speed:8.1f}x"
                if preset:
                    line += "   stored threshold: {:.1%} at {}".format(
                        *curve.at_threshold(vj.Detector(model, preset).threshold)
                    )
                print(line, flush=True)
                places.append((speed, 100 * curve.recall_at(counts[0])))
                if model == "face":
                    shift = (0, 7) if name == "mit-cmu" and preset != "fast" else (0, -13)
                    axes.annotate(preset, places[-1], xytext=shift, textcoords="offset points", ha="center", fontsize=8)
            axes.plot(*zip(*places, strict=True), "o-", label=model)
        axes.set(
            title=name,
            xscale="log",
            xlabel=f"Times the speed of {BASE}",
            ylabel=f"Recall at {counts[0]} false positives (%)",
        )
        axes.xaxis.set_major_formatter(ScalarFormatter())
        axes.margins(0.1)
        axes.grid(alpha=0.3)
        axes.legend()
    figure.savefig(args.plot, metadata={"Software": None})


if __name__ == "__main__":
    main()
