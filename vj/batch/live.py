"""A batch's live sources. They need not end by themselves, so Ctrl-C is their normal end."""

import contextlib
import os
import signal
from collections.abc import Collection, Iterable, Iterator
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
    """The first Ctrl-C, SIGTERM or SIGHUP ends the sources, so that all outputs are finished.

    A second Ctrl-C or SIGTERM acts as usual. A second SIGHUP does not, since a closing terminal often sends two.
    """
    impatient = [signal.SIGINT, signal.SIGTERM]
    hang_up = getattr(signal, "SIGHUP", None)
    hang_ups = [hang_up] if hang_up and signal.getsignal(hang_up) != signal.SIG_IGN else []  # nohup ignores it.
    usual = {number: signal.getsignal(number) for number in impatient + hang_ups if sources}
    terminals = [descriptor for descriptor in (1, 2) if os.isatty(descriptor)]

    def restore(numbers: Iterable[signal.Signals]) -> None:
        for number in numbers:
            signal.signal(number, usual[number])

    def stop(number: int, _: Any) -> None:
        if number in impatient:
            restore(impatient)
        else:  # Writing to a closed terminal would fail, and cost the outputs.
            with open(os.devnull, "wb") as nowhere:
                for descriptor in terminals:
                    os.dup2(nowhere.fileno(), descriptor)
        for source in sources:
            source.stop()

    for number in usual:
        signal.signal(number, stop)
    try:
        yield
    finally:
        restore(usual)
