"""What every label format is read into."""

from dataclasses import dataclass, field
from pathlib import Path

from vj.errors import VjError

Point = tuple[float, float]
Box = tuple[float, float, float, float]
"""x, y, width and height."""

_YES = frozenset(
    "1 1.0 x y yes t true on ja j wahr oui o vrai si sí sì s verdadero vero sim verdadeiro waar tak".split()
)
_NO = frozenset(
    "0 0.0 -1 - n no f false off none null nan na n/a unspecified nein falsch non faux falso não nee onwaar nie".split()
)


def is_set(flag: object, where: str, name: str) -> bool:
    """A yes or no, as people and their spreadsheets spell it."""
    word = "" if flag is None else str(flag).strip().lower()
    if not word or word in _NO:
        return False
    if word in _YES or word.isdecimal():
        return True
    raise VjError(f"{where}: {name} '{word[:40]}' is neither yes nor no; write 1 or 0")


@dataclass(frozen=True)
class Annotation:
    """One object: a box, eye points, or both."""

    where: str
    """File and line."""
    box: Box | None = None
    eyes: tuple[Point, Point] | None = None
    """The one on the picture's left first, for an upright face."""
    mouth: Point | None = None
    ellipse: tuple[float, float, float, float, float] | None = None
    """Major and minor radius, angle in radians, centre x and y."""
    ignored: bool = False
    """Neither learned from nor counted, found or not."""
    is_crowd: bool = False
    """An ignored region of many objects: no detection that lies mostly inside it counts."""
    label: str = ""

    def __post_init__(self) -> None:
        if self.box and not all(abs(number) < 1e7 for number in self.box):
            raise VjError(f"{self.where}: the box is far larger than any picture")
        if self.eyes and self.eyes[0] == self.eyes[1]:
            raise VjError(f"{self.where}: both eyes are at the same point")


@dataclass
class Picture:
    """A picture, and all that the labels say of it."""

    path: Path
    """Where it is, or where it was expected."""
    where: str
    annotations: list[Annotation] = field(default_factory=list)
    stated_size: tuple[int, int] | None = None
    """What the labelling tool took it to be."""
    is_drawn_as_stored: bool = False
    """Whether that tool is known to ignore a photograph's EXIF rotation."""
    is_labelled: bool = True
    """False for a bare name in a list, which says nothing of what the picture holds."""
    coco_id: str | None = None
    counts_from_one: bool = False
    """Whether its corners are Pascal VOC's, which the devkit reads as pixels counted from 1, both included."""

    def state_size(self, width: float | None, height: float | None) -> None:
        """Tools that do not know the size write 0, or nothing."""
        if width and height and max(abs(width), abs(height)) < 1e9:
            self.stated_size = round(width), round(height)


@dataclass
class Labels:
    """All that one source holds."""

    pictures: list[Picture]
    protocol: str = "overlap"
    """The matching rule that goes with the format."""
    problems: list[str] = field(default_factory=list)
    """One for each line or file that could not be read. Its picture is left out."""
    notes: list[str] = field(default_factory=list)
    """What was passed over, and does no harm."""
    coco_classes: dict[str, str] = field(default_factory=dict)
    """Names by id."""
    files: list[Path] = field(default_factory=list)
    """The label files that were read."""
