"""How many samples a training uses, and the memory that they take."""

import math

from vj.errors import SettingError
from vj.formats.dataset_folder import Dataset
from vj.model.config import Config
from vj.parallel import Workers
from vj.training.samples import SampleSpace
from vj.training.samples.jitter import GRID_WINDOWS

_VIEWS_PER_OBJECT = 6
_FEWEST, _MOST_POSITIVES, _MOST_NEGATIVES, _MOST_SIGHTINGS = 12_000, 200_000, 100_000, 8000
_BASE_BYTES = 0.45e9
_SMALLEST = 1000
STAGE_NEGATIVES = 10_000


def sample_space(dataset: Dataset, config: Config, workers: Workers) -> SampleSpace:
    settings = config.boosting
    return SampleSpace(
        dataset.window, workers, settings.features == "all", bool(settings.gradients), dataset.index.has_colour
    )


def _bytes_per_sample(dataset: Dataset, config: Config) -> int:
    """Its integral images, a few passing copies of its pixels, and its sums and weights."""
    space = sample_space(dataset, config, Workers(1))
    return 4 * space.corner_count + 3 * math.prod(space.shape) + 100


def sample_counts(dataset: Dataset, config: Config) -> tuple[int, int, int]:
    """Positives, negatives and held-out sightings. Those that the config leaves open shrink to fit the memory cap."""
    settings = config.cascade
    wanted = min(max(_VIEWS_PER_OBJECT * len(dataset.positive_numbers(held_out=False)), _FEWEST), _MOST_POSITIVES)
    room = (1e9 * settings.memory - _BASE_BYTES) / _bytes_per_sample(
        dataset, config
    ) - 1.25 * config.boosting.search_samples
    while True:
        positives = settings.positives or wanted
        counts = (
            positives,
            settings.negatives or min(wanted, _MOST_NEGATIVES),
            max(min(positives // 4, _MOST_SIGHTINGS), 100),
        )
        if counts[0] + counts[1] + GRID_WINDOWS * counts[2] <= room:
            return counts
        if (wanted := int(0.9 * wanted)) < _SMALLEST:
            raise _over_the_cap(dataset, config, counts)


def memory_estimate(dataset: Dataset, config: Config, counts: tuple[int, int, int]) -> float:
    """In GB, apart from the data set's files, which the system can always read again."""
    samples = counts[0] + counts[1] + GRID_WINDOWS * counts[2] + 1.25 * config.boosting.search_samples
    return (_BASE_BYTES + samples * _bytes_per_sample(dataset, config)) / 1e9


def staged_counts(dataset: Dataset, config: Config, natural: int) -> tuple[int, int, int]:
    """The most windows that a classic stage holds at once. `natural` is what the jitter makes of the objects."""
    negatives = config.cascade.negatives or STAGE_NEGATIVES
    positives = max(config.cascade.positives or 0, natural)
    counts = positives, negatives, max(natural // 4, 5000) * config.stages.validate
    if memory_estimate(dataset, config, counts) > config.cascade.memory:
        raise _over_the_cap(dataset, config, counts)
    return counts


def _over_the_cap(dataset: Dataset, config: Config, counts: tuple[int, int, int]) -> SettingError:
    return SettingError(
        f"these samples need {memory_estimate(dataset, config, counts):.1f} GB, over the cap of "
        f"{config.cascade.memory:g}; raise --memory, or choose a smaller window or fewer samples"
    )
