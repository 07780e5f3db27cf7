"""Time the integer engine: the pretrained trunk beside onnxruntime's 8-bit kernels, and two threads beside one.

It needs onnx and onnxruntime, which vj does not.
"""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import bench
import cv2
import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime import quantization
from safetensors.numpy import load_file

import vj
from vj.detection.network import Inference
from vj.model.network import ZEROS, Network
from vj.model.network_plan import crop_tensor
from vj.model.quantising import quantised_with_units
from vj.training.pretrained.mobilenet import Trunk, trunk_of
from vj.training.verifier.recipe import OUTPUTS

SIDE = 96


def as_onnx(trunk: Trunk) -> onnx.ModelProto:
    nodes, constants = [], []
    for number, (layer, weights, biases, _) in enumerate(trunk.layers, 1):
        sources = [f"t{source}" for source in layer.sources]
        result = f"sums{number}" if layer.result == "rectified" else f"t{number}"
        if layer.kind == "sum":
            nodes.append(helper.make_node("Add", sources, [result]))
            continue
        filters = weights.reshape(layer.size, layer.size, -1, layer.channels).transpose(3, 2, 0, 1)
        names = [f"weights{number}", f"biases{number}"]
        constants += map(numpy_helper.from_array, (filters.astype(np.float32), biases.astype(np.float32)), names)
        shape = {"strides": [layer.stride] * 2, "pads": [layer.size // 2] * 4}
        groups = layer.channels if layer.kind == "depthwise" else 1
        nodes.append(helper.make_node("Conv", sources + names, [result], group=groups, **shape))
        if layer.result == "rectified":
            nodes.append(helper.make_node("Relu", [result], [f"t{number}"]))
    crops = helper.make_tensor_value_info("t0", onnx.TensorProto.FLOAT, ["batch", 3, SIDE, SIDE])
    features = helper.make_tensor_value_info(f"t{len(trunk.layers)}", onnx.TensorProto.FLOAT, ["batch", None, 3, 3])
    graph = helper.make_graph(nodes, "trunk", [crops], [features], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, inputs: np.ndarray) -> None:
        self._batches = iter([{"t0": inputs}])

    def get_next(self) -> dict | None:
        return next(self._batches, None)


def run_onnx(path: Path, inputs: np.ndarray, batch: int) -> tuple[float, np.ndarray]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    batches = np.split(inputs, len(inputs) // batch)
    seconds, results = bench.best_of(5, lambda: [session.run(None, {"t0": part})[0] for part in batches])
    return seconds, np.concatenate(results).transpose(0, 2, 3, 1)


def compare_trunks(trunk: Trunk, pictures: list[np.ndarray], folder: Path) -> None:
    trunk = trunk._replace(layers=trunk.layers[: trunk.features[1]])
    crops = np.array([cv2.resize(picture, (SIDE, SIDE), interpolation=cv2.INTER_AREA) for picture in pictures])
    inputs = np.ascontiguousarray(crops.transpose(0, 3, 1, 2), np.float32) - ZEROS["crop"]
    onnx.save(as_onnx(trunk), folder / "floats.onnx")
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(
        folder / "floats.onnx", folder / "bytes.onnx", Calibration(inputs), per_channel=True, activation_type=unsigned
    )
    float_seconds, expected = run_onnx(folder / "floats.onnx", inputs, 1)
    peer_seconds, theirs = min((run_onnx(folder / "bytes.onnx", inputs, n) for n in (1, 4)), key=lambda run: run[0])

    operations, units = quantised_with_units([crop_tensor((SIDE, SIDE))], [np.ones(3)], trunk.layers)
    engine = Inference(Network((SIDE, SIDE), 0, tuple(operations), OUTPUTS), kept=[len(operations)])
    words = np.pad(crops, ((0, 0), (0, 0), (0, 0), (0, 1))).view(np.int32).reshape(len(crops), -1)
    features = np.empty(expected.shape, np.uint8)
    seconds, _ = bench.best_of(5, lambda: engine.tensors(words, features.reshape(len(crops), -1)))
    ours = (features.astype(float) - ZEROS["signed"]) * units[-1]
    runs = {
        "onnxruntime in floats": (float_seconds, expected),
        "in 8 bits": (peer_seconds, theirs),
        "vj": (seconds, ours),
    }
    for name, (taken, result) in runs.items():
        error = (result - expected).std() / expected.std()
        print(f"{name}: {1000 * taken / len(crops):.3f} ms a crop, {taken / peer_seconds:.2f}; error {error:.1%}")


def compare_threads(model: str, pictures: list[np.ndarray]) -> None:
    small = [np.ascontiguousarray(picture[60:220, 60:220]) for picture in pictures] * 16
    detector = vj.Detector(model, jobs=1)

    def detect_all(part: list[np.ndarray]) -> list[vj.Detections]:
        return list(map(detector.detect, part))

    with ThreadPoolExecutor(2) as pool:
        one, _ = bench.best_of(3, lambda: detect_all(small), time.perf_counter)
        two, _ = bench.best_of(3, lambda: list(pool.map(detect_all, (small[::2], small[1::2]))), time.perf_counter)
    print(f"{Path(model).stem} on 160x160: {1000 * one / len(small):.2f} ms; two threads {one / two:.2f} times as fast")


def pictures_in(folder: Path) -> list[np.ndarray]:
    return [cv2.imread(str(path)) for path in sorted(folder.rglob("*.jpg"))[:64]]


def main() -> None:
    parser = bench.parser(__doc__)
    parser.add_argument("--trunk", help="its safetensors file")
    parser.add_argument("--also", nargs=2, action="append", default=[], metavar=("MODEL", "PICTURES"))
    args = parser.parse_args()
    cv2.setNumThreads(1)
    faces = pictures_in(args.data / "test" / "fddb-dev")
    if args.trunk:
        with tempfile.TemporaryDirectory() as folder:
            compare_trunks(trunk_of(load_file(args.trunk)), faces, Path(folder))
    compare_threads("face-multiview", faces)
    for model, pictures in args.also:
        compare_threads(model, pictures_in(Path(pictures)))


if __name__ == "__main__":
    main()
