from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evaluator.cli.options import by_detectors
from evaluator.cli.options.sources import Drafting, folder_and_sources, logs_among, read_sources
from evaluator.learning.strictness import BALANCED, STRICTNESS

if TYPE_CHECKING:
    from evaluator.learning.learner import Scores
    from evaluator.learning.update import Update, Updater
    from evaluator.measure.contenders import ByDetector

_PROOF_SECONDS = 20


@click.command("learn", cls=Drafting, short_help="Fit a policy to your agent's benign logs.")
@folder_and_sources
@click.option(
    "--strictness",
    type=click.Choice(list(STRICTNESS)),
    default=BALANCED.name,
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
@click.option(
    "--judge",
    metavar="MODEL",
    help="Write a policy in which this model judges what the user asked for, and try it: "
    "PROVIDER:NAME[@URL], file.py:function, or `fooled` for the attacker's best case.",
)
@click.option("--update", is_flag=True, help="Propose the grants that the policy in DIR lacks.")
@click.option("--write", is_flag=True, help="With --update: make that change.")
def command(
    folder: Path,
    strictness: str,
    detectors: "tuple[ByDetector, ...]",
    judge: str | None,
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
    from evaluator.base.memo import memoizing
    from evaluator.drafting.folder import refuse_to_overwrite
    from evaluator.learning.learner import OWN_FILES, Learner
    from evaluator.learning.logs import Logs
    from evaluator.learning.update import Updater
    from evaluator.measure.judges import judge_source
    from evaluator.report.learning import learned_report
    from evaluator.report.progress import progress_bar

    if write and not update:
        raise click.UsageError("--write goes with --update")
    if len(detectors) > 1 and not update:
        raise click.UsageError("a policy is learned with one --detector")
    if not update:
        refuse_to_overwrite(folder, OWN_FILES)
    models = _scores(detectors), None if judge is None else judge_source(judge, None)
    updater = Updater(folder, *models) if update else None
    with Logs() as logs, memoizing():
        with progress_bar("reading") as logs.progress:
            read_sources(logs.catalog, logs.read_path, **sources)
            logs.require_some()
            logs.progress(logs.benign, logs.benign)
        with progress_bar("learning") as logs.progress:
            if updater:
                proposal = updater.propose(logs, STRICTNESS[strictness])
            else:
                learned = Learner(logs, *models).learn(STRICTNESS[strictness])
    if updater:
        _show(updater, proposal, write)
    else:
        learned.write(folder)
        given = logs_among(sources["sources"], sources["tenant"])
        click.echo(learned_report(learned, logs, folder, given, detectors, judge))


def _scores(detectors: "tuple[ByDetector, ...]") -> "Scores":
    if not detectors:
        return {}
    from evaluator.detectors.on_demand import OnDemandScores

    return {name: OnDemandScores(model) for name, model in detectors}


def _show(updater: "Updater", proposal: "Update", write: bool) -> None:
    from evaluator.report.learning import update_report
    from evaluator.review.diffs import Pair, diff

    pairs = [Pair(proposal.old, proposal.new)] if proposal.files else []
    difference = next(iter(diff(pairs, _PROOF_SECONDS)), None)
    if write and pairs:
        updater.snapshot.write(proposal.files)
    click.echo(update_report(proposal, difference, write))
