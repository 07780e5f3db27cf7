"""What vj-detect is asked to write, and which of its flags cannot go together."""

from collections.abc import Sequence
from dataclasses import dataclass

from vj.batch.lines import Line
from vj.batch.listing import Listing
from vj.detection.zones import Zone
from vj.errors import SettingError
from vj.formats.detections.label_folders import FOLDER_WRITERS
from vj.formats.detections.writers import BY_SUFFIX
from vj.formats.outputs.atomic import is_stream
from vj.formats.search import suffix_of
from vj.formats.video.addresses import names_a_file


@dataclass(frozen=True)
class Request:
    """vj-detect's flags, other than those of the scan."""

    models: Sequence[str]
    has_angles: bool = False
    output: str | None = None
    format: str | None = None
    counts: str | None = None
    draw: str | None = None
    blur: str | None = None
    crop: str | None = None
    crop_margin: float = 0.0
    crop_size: tuple[int, int] | None = None
    boxes: str | None = None
    track: bool = False
    line: tuple[Line, ...] = ()
    zone: tuple[Zone, ...] = ()
    coco_ids: str | None = None
    skip_bad: bool = False
    resume: bool = False
    scheduler: str | None = None
    jobs: int | None = None

    @property
    def chosen_format(self) -> str:
        """The one that is asked for, or else the one that the output's name suggests."""
        return self.format or BY_SUFFIX.get(suffix_of(self.output or ""), "csv")

    @property
    def is_to_stream(self) -> bool:
        """Whether the output is a pipe or the like, where nothing can be taken back."""
        return self.output is None or is_stream(self.output)

    def check(self, inputs: Listing) -> None:
        """Refuse flags that could not do what they say."""
        chosen = self.chosen_format
        endless = [name for name in inputs if name in inputs.live and not names_a_file(name)] if inputs.live else []
        is_of_stills = self.track and not inputs.has_frames
        problems = {
            "--resume needs --output": self.resume and self.is_to_stream,
            f"--format {chosen} needs --output": chosen in FOLDER_WRITERS and self.is_to_stream,
            "--crop-margin and --crop-size need --crop": (self.crop_margin or self.crop_size) and self.crop is None,
            "--coco-ids needs --format coco-results": self.coco_ids and chosen != "coco-results",
            "coco-results has no place for frames; use coco": chosen == "coco-results" and inputs.has_frames,
            "--track and --line need a video, a live source or a folder of frames": is_of_stills and len(inputs) < 2,
            "a folder of frames is tracked as a whole, so it cannot be resumed, sharded or run on a cluster": (
                self.track and inputs.has_stills and (self.resume or self.scheduler or inputs.shard[1] > 1)
            ),
            "--line needs --counts or --draw, to show what it counts": self.line and not (self.counts or self.draw),
            "a live source cannot be resumed, or run on a cluster": inputs.live and (self.resume or self.scheduler),
            "a run reads one live source, since the first need never end; give each its own run": len(endless) > 1,
        }
        for problem, is_there in problems.items():
            if is_there:
                raise SettingError(problem)
