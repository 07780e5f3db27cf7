"""What a training's figures are measured on. Data that was too little to split serves for training and checking."""

from typing import NamedTuple

from vj.formats.dataset_folder import Dataset


class HeldOut(NamedTuple):
    """Whether the objects, and the backgrounds, that a training is checked on are apart from those that it learns."""

    objects: bool
    backgrounds: bool

    @classmethod
    def of(cls, dataset: Dataset) -> "HeldOut":
        """What this data set holds out."""
        return cls(
            objects=dataset.positive_numbers(held_out=True) != dataset.positive_numbers(held_out=False),
            backgrounds=dataset.background_numbers(held_out=True) != dataset.background_numbers(held_out=False),
        )

    @property
    def is_complete(self) -> bool:
        """Whether figures may simply be called held out."""
        return self.objects and self.backgrounds

    @property
    def object_side(self) -> str:
        """The word for the objects that are checked."""
        return _side(self.objects)

    @property
    def description(self) -> str:
        """Such as "held-out objects and training backgrounds"."""
        if self.objects == self.backgrounds:
            return f"{_side(self.objects)} data"
        return f"{_side(self.objects)} objects and {_side(self.backgrounds)} backgrounds"


def _side(is_held_out: bool) -> str:
    return "held-out" if is_held_out else "training"
