"""How long jobs tell what they are doing. The library is silent unless it is handed something louder."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


class Progress:
    """Says nothing. A subclass overrides what it wants to show."""

    def say(self, message: str) -> None:
        """A line worth keeping in a log."""

    def warn(self, message: str) -> None:
        """Something about the inputs that the user should hear of, even in a quiet run."""
        self.say(message)

    def advance(self, activity: str, done: float, total: float | None) -> None:
        """How far an activity is. It ends when `done` reaches `total`."""

    def track(self, activity: str, items: Iterable[Item], total: int | None) -> Iterator[Item]:
        """Pass the items on, and advance after each."""
        done = 0
        for done, item in enumerate(items, 1):
            yield item
            self.advance(activity, done, total)
        if done != total:
            self.advance(activity, done, done)


SILENT = Progress()
