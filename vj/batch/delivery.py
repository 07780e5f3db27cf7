"""Run a detector over a listing, and take its results to their outputs, which get their names only when whole."""

import contextlib
import functools
import hashlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import msgspec

from vj.batch.framing import Framing
from vj.batch.journal import open_journal
from vj.batch.listing import Listing
from vj.batch.live import live_sources, stopped_by_signals
from vj.batch.request import Request
from vj.batch.runner import FileEnd, Job, Result, run
from vj.batch.sinks import Copies, Crops, Sink
from vj.batch.tallies import TrackCountsWriter
from vj.detection.sweep import Finder, as_sweep
from vj.errors import VjError, WriteError
from vj.formats.detections.label_folders import FOLDER_WRITERS
from vj.formats.detections.writers import WRITERS, Contents, CountsWriter, Writer
from vj.formats.files import printable, wrap_os_errors
from vj.formats.outputs import kinds
from vj.formats.outputs.atomic import (
    atomic_write,
    create_like,
    move_into_place,
    open_output,
    scratch_folder,
    with_ending,
)
from vj.formats.outputs.folders import FolderKind, OutputFolder
from vj.formats.outputs.policy import Outputs
from vj.progress import Progress

if TYPE_CHECKING:
    from vj.formats.detections.coco_ids import CocoIds


class IncompleteError(VjError):
    """Some inputs were bad. Each has been told of, and the others have been done."""


class Delivery:
    """Making one claims its outputs, and so refuses a wrong call before any work."""

    def __init__(self, finder: Finder, inputs: Listing, request: Request, outputs: Outputs, progress: Progress) -> None:
        self._finder = finder
        self._inputs = inputs
        self._request = request
        self._progress = progress
        self._contents = Contents(
            models=list(request.models),
            classes_by_model=[detector.model.classes for detector in as_sweep(finder).detectors],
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
        self._label_folder = self._claim_output(outputs)
        if request.counts is not None:
            outputs.claim_file(request.counts, kinds.COUNTS)
        self._live = live_sources(inputs)
        self._job = Job(finder, tuple(self._claim_pictures(outputs)), request.track, self._live)

    def _coco_ids(self) -> "CocoIds":
        from vj.formats.detections.coco_ids import ids_by_convention, ids_in_truth

        classes = list(self._contents.class_numbers)
        if self._request.coco_ids:
            return ids_in_truth(self._request.coco_ids, self._inputs, classes)
        self._progress.warn("Note: the ids are vj's own; --coco-ids TRUTH.json takes those of your labels.")
        return ids_by_convention(self._inputs.of_all_shards, classes)

    def _claim_output(self, outputs: Outputs) -> OutputFolder | None:
        request = self._request
        folder_writer = FOLDER_WRITERS.get(request.chosen_format)
        if request.output is None or request.is_to_stream:
            return None
        folder = None
        if folder_writer:
            label_files = folder_writer.files_in(request.output)
            folder = outputs.claim_folder(request.output, FolderKind.LABELS, label_files, self._inputs.shard)
        else:
            outputs.claim_file(request.output, kinds.DETECTIONS)
            outputs.claim_file(self._beside_output(".partial"), kinds.DETECTIONS)
        outputs.claim_file(self._journal_path, kinds.JOURNAL)
        return folder

    def _claim_pictures(self, outputs: Outputs) -> Iterator[Sink]:
        request = self._request
        classes = self._contents.named_classes
        if request.draw is not None:
            from vj.batch.drawing import draw_boxes

            draw = functools.partial(draw_boxes, classes=classes)
            yield Copies.claim(outputs, request.draw, FolderKind.DRAWN, self._inputs, draw)
        if request.blur is not None:
            from vj.batch.blurring import BlurredCopies, blur_boxes, wary

            copies = Copies.claim(outputs, request.blur, FolderKind.BLURRED, self._inputs, blur_boxes)
            yield BlurredCopies(copies, wary(self._finder))
        if request.crop is not None:
            yield Crops.claim(
                outputs, request.crop, self._inputs, classes, Framing(request.crop_margin, request.crop_size)
            )

    def _beside_output(self, ending: str) -> Path:
        return with_ending(os.path.realpath(self._request.output or ""), ending)

    @property
    def _journal_path(self) -> Path:
        """Its name leaves room for the ending that SQLite adds."""
        return Path(str(self._beside_output(".journal.partial-journal")).removesuffix("-journal"))

    def to_stream(self, file: IO[str]) -> None:
        """Write each result as it comes."""
        self._write(WRITERS[self._request.chosen_format](file, self._contents), self._run(self._inputs))

    def to_output(self) -> None:
        """Write to the file or folder that --output names."""
        output = self._request.output or ""
        with wrap_os_errors(output, WriteError):
            if self._live:
                self._write_live(output)
            else:
                self._write_resumably(output)

    def _write_resumably(self, output: str) -> None:
        """Results stream into OUTPUT.partial, and what is done is noted in OUTPUT.journal.partial."""
        notes = self._journal_path
        create_like(notes, output)
        with open_journal(notes, self._settings(), self._job.sinks, self._request.resume) as journal:
            results = journal.recalled_or_run(self._inputs, self._run)
            try:
                if self._label_folder:
                    self._write_folder(self._label_folder, results)
                else:
                    self._write_file(output, results)
            except IncompleteError:
                kept = "" if self._label_folder else f"; the rest are in {output}.partial"
                raise VjError(
                    f"{output} is not written, as some inputs are bad{kept}. "
                    "Add --resume once they are mended, or --resume --skip-bad"
                ) from None
        notes.unlink()

    def _write_live(self, output: str) -> None:
        """What a live source gave cannot be had again, so the output takes its name at the first frame, and stays."""
        results = self._run(self._inputs)
        if self._label_folder:
            self._write_folder(self._label_folder, results)
            return
        partial = self._beside_output(".partial")

        def naming_the_output() -> Iterator[Result]:
            for result in results:
                if not isinstance(result, FileEnd) and partial.exists():
                    move_into_place(partial, output)
                yield result

        create_like(partial, output)
        try:
            with open_output(partial) as file:
                self._write(WRITERS[self._request.chosen_format](file, self._contents), naming_the_output())
        finally:
            partial.unlink(missing_ok=True)

    def _write_file(self, output: str, results: Iterator[Result]) -> None:
        partial = self._beside_output(".partial")
        create_like(partial, output)
        with open_output(partial) as file:
            self._write(WRITERS[self._request.chosen_format](file, self._contents), results)
        move_into_place(partial, output)

    def _write_folder(self, folder: OutputFolder, results: Iterator[Result]) -> None:
        with scratch_folder(folder.path) as scratch:
            writer = FOLDER_WRITERS[self._request.chosen_format](scratch, self._contents)
            try:
                self._write(writer, results)
            except IncompleteError:
                if self._has_live_results:
                    _fill(folder, scratch)
                raise
            _fill(folder, scratch)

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
            if request.counts is not None:
                counts_writer = TrackCountsWriter if request.track else CountsWriter
                writers.append(counts_writer(stack.enter_context(atomic_write(request.counts)), self._contents))
            stack.enter_context(stopped_by_signals(self._live.values()))
            stack.enter_context(contextlib.closing(results))  # type: ignore[type-var]
            for end in self._progress.track("Detecting", _file_ends(results, writers), len(self._inputs)):
                if end.error:
                    failures += 1
                    self._progress.warn(f"{'Skipped' if request.skip_bad else 'Error:'} {end.error}")
            for each in writers:
                each.finish()
            for sink in self._job.sinks:
                sink.folder.finish()
            for note in (note for source in self._live.values() for note in source.notes()):
                self._progress.warn(f"Note: {note}.")
            if failures and not request.skip_bad:
                if self._has_live_results:
                    stack.close()
                raise IncompleteError(f"{failures:,} of the inputs could not be read whole")

    def _settings(self) -> dict[str, Any]:
        """All that decides the results."""
        sweep = as_sweep(self._finder)
        models = msgspec.json.encode([(detector.model, detector.preset) for detector in sweep.detectors])
        return {
            "model or preset": hashlib.sha256(models).hexdigest()[:12],
            "scan": {
                str(number): msgspec.structs.asdict(detector.settings)
                for number, detector in enumerate(sweep.detectors, 1)
            },
            "mirror": sweep.mirror,
            "angles": sweep.angles,
            "votes": sweep.votes,
            "track": self._request.track,
            "crops": (self._request.crop_margin, self._request.crop_size),
            "pictures": [printable(f"{sink.folder.kind.value} in {sink.folder.path}") for sink in self._job.sinks],
            "the inputs' common folder": printable(self._inputs.common_folder) if self._job.sinks else "",
        }


def _fill(folder: OutputFolder, scratch: Path) -> None:
    folder.start()
    folder.take_from(scratch)
    folder.finish()


def _file_ends(results: Iterator[Result], writers: list[Writer]) -> Iterator[FileEnd]:
    """Write the frames' results, and pass on what follows them."""
    for result in results:
        if isinstance(result, FileEnd):
            yield result
        else:
            for writer in writers:
                writer.write(result)
