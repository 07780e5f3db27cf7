"""Run exported models on an emulated Cortex-M4: their boxes, workspace, flash, stack and instructions a frame.

It needs arm-none-eabi-gcc and qemu-system-arm.
"""

import argparse
import re
import tempfile
from pathlib import Path

import cv2
import numpy as np
from benchmark_exports import STRICT, as_rgb565, call, pictures_in

import vj

EXAMPLE = Path(__file__).parents[1] / "examples" / "cortex-m" / "main.c"
FLAGS = "-O2 -mcpu=cortex-m4 -mfloat-abi=hard --specs=rdimon.specs -Wl,--section-start=.vectors=0 -I.".split()
# Each instruction takes a nanosecond of the board's time, and its timer ticks at 25 MHz.
QEMU = "qemu-system-arm -M mps2-an386 -display none -nic none -semihosting -icount shift=0 -kernel board".split()
METER = """
#include <stdio.h>
#define VJ_HEADER_ONLY
#include "model.c"
#define ARGUMENTS double t, const uint8_t *p, int w, int h, int s, int c, void *m, size_t n, vj_detection *f, int k
int __real_model_detect_above(ARGUMENTS);
int __wrap_model_detect_above(ARGUMENTS) {
    volatile uint32_t *timer = (uint32_t *)0x40000000, *top = __builtin_frame_address(0), *word;
    for (word = top - 8192; word < top - 64; word++) *word = 0xA5A5A5A5;
    timer[2] = timer[1] = 0xFFFFFFFF, timer[0] = 1;
    int count = __real_model_detect_above(t, p, w, h, s, c, m, n, f, k);
    unsigned long ticks = 0xFFFFFFFF - timer[1];
    for (word = top - 8192; *word == 0xA5A5A5A5;) word++;
    printf("stack %d instructions %lu\\n", (int)(top - word) * 4, 40 * ticks);
    return count;
}
"""


def measure(model: str, pictures: list[np.ndarray], folder: Path) -> None:
    detector = vj.Detector(model, jobs=1)
    vj.save_model(detector.model, folder / "model.c")
    (folder / "meter.c").write_text(METER)
    sources = EXAMPLE, "model.c", "meter.c", "-Wl,--wrap=model_detect_above"
    call(folder, "arm-none-eabi-gcc", *STRICT, *FLAGS, *sources, "-lm", "-o", "board")
    code, data = map(int, call(folder, "arm-none-eabi-size", "board").splitlines()[1].split()[:2])
    agreements = objects = 0
    figures = []
    for picture in pictures:
        frame, seen = as_rgb565(cv2.resize(picture, (160, 120), interpolation=cv2.INTER_AREA))
        frame.tofile(folder / "frame.raw")
        workspace, meter, *boxes = call(folder, *QEMU).splitlines()
        agreements += boxes == [",".join(map(str, box)) for box in detector.detect(seen).boxes.tolist()]
        objects += len(boxes)
        figures.append(list(map(int, re.findall(r"\d+", workspace + " " + meter))))
    most_workspace, most_stack, _ = np.max(figures, axis=0)
    print(
        f"{Path(model).stem}: {agreements} of {len(pictures)} frames agree, with {objects} objects; "
        f"workspace {most_workspace:,}, flash {code + data:,} and stack {most_stack:,} bytes; "
        f"{np.mean(figures, axis=0)[2] / 1e6:.0f} million instructions a frame"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", nargs="+", metavar="MODEL PICTURES")
    pairs = parser.parse_args().pairs
    with tempfile.TemporaryDirectory() as folder:
        for model, pictures in zip(pairs[::2], pairs[1::2], strict=True):
            measure(model, pictures_in(Path(pictures))[:10], Path(folder))


if __name__ == "__main__":
    main()
