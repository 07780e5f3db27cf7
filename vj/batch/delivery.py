"""Run a detector over a listing, and take its results to their outputs, which get their names only when whole."""

import contextlib
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import msgspec

from vj.batch.counting import CountsFile
from vj.batch.detecting import DetectingJob, GivenBoxesJob, HidingJob
from vj.batch.framing import CropShape
from vj.batch.journal import open_journal
from vj.batch.labelling import claim_labels, earlier_yolo_classes
from vj.batch.listing import Listing
from vj.batch.live import live_sources, stopped_by_signals
from vj.batch.live_output import LiveWriter
from vj.batch.request import Request
from vj.batch.runner import FileEnd, Result, run
from vj.batch.sinks import Crops, MarkedCopies, Sink
from vj.batch.tallies import Places
from vj.detection.sweep import Finder, as_sweep
from vj.detection.tracking.weak import Sureness, with_lower_thresholds
from vj.errors import NEEDS_COLOUR, VjError, WriteError
from vj.formats.detections.label_folders import FOLDER_WRITERS
from vj.formats.detections.records import Contents
from vj.formats.detections.writers import WRITERS, Writer
from vj.formats.files import printable, wrap_os_errors
from vj.formats.outputs import kinds
from vj.formats.outputs.atomic import create_like, open_output, scratch_folder, with_ending
from vj.formats.outputs.folders import FolderKind, OutputFolder
from vj.formats.outputs.policy import Outputs
from vj.formats.outputs.tables import OutputTable
from vj.progress import Progress

if TYPE_CHECKING:
    from vj.batch.given_boxes import GivenBoxes
    from vj.formats.detections.coco_ids import CocoIds


class IncompleteError(VjError):
    """Some inputs were bad. Each has been told of, and the others have been done."""


class Delivery:
    """Making one claims its outputs, and so refuses a wrong call before any work."""

    def __init__(
        self, finder: "Finder | GivenBoxes", inputs: Listing, request: Request, outputs: Outputs, progress: Progress
    ) -> None:
        self._finder = finder
        self._inputs = inputs
        self._request = request
        self._progress = progress
        models = as_sweep(finder).detectors if isinstance(finder, Finder) else [finder]
        self._contents = Contents(
            models=list(request.models),
            classes_by_model=[model.classes for model in models],
            base=inputs.common_folder,
            has_frames=inputs.has_frames,
            has_angles=request.has_angles,
            has_times=inputs.has_videos,
            has_tracks=request.track,
            output=request.output or "",
        )
        request.check(inputs)
        if request.chosen_format == "coco-results":
            self._contents = replace(self._contents, coco_ids=self._coco_ids())
        outputs.protect(inputs.of_all_shards)
        self._output = self._claim_output(outputs)
        self._unread: set[str] = set()
        self._noted: set[str] = set()
        self._live = live_sources(inputs)
        self._places = Places(request.zone, request.line)
        self._counts = None
        self._tables = [self._output] if isinstance(self._output, OutputTable) else []
        if request.counts is not None:
            self._counts = CountsFile(request.counts, outputs, self._contents, self._places, bool(self._live))
            self._tables.append(self._counts.table)
        self._job = self._job_for(tuple(self._claim_pictures(outputs)))

    def _job_for(self, sinks: tuple[Sink, ...]) -> DetectingJob:
        finder, request = self._finder, self._request
        rest = sinks, self._live, request.zone, request.track
        if not isinstance(finder, Finder):
            return GivenBoxesJob(finder, *rest)
        if request.blur is not None:
            from vj.detection.hiding.wary import WaryFinder

            return HidingJob(WaryFinder(finder), *rest)
        if request.track:
            return DetectingJob(with_lower_thresholds(finder), *rest, Sureness(finder))
        return DetectingJob(finder, *rest)

    def _coco_ids(self) -> "CocoIds":
        from vj.formats.detections.coco_ids import ids_by_convention, ids_in_truth

        classes = list(self._contents.class_numbers)
        if self._request.coco_ids:
            return ids_in_truth(self._request.coco_ids, self._inputs, classes)
        self._progress.warn("Note: the ids are vj's own; --coco-ids TRUTH.json takes those of your labels.")
        return ids_by_convention(self._inputs.of_all_shards, classes)

    def _claim_output(self, outputs: Outputs) -> OutputFolder | OutputTable | None:
        request = self._request
        if request.output is None or request.is_to_stream:
            return None
        output: OutputFolder | OutputTable
        if folder_writer := FOLDER_WRITERS.get(request.chosen_format):
            output = claim_labels(outputs, request.output, self._inputs, folder_writer.suffix)
        else:
            output = outputs.claim_table(request.output, kinds.DETECTIONS)
            outputs.claim_file(self._beside_output(".partial"), kinds.DETECTIONS)
        if request.chosen_format == "yolo":
            classes = earlier_yolo_classes(outputs, request.output, self._inputs)
            self._contents = replace(self._contents, earlier_classes=classes)
        outputs.claim_file(self._journal_path, kinds.JOURNAL)
        return output

    def _claim_pictures(self, outputs: Outputs) -> Iterator[Sink]:
        request = self._request
        classes = self._contents.named_classes
        if request.draw is not None:
            from vj.batch.marking import DrawnCopies

            yield DrawnCopies.claim(outputs, request.draw, FolderKind.DRAWN, self._inputs, self._contents, self._places)
        if request.blur is not None:
            from vj.batch.blurring import blur_boxes

            yield MarkedCopies.claim(outputs, request.blur, FolderKind.BLURRED, self._inputs, blur_boxes)
        if request.crop is not None:
            yield Crops.claim(
                outputs, request.crop, self._inputs, classes, CropShape(request.crop_margin, request.crop_size)
            )

    def _beside_output(self, ending: str) -> Path:
        return with_ending(os.path.realpath(self._request.output or ""), ending)

    @property
    def _journal_path(self) -> Path:
        """Its name leaves room for the ending that SQLite adds."""
        return Path(str(self._beside_output(".journal.partial-journal")).removesuffix("-journal"))

    def to_stream(self, file: IO[str]) -> None:
        """Write each result as it comes."""
        writer = self._file_writer(file)
        if self._live:
            self._write_live(lambda: writer)
        else:
            self._write(writer, self._run(self._inputs))

    def to_output(self) -> None:
        """Write to the file or folder that --output names."""
        output = self._output
        assert output
        with wrap_os_errors(self._request.output or "", WriteError), contextlib.ExitStack() as stack:
            if not self._live:
                self._write_resumably(output)
            elif isinstance(output, OutputFolder):
                self._write_folder(output, self._run(self._inputs))
            else:
                self._write_live(lambda: self._file_writer(stack.enter_context(output.growing())))

    def _file_writer(self, file: IO[str]) -> Writer:
        return WRITERS[self._request.chosen_format](file, self._contents)

    def _write_resumably(self, output: OutputFolder | OutputTable) -> None:
        """Results stream into OUTPUT.partial, and what is done is noted in OUTPUT.journal.partial."""
        notes = self._journal_path
        create_like(notes, output.path)
        with open_journal(notes, self._settings(), self._job.sinks, self._request.resume) as journal:
            results = journal.recalled_or_run(self._inputs, self._run)
            try:
                if isinstance(output, OutputFolder):
                    self._write_folder(output, results)
                else:
                    self._write_file(output, results)
            except IncompleteError:
                name = self._request.output
                kept = "" if isinstance(output, OutputFolder) else f"; the rest are in {name}.partial"
                cure = "Add --resume once they are mended, or --resume --skip-bad"
                if self._request.track and self._inputs.has_stills:
                    cure = "Run it again once they are mended, or add --skip-bad"
                raise VjError(f"{name} is not written, as some inputs are bad{kept}. {cure}") from None
        notes.unlink()

    def _write_live(self, open_writer: Callable[[], Writer]) -> None:
        writer = LiveWriter(open_writer, self._live.values())
        self._write(writer, self._run(self._inputs))
        if writer.failure:
            raise writer.failure

    def _write_file(self, table: OutputTable, results: Iterator[Result]) -> None:
        partial = self._beside_output(".partial")
        create_like(partial, table.path)
        with open_output(partial) as file:
            self._write(self._file_writer(file), results)
        table.replace_with(partial)

    def _write_folder(self, folder: OutputFolder, results: Iterator[Result]) -> None:
        with scratch_folder(folder.path) as scratch:
            writer = FOLDER_WRITERS[self._request.chosen_format](scratch, self._contents)

            def fill_folder() -> None:
                folder.start()
                for name, source in writer.written:
                    folder.take(name, scratch / name, source)
                folder.finish(self._read_whole())

            try:
                self._write(writer, results)
            except IncompleteError:
                if self._has_live_results:
                    fill_folder()
                raise
            fill_folder()

    def _read_whole(self) -> Iterator[str]:
        return (path for path in self._inputs if path not in self._unread)

    @property
    def _has_live_results(self) -> bool:
        """These are kept even after an error."""
        return any(source.given for source in self._live.values())

    def _run(self, paths: Iterable[str]) -> Iterator[Result]:
        if self._request.scheduler:
            from vj.batch.cluster import run_on_cluster

            return run_on_cluster(self._job, paths, self._request.scheduler)
        return run(self._job, paths, self._request.jobs)

    def _write(self, writer: Writer, results: Iterator[Result]) -> None:
        request = self._request
        writers = [writer]
        failures = 0
        for sink in self._job.sinks:
            sink.folder.start()
        with contextlib.ExitStack() as stack:
            if self._counts:
                writers.append(stack.enter_context(self._counts.writing()))
            stack.enter_context(stopped_by_signals(self._live.values()))
            stack.enter_context(contextlib.closing(results))  # type: ignore[type-var]
            for end in self._progress.track("Detecting", self._file_ends(results, writers), len(self._inputs)):
                if end.error:
                    failures += 1
                    self._progress.warn(f"{'Skipped' if request.skip_bad else 'Error:'} {end.error}")
            for each in writers:
                each.finish()
            for sink in self._job.sinks:
                sink.folder.finish(self._read_whole())
            for note in (note for source in self._live.values() for note in source.notes()):
                self._progress.warn(f"Note: {note}.")
            if failures and not request.skip_bad:
                if self._has_live_results:
                    stack.close()
                raise IncompleteError(f"{failures:,} of the inputs could not be read whole")

    def _file_ends(self, results: Iterator[Result], writers: list[Writer]) -> Iterator[FileEnd]:
        """Write the frames' results, and pass on what follows them."""
        last_read = None
        are_all_grey = True
        for result in results:
            if isinstance(result, FileEnd):
                if result.error or result.path != last_read:
                    self._unread.add(result.path)
                yield result
                continue
            if self._live and last_read is None:  # A refusal at the end would lose what cannot be had again.
                for table in self._tables:
                    table.require_no_objection()
            if result.path != last_read:
                self._note_places_outside(result.size)
            last_read = result.path
            are_all_grey &= result.found.lacked_colour
            for writer in writers:
                writer.write(result)
        if last_read is None:
            for table in self._tables:
                table.objection = VjError(f"{table.path}: stays as it is, since no picture was read")
        elif are_all_grey:
            self._progress.warn(f"Note: all pictures are grey, but {NEEDS_COLOUR}.")

    def _note_places_outside(self, size: tuple[int, int]) -> None:
        for name in self._places.outside(size) - self._noted:
            self._noted.add(name)
            self._progress.warn(f"Note: {name} lies outside a picture of {size[0]}x{size[1]} pixels.")

    def _settings(self) -> dict[str, Any]:
        """All that decides the results."""
        finder, request = self._finder, self._request
        source = _scan_of(finder) if isinstance(finder, Finder) else {"boxes": _digest_of_boxes(finder)}
        return source | {
            "classes": self._contents.classes_by_model,
            "track": request.track,
            "zones and lines": self._places,
            "crops": (request.crop_margin, request.crop_size),
            "pictures": [printable(f"{sink.folder.kind.value} in {sink.folder.path}") for sink in self._job.sinks],
            "the inputs' common folder": printable(self._inputs.common_folder) if self._job.sinks else "",
        }


def _digest_of_boxes(boxes: "GivenBoxes") -> str:
    return hashlib.sha256(ascii(boxes.entries).encode()).hexdigest()[:12]


def _scan_of(finder: Finder) -> dict[str, Any]:
    sweep = as_sweep(finder)
    models = msgspec.json.encode([(detector.model, detector.preset) for detector in sweep.detectors])
    return {
        "model or preset": hashlib.sha256(models).hexdigest()[:12],
        "scan": {
            str(number): msgspec.structs.asdict(detector.settings) for number, detector in enumerate(sweep.detectors, 1)
        },
        "mirror": sweep.mirror,
        "angles": sweep.angles,
        "votes": sweep.votes,
    }
