"""Where the face model's time goes on MIT+CMU, against the rate at which this processor can load from its cache."""

import bench
import numpy as np
from msgspec.structs import replace

import vj
from vj.detection.levels import stack_octaves
from vj.detection.plans import Sizes
from vj.detection.plans.pyramid import pyramid_work
from vj.detection.pyramid import Pyramid
from vj.detection.scanner import aligned
from vj.kernels.jit import kernel
from vj.kernels.lanes import LANES, last_lane, load, running_sum, splat
from vj.kernels.program import place
from vj.kernels.resample import resample
from vj.model.config import Config
from vj.model.model import Model
from vj.parallel import Workers

EARLY_STAGES = 8
CORNERS = 8


@kernel
def load_only(items, rounds):
    """Unaligned loads that miss the first cache and hit the second, as a scan's do."""
    total = splat(0)
    for turn in range(rounds):
        for start in range(turn % 7, len(items) - 5 * LANES, 4 * LANES):
            total += load(items, start) + load(items, start + LANES) + load(items, start + 2 * LANES)
            total += load(items, start + 3 * LANES)
    return last_lane(running_sum(total))


def resize_only(image, settings) -> None:
    plan = pyramid_work(image.shape, (24, 24), settings.scale_factor, settings.step, Sizes(24, np.inf))
    pictures = stack_octaves(image, plan.octaves)
    for batch in plan.batches:
        scratch, out = (
            np.empty(batch.scratch_size, np.int32),
            np.empty(batch.most_pixels + 25 * batch.widest + 256, np.uint8),
        )
        for band in batch.bands:
            top, height = band["top"] + place(band["first_row"], batch.step), place(band["rows"] - 1, batch.step) + 24
            resample(pictures, 0, band, band["left"], top, band["width"], height, scratch, out, 0)


def scan_only(detector: vj.Detector):
    return lambda image: detector.pipeline.candidates(Pyramid(image), Workers(1))


def main() -> None:
    args = bench.parser(__doc__).parse_args()
    images, full = bench.TestSet(args.data / "test" / "mit-cmu", args.oracle).images, vj.Detector("face", jobs=1)
    cascade = full.cascade

    def seconds(job) -> float:
        return bench.best_of(7, lambda: [job(image) for image in images])[0]

    def ending_after(count: int, **changes) -> vj.Detector:
        stages = (*cascade.stages[: count - 1], replace(cascade.stages[count - 1], threshold=1e9))
        return vj.Detector(Model(replace(cascade, stages=stages, **changes)), jobs=1, config=Config(scan=full.settings))

    early = ending_after(EARLY_STAGES)
    totals = {
        "resize": seconds(lambda image: resize_only(image, full.settings)),
        "integrals and normalising": seconds(scan_only(ending_after(1, min_deviation=127.0))),
        f"first {len(early.cascade.learners)} learners": seconds(scan_only(early)),
        "survivors": seconds(scan_only(full)),
        "grouping": seconds(full.detect),
    }
    parts = np.diff([0, *totals.values()])
    for name, part in zip(totals, parts, strict=True):
        print(f"{name:28}{part:6.3f} s{part / parts.sum():6.0%}")
    items = aligned(64_000, np.int32)
    rate = 2000 * len(items) / LANES / bench.best_of(5, lambda: load_only(items, 2000))[0]
    floor = sum(early.detect(image).learners_evaluated for image in images) * CORNERS / LANES / rate
    print(f"{rate / 1e9:.1f} billion loads of {LANES} lanes a second: with full lanes, first learners in {floor:.3f} s")


if __name__ == "__main__":
    main()
