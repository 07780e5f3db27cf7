"""How many samples a training uses, and the memory that they take."""

import math
from typing import NamedTuple

from vj.errors import SettingError
from vj.formats.dataset_folder import Dataset
from vj.model.config import Config
from vj.parallel import Workers
from vj.training.samples.jitter import GRID_WINDOWS, is_mirrored, view_count
from vj.training.samples.sets import SampleSpace

STAGE_NEGATIVES = 10_000
_VIEWS_PER_OBJECT = 6
_FEWEST_WANTED = 12_000
_FEWEST_USABLE = 1000
_MOST_POSITIVES = 200_000
_MOST_NEGATIVES = 100_000
_MOST_VALIDATION_VIEWS = 8000
_BASE_BYTES = 0.45e9


class SampleCounts(NamedTuple):
    """What is in memory at once."""

    positives: int
    negatives: int
    validation_views: int
    """Jittered views of held-out objects, of GRID_WINDOWS windows each."""


class MemoryCapError(SettingError):
    """The samples need more memory than the config allows."""


def sample_space(dataset: Dataset, config: Config, workers: Workers) -> SampleSpace:
    """The integral images that the config's features need."""
    return SampleSpace(
        dataset.window,
        workers,
        tilted=config.boosting.features == "all",
        gradients=bool(config.boosting.gradients),
        colours=dataset.index.has_colour,
    )


def memory_estimate(dataset: Dataset, config: Config, counts: SampleCounts) -> float:
    """In GB, apart from the data set's files, which the system can always read again."""
    space = sample_space(dataset, config, Workers(1))
    # Its integral images, a few passing copies of its pixels, and its sums and weights.
    bytes_per_sample = 4 * space.corner_count + 3 * math.prod(space.shape) + 100
    subsamples = 1.25 * config.boosting.search_samples
    samples = counts.positives + counts.negatives + GRID_WINDOWS * counts.validation_views + subsamples
    return (_BASE_BYTES + samples * bytes_per_sample) / 1e9


def soft_counts(dataset: Dataset, config: Config) -> SampleCounts:
    """The samples of a soft cascade. Counts that the config leaves open shrink to fit the memory cap."""
    settings = config.cascade
    objects = len(dataset.positive_numbers(held_out=False))
    wanted = min(max(_VIEWS_PER_OBJECT * objects, _FEWEST_WANTED), _MOST_POSITIVES)
    while True:
        positives = settings.positives or wanted
        counts = SampleCounts(
            positives=positives,
            negatives=settings.negatives or min(wanted, _MOST_NEGATIVES),
            validation_views=max(min(positives // 4, _MOST_VALIDATION_VIEWS), 100),
        )
        if memory_estimate(dataset, config, counts) <= settings.memory:
            return counts
        wanted = int(0.9 * wanted)
        if wanted < _FEWEST_USABLE:
            raise _over_the_cap(dataset, config, counts)


def staged_counts(dataset: Dataset, config: Config) -> SampleCounts:
    """The most samples that a classic stage holds."""
    objects = len(dataset.positive_numbers(held_out=False))
    views = view_count(objects, config.jitter, is_mirrored(dataset, config.jitter))
    counts = SampleCounts(
        positives=max(config.cascade.positives or 0, views),
        negatives=config.cascade.negatives or STAGE_NEGATIVES,
        validation_views=max(views // 4, 5000) if config.stages.validate else 0,
    )
    if memory_estimate(dataset, config, counts) > config.cascade.memory:
        raise _over_the_cap(dataset, config, counts)
    return counts


def _over_the_cap(dataset: Dataset, config: Config, counts: SampleCounts) -> MemoryCapError:
    return MemoryCapError(
        f"these samples need {memory_estimate(dataset, config, counts):.1f} GB, over the cap of "
        f"{config.cascade.memory:g}; raise --memory, or choose a smaller window or fewer samples"
    )
