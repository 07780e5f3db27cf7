"""Write docs/reference.md from the signatures and docstrings of the public library.

It reads the source, because the docstring under a field does not exist at run time.
"""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import vj
from vj.detection.many import ScannedFrame
from vj.evaluation.assessment import Assessment
from vj.evaluation.curve import Curve
from vj.evaluation.intervals import Interval
from vj.evaluation.picture_errors import PictureErrors
from vj.evaluation.trained_on import TrainedOn
from vj.formats.dataset_folder import Dataset
from vj.formats.model_files import DEFAULT_MODEL
from vj.model.detections import Detection
from vj.model.model import Model
from vj.model.scan_settings import DEFAULT_PRESET
from vj.progress import Progress

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
WIDTH = 100
OPENING = """\
# Library reference

This page lists the public classes and functions, with their docstrings. For examples, see [The library](library.md).
`make reference` writes the page, so change the docstrings and not this file.

In the signatures, `PathLike` is a string or a path, and `Sources` is one path or a list of them. `Pixels` is a NumPy
array of bytes. `AnyImage` is a path, a PIL image or such an array. A `Finder` is a `Detector` or a `Sweep`. A `Config`
holds the settings of [a config file](configs.md), whose path you can pass in its place, and `ScanSettings` holds
[those of a scan](configs.md#scan-and-presets). `Thresholds` is a number, `"none"`, or a dict of those by class name.
In `vj.opencv`, a `Size` is a width and a height, and a `Result` is an array, or an empty tuple if nothing is found."""
DEFAULTS = {"DEFAULT_MODEL": repr(DEFAULT_MODEL), "DEFAULT_PRESET": repr(DEFAULT_PRESET)}
"""Constants that a reader would rather see by their values."""

RESULTS = [Detection, ScannedFrame, Model, Dataset, Assessment, Curve, Interval, PictureErrors, TrainedOn]
"""Users get these from the public calls, and never import them."""
INTERNAL = {
    "Detector": "detect_near detect_in reported least_scores cascade given pipeline",
    "Sweep": "detect_near",
    "Model": "cascade pruned more_cascades verifier cascades cascade_for validate",
    "Dataset": "index patches background positive_numbers background_numbers",
    "Assessment": "protocol results verdicts",
    "Curve": "of",
    "PictureErrors": "of",
    "TrainedOn": "among",
}
"""Members that only vj's other packages call. Any new member is listed on the page until it is named here."""


def signature(name: str, function: ast.FunctionDef) -> str:
    """On one line if it fits, and otherwise with a line for each parameter."""
    arguments = function.args

    def parameter(argument: ast.arg, default: ast.expr | None = None, stars: str = "") -> str:
        return f"{stars}{argument.arg}{annotation(': ', argument.annotation)}{value(default)}"

    defaults = [None] * (len(arguments.args) - len(arguments.defaults)) + arguments.defaults
    parts = [parameter(*pair) for pair in zip(arguments.args, defaults, strict=True)]
    parts = [part for part in parts if part not in ("self", "cls")]
    if arguments.vararg or arguments.kwonlyargs:
        parts.append(parameter(arguments.vararg, stars="*") if arguments.vararg else "*")
    parts += map(parameter, arguments.kwonlyargs, arguments.kw_defaults)
    if arguments.kwarg:
        parts.append(parameter(arguments.kwarg, stars="**"))
    result = "" if function.name == "__init__" else annotation(" -> ", function.returns)
    line = f"{name}({', '.join(parts)}){result}"
    return line if len(line) <= WIDTH else f"{name}(\n" + "".join(f"    {part},\n" for part in parts) + f"){result}"


def annotation(prefix: str, node: ast.expr | None) -> str:
    """Without the quotes of forward references, and without the bounds that msgspec checks."""
    if node is None:
        return ""
    text = re.sub(r"Annotated\[(.*), Meta\(.*\)\]", r"\1", ast.unparse(node))
    return prefix + (text if "Literal" in text else text.replace("'", ""))


def value(default: ast.expr | None) -> str:
    if default is None:
        return ""
    text = ast.unparse(default)
    return f" = {DEFAULTS.get(text, text)}"


def members(definition: ast.ClassDef) -> Iterator[tuple[str, str, str]]:
    """The name, the declaration and the docstring of each field, property and method."""
    for node, following in zip(definition.body, [*definition.body[1:], None], strict=True):
        if isinstance(node, ast.AnnAssign):
            name = ast.unparse(node.target)
            text = inspect.cleandoc(following.value.value) if isinstance(following, ast.Expr) else ""
            yield name, name + annotation(": ", node.annotation), text
        elif isinstance(node, ast.FunctionDef):
            decorators = set(map(ast.unparse, node.decorator_list))
            if decorators & {"property", "functools.cached_property"}:
                declaration = node.name + annotation(": ", node.returns)
            else:
                owner = f"{definition.name}." if decorators & {"classmethod", "staticmethod"} else ""
                declaration = signature(owner + node.name, node)
            yield node.name, declaration, ast.get_docstring(node) or ""


def code(text: str) -> str:
    return f"```text\n{text}\n```"


def item(declaration: str, text: str) -> str:
    """One member, as an item of a list."""
    head = code(declaration) if "\n" in declaration else f"`{declaration}`"
    return "- " + textwrap.indent(f"{head}\n\n{text}", "  ").strip()


def entry(thing: Any, prefix: str) -> Iterator[str]:
    """The paragraphs about one function or class. `prefix` is what users write before its name."""
    [definition] = ast.parse(inspect.getsource(thing)).body
    name = prefix + definition.name
    yield f"### {definition.name}"
    if isinstance(definition, ast.FunctionDef):
        yield code(signature(name, definition))
        yield ast.get_docstring(definition) or ""
        return
    makers = [node for node in definition.body if getattr(node, "name", "") == "__init__"]
    yield code(signature(name, makers[0]) if makers else f"class {name}")
    yield ast.get_docstring(definition) or ""
    internal = INTERNAL.get(definition.name, "").split()
    for member, declaration, text in members(definition):
        if not member.startswith("_") and member not in internal:
            yield item(declaration, text)


def page() -> str:
    """The whole text."""
    opencv = vars(vj.opencv)
    offered = [
        thing
        for name, thing in opencv.items()
        if not name.startswith("_") and getattr(thing, "__module__", "") == "vj.opencv"
    ]
    flags = [f"{name} = {flag}" for name, flag in opencv.items() if name.startswith("CASCADE_")]
    sections = {
        "The package": [(getattr(vj, name), "vj.") for name in vj.__all__],
        "What the calls return": [(kind, "") for kind in RESULTS],
        "Showing progress": [(Progress, "vj.progress.")],
        "The stand-in for OpenCV": [(thing, "vj.opencv.") for thing in offered],
    }
    contents = [
        f"- {title}: " + ", ".join(f"[`{thing.__name__}`](#{thing.__name__.lower()})" for thing, _ in things)
        for title, things in sections.items()
    ]
    paragraphs = [OPENING, "\n".join(contents)]
    for title, things in sections.items():
        paragraphs.append(f"## {title}")
        for thing, prefix in things:
            paragraphs += entry(thing, prefix)
    paragraphs += ["### Flags", "Old programs pass these as `flags`. Like OpenCV, vj ignores them."]
    paragraphs.append(code("\n".join(f"vj.opencv.{flag}" for flag in flags)))
    return "\n\n".join(filter(None, paragraphs)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
