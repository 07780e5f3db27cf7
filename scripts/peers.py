"""Time OpenCV's detectors on one thread. Runs under the oracle's Python, which has cv2 4 and no vj.

Reads a JSON job from standard input: "images" (an .npz of grey or BGR arrays), "detector" and "scale_factor", which
for YuNet is that of the picture.
Prints the processor time and, for each image, rows of x, y, width, height and score.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np


def cascade(name: str, scale_factor: float) -> Callable[[np.ndarray], list]:
    classifier = cv2.CascadeClassifier(
        name if Path(name).exists() else f"{cv2.data.haarcascades}haarcascade_{name}.xml"
    )

    def detect(image: np.ndarray) -> list:
        boxes, counts = classifier.detectMultiScale2(image, scale_factor, 1)
        return np.column_stack([boxes, counts]).tolist() if len(boxes) else []

    return detect


def yunet(path: str, scale: float = 1) -> Callable[[np.ndarray], list]:
    network = cv2.FaceDetectorYN.create(path, "", (320, 320), 0.3, 0.3)

    def detect(image: np.ndarray) -> list:
        if scale < 1:
            image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        network.setInputSize(image.shape[1::-1])
        faces = network.detect(image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR))[1]
        return [] if faces is None else np.column_stack([faces[:, :4] / scale, faces[:, 14]]).tolist()

    return detect


def main() -> None:
    job = json.load(sys.stdin)
    cv2.setNumThreads(1)
    name = job["detector"]
    detect = (yunet if name.endswith(".onnx") else cascade)(name, job["scale_factor"])
    images = list(np.load(job["images"]).values())
    detect(images[0])
    started = time.process_time()
    found = [detect(image) for image in images]
    json.dump({"seconds": time.process_time() - started, "found": found}, sys.stdout)


if __name__ == "__main__":
    main()
