"""vj audit"""

import gc
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import click

from vj.cli.common import SourcingCommand, configured, labelled, running, seeded, skipping, with_trunk
from vj.cli.console import console


@click.command(cls=SourcingCommand)
@click.option("--positives", multiple=True, required=True, metavar="SRC...", help="The labelled pictures to check.")
@labelled
@skipping
@click.option("--report", required=True, metavar="DIR", help="Write index.html and suspects.csv to this folder.")
@configured
@with_trunk
@seeded
@running
def audit(
    *,
    report: str,
    config: str | None,
    pretrained: bool | None,
    trunk: str | None,
    seed: int,
    quiet: bool,
    force: bool,
    **sources: Any,
) -> None:
    """List the labels that are probably missing, misplaced or of the wrong class."""
    from vj.audit import second_opinion
    from vj.audit.report import FILES, write_audit
    from vj.audit.suspects import Problem
    from vj.dataset.preparation import prepare
    from vj.formats.config_yaml import load_config
    from vj.formats.outputs.folders import FolderKind
    from vj.formats.outputs.policy import Outputs
    from vj.parallel import Workers
    from vj.training.pretrained.fetching import find_trunk
    from vj.training.trainer import with_trunk_chosen

    progress = console(quiet)
    settings = with_trunk_chosen(load_config(config), pretrained, trunk)
    outputs = Outputs([*sources["positives"], config, trunk], force=force)
    folder = outputs.claim_folder(report, FolderKind.AUDIT, FILES)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, Workers(sources["jobs"]) as workers:
        sources |= {"backgrounds": None, "output": Path(scratch, "dataset")}
        dataset = prepare(config=settings, progress=progress, outputs=outputs, **sources)
        found = find_trunk(settings.verifier.pretrained, trunk, progress)
        result = second_opinion.audit(dataset, settings, found, seed, workers, progress)
        write_audit(result, dataset, folder)
        del dataset
        gc.collect()  # Windows deletes no file that is still mapped.
    counts = Counter(suspect.problem for _, suspect in result)
    listed = ", ".join(f"{counts[problem]:,} {problem.value}" for problem in Problem)
    progress.say(f"Suspects: {listed}. Open {Path(report, 'index.html')}.")
