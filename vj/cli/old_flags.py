"""Commands whose flags are words after a single dash, as in OpenCV's old tools."""

import re
from typing import Any

import click

from vj.cli.common import Command
from vj.errors import suggest


class OldToolCommand(Command):
    """Unlike the old tools, it refuses a flag that it does not know."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.context_settings.update(help_option_names=["--help"], show_default=True)  # -h is the height.

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        known = [name for parameter in self.get_params(ctx) for name in parameter.opts]
        for word in args:
            if re.match(r"--?[A-Za-z]", word) and word not in known:
                raise click.UsageError(f"no flag {word}; {suggest(word, known)}", ctx)
        return super().parse_args(ctx, args)


def flag(name: str, default: Any, text: str, kind: Any = None, **more: Any) -> Any:
    """An option whose parameter is its name in snake case."""
    parameter = re.sub(r"([A-Z])", r"_\1", name[1:]).lower()
    if default is not None:
        more["default"] = default
    if default is False:
        more["is_flag"] = True
    return click.option(name, parameter, type=kind, help=text, **more)


def choice(*words: str) -> click.Choice[str]:
    """One of these, in any letter case."""
    return click.Choice(words, case_sensitive=False)
