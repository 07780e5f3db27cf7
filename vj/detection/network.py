"""Run one of the verifier's networks on boxes. This module owns the memory and the kernels' tables."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from vj.detection.cropping import Octaves
from vj.detection.scanner import aligned
from vj.kernels.crops import LINES_SIZE, VIEW, WARP
from vj.kernels.grouping import Boxes
from vj.kernels.intake import take_in
from vj.kernels.network import BATCH, Bytes, run_steps
from vj.kernels.octaves import Packed
from vj.kernels.steps import Runnable
from vj.kernels.verdicts import Verdicts, look
from vj.model.network import Network
from vj.model.network_table import table_of
from vj.parallel import Workers


class Inference:
    """A network, ready to run. Safe to share between threads. `kept` are the tensors that `tensors` gives."""

    def __init__(self, network: Network, kept: Sequence[int] = ()) -> None:
        table = table_of(network, kept)
        plan = table.plan
        self._kept = [plan.tensors[number] for number in kept]
        weights = aligned(len(table.weights), np.int8)
        weights[:] = table.weights
        patches = np.concatenate([plan.patches(step, BATCH) for step in plan.steps])
        targets = np.concatenate([plan.pixels(step.target, BATCH) for step in plan.steps])
        runnable = Runnable(table.steps, weights, table.constants, patches, targets, plan.slab)
        self._network = runnable, table.intake, table.readout
        self._slab = plan.slab
        self._area = network.crop[0] * network.crop[1]
        self._local = threading.local()

    def look(self, octaves: Octaves, boxes: Boxes, verdicts: Verdicts, number: int = 0, mirrored: bool = False) -> None:
        """Fill in each box's verdict, which does not depend on the other boxes. The last columns are for classes."""
        look(*octaves, boxes, number, -1 if mirrored else 1, self._network, self._memory(), verdicts)

    def look_on(
        self,
        workers: Workers,
        fewest: int,
        octaves: Octaves,
        boxes: Boxes,
        verdicts: Verdicts,
        number: int = 0,
        mirrored: bool = False,
    ) -> None:
        """The same on several threads, unless there are so few boxes that they are not worth handing over."""
        if len(boxes) > fewest:
            workers.split(
                lambda part: self.look(octaves, boxes[part], verdicts[part], number, mirrored), len(boxes), BATCH
            )
        elif len(boxes):
            self.look(octaves, boxes, verdicts, number, mirrored)

    def tensors(self, crops: Packed, out: Bytes, starts: Sequence[int] = (0,)) -> None:
        """Write each crop's kept tensors to those `starts` in its row of `out`, without borders. Changes `crops`."""
        runnable, intake, _ = self._network
        slabs, words, *_ = self._memory()
        for first in range(0, len(crops), BATCH):
            batch = crops[first : first + BATCH]
            take_in(batch, intake, self._slab, words)
            run_steps(runnable, len(batch), slabs)
            for tensor, start in zip(self._kept, starts, strict=True):
                height, width, channels = tensor.shape
                rows = slabs.reshape(BATCH, -1)[: len(batch), tensor.corner() :][:, : height * tensor.pitch]
                pixels = rows.reshape(len(batch), height, -1)[..., : width * channels].reshape(len(batch), -1)
                out[first : first + BATCH, start : start + pixels.shape[1]] = pixels

    def _memory(self) -> tuple[Any, ...]:
        if not hasattr(self._local, "memory"):
            slabs = aligned(BATCH * self._slab, np.uint8)
            crops = aligned((BATCH + 1) * self._area, np.int32).reshape(BATCH + 1, -1)
            scratch = aligned(LINES_SIZE, np.int32), np.empty(1, VIEW), np.empty(1, WARP)
            self._local.memory = slabs, slabs.view(np.int32), crops, *scratch
        return self._local.memory
