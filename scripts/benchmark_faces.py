"""Accuracy and speed of the bundled models beside OpenCV's best cascade: one thread each, decoding excluded."""

import bench

import vj
from vj.model.scan_settings import PRESETS

BASE = "cv2 frontalface_alt2"
REPEATS = 2
FALSE_POSITIVES = {"mit-cmu": (10, 50), "fddb-dev": (100,)}


def each_preset(model: str, tests: bench.TestSet) -> dict[str, tuple[float, list]]:
    return {preset: tests.run(vj.Detector(model, preset, jobs=1, threshold="none"), REPEATS) for preset in PRESETS}


def main() -> None:
    parser = bench.parser(__doc__)
    parser.add_argument("--yunet", help="YuNet's ONNX file, to run as a second peer")
    args = parser.parse_args()
    for name, counts in FALSE_POSITIVES.items():
        tests = bench.TestSet(args.data / "test" / name, args.oracle)
        forms = {"": tests}
        if name == "fddb-dev":
            forms[" in colour"] = bench.TestSet(tests.truth, args.oracle, colour=True)
        runs = {BASE: {"": tests.run_peer("frontalface_alt2")}, "face": each_preset("face", tests)}
        for form, pictures in forms.items():
            for scale in (1, 0.5, 0.35) if args.yunet else ():
                runs[f"YuNet at {scale}{form}"] = {"": pictures.run_peer(args.yunet, scale)}
            runs[f"face-multiview{form}"] = each_preset("face-multiview", pictures)
        print(f"\n{name}: recall at {' and '.join(map(str, counts))} false positives, seconds, speed against cv2")
        for model, presets in runs.items():
            for preset, (seconds, found) in presets.items():
                has_square_boxes = model in (BASE, "face")
                curve = tests.assess(found, tall=has_square_boxes and name == "fddb-dev").curve
                speed = runs[BASE][""][0] / seconds
                line = f"{model + ' ' + preset:34}" + "".join(f"{curve.recall_at(count):8.1%}" for count in counts)
                line += f"{seconds:9.3f} s{speed:8.1f}x"
                if preset:
                    line += "   stored threshold: {:.1%} at {}".format(
                        *curve.at_threshold(vj.Detector(model.split()[0], preset).threshold)
                    )
                print(line, flush=True)


if __name__ == "__main__":
    main()
