"""vj"""

import click

import vj
from vj.cli import (
    audit,
    convert,
    createsamples,
    detect,
    eval,
    explain,
    express,
    inspect,
    prep,
    set,
    train,
    traincascade,
)

_COMMANDS = [
    prep.prep,
    train.train,
    detect.detect,
    eval.evaluate,
    audit.audit,
    inspect.inspect,
    explain.explain,
    convert.convert,
    set.store,
    createsamples.createsamples,
    traincascade.traincascade,
    express.express,
]


@click.group(commands=_COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(vj.__version__, prog_name="vj")
def main() -> None:
    """Train, run and evaluate Viola-Jones boosted cascades."""
