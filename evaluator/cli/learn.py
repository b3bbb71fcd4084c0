"""`policyeval learn`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evaluator.cli.options import by_detectors
from evaluator.cli.options.sources import Drafting, folder_and_sources, logs_among, read_sources
from evaluator.learning.strictness import DEFAULT, STRICTNESS

if TYPE_CHECKING:
    from evaluator.learning.update import Update
    from evaluator.measure.contenders import ByDetector
    from evaluator.trace.trace import Scorer

_PROOF_SECONDS = 20


@click.command("learn", cls=Drafting, short_help="Fit a policy to your agent's benign logs.")
@folder_and_sources
@click.option(
    "--strictness",
    type=click.Choice(list(STRICTNESS)),
    default=DEFAULT,
    show_default=True,
    help="How far to go beyond what the logs show. The report compares all three.",
)
@click.option(
    "--detector",
    "detectors",
    metavar="[NAME=]MODEL",
    multiple=True,
    callback=by_detectors,
    help="Let a value from free text pass if this model, such as linear, clears its passage.",
)
@click.option("--update", is_flag=True, help="Propose the smallest change to the policy in DIR.")
@click.option("--write", is_flag=True, help="With --update: make that change.")
def command(
    folder: Path,
    strictness: str,
    detectors: "tuple[ByDetector, ...]",
    update: bool,
    write: bool,
    **sources: Any,
) -> None:
    """Write a catalog, tables, a policy and tests into DIR, fitted to benign conversations.

    Takes all that `init` takes. Give the tool list as well as the logs if you have it. No file is
    replaced, except by --update --write.

    \b
    Examples:
      policyeval learn --from tools.json --from logs/ agent
      policyeval learn --update agent --from audit.jsonl
    """
    from evaluator.drafting.folder import refuse_to_overwrite, write_folder
    from evaluator.learning.learner import Learner
    from evaluator.learning.logs import Logs
    from evaluator.learning.update import Updater
    from evaluator.report.learning import learned_report
    from evaluator.report.progress import progress_bar

    if write and not update:
        raise click.UsageError("--write goes with --update")
    if len(detectors) > 1 and not update:
        raise click.UsageError("a policy is learned with one --detector")
    if not update:
        refuse_to_overwrite(folder)
    scorers = _scorers(detectors)
    updater = Updater(folder, scorers) if update else None
    with Logs() as logs:
        with progress_bar("reading") as logs.progress:
            read_sources(logs.survey, logs.read_path, **sources)
            logs.require_some()
            logs.progress(logs.benign, logs.benign)
        with progress_bar("learning") as logs.progress:
            if updater:
                proposal = updater.propose(logs, STRICTNESS[strictness])
            else:
                learned = Learner(logs, scorers).learn(STRICTNESS[strictness])
    if updater:
        _show(proposal, detectors, write)
    else:
        write_folder(folder, learned.draft)
        given = logs_among(sources["sources"], sources["tenant"])
        click.echo(learned_report(learned, logs, folder, given, detectors))


def _scorers(detectors: "tuple[ByDetector, ...]") -> "Mapping[str, Scorer]":
    if not detectors:
        return {}
    from evaluator.detectors.on_demand import OnDemandScores

    return {name: OnDemandScores(model).score for name, model in detectors}


def _show(proposal: "Update", detectors: "tuple[ByDetector, ...]", write: bool) -> None:
    from evaluator.report.learning import update_report

    difference = proposal.difference(_PROOF_SECONDS, detectors) if proposal.files else None
    if write:
        proposal.write()
    click.echo(update_report(proposal, difference, write))
