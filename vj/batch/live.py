"""A batch's live sources. They need not end by themselves, so Ctrl-C is their normal end."""

import contextlib
import signal
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any

from vj.batch.listing import Listing

if TYPE_CHECKING:
    from vj.formats.video.live import LiveSource


def live_sources(inputs: Listing) -> dict[str, "LiveSource"]:
    """By their names. None is opened yet."""
    if not inputs.live:
        return {}
    from vj.formats.video.live import LiveSource

    return {name: LiveSource(address) for name, address in inputs.live.items()}


@contextlib.contextmanager
def stopped_by_signals(sources: Collection["LiveSource"]) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM ends the sources, so that all outputs are finished. A second acts as usual."""
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if sources}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def stop(*_: Any) -> None:
        restore()
        for source in sources:
            source.stop()

    for number in usual:
        signal.signal(number, stop)
    try:
        yield
    finally:
        restore()
