"""Accuracy and speed of the bundled models beside OpenCV's best cascade: one thread each, decoding excluded."""

import bench

import vj
from vj.model.scan_settings import PRESETS

BASE = "cv2 frontalface_alt2"
REPEATS = {"mit-cmu": 2, "fddb-dev": 2}
SETS = {"mit-cmu": ((10, 50), ("face", "face-multiview")), "fddb-dev": ((100,), ("face", "face-multiview"))}


def main() -> None:
    parser = bench.parser(__doc__)
    parser.add_argument("--yunet", help="YuNet's ONNX file, to run as a second peer")
    args = parser.parse_args()
    for name, (counts, models) in SETS.items():
        tests = bench.TestSet(args.data / "test" / name, args.oracle)
        runs = {BASE: {"": tests.run_peer("frontalface_alt2")}}
        for scale in (1, 0.5, 0.35) if args.yunet else ():
            runs[f"YuNet at {scale}"] = {"": tests.run_peer(args.yunet, scale)}
        for model in models:
            runs[model] = {
                preset: tests.run(vj.Detector(model, preset, jobs=1, threshold="none"), REPEATS[name])
                for preset in PRESETS
            }
        print(f"\n{name}: recall at {' and '.join(map(str, counts))} false positives, seconds, speed against cv2")
        for model, presets in runs.items():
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


if __name__ == "__main__":
    main()
