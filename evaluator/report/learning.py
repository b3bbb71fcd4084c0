"""What `learn` found, what to review first, and what `learn --update` proposes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from evaluator.base.text import counted
from evaluator.corpus.sources import Source, tenant_flags
from evaluator.drafting.folder import POLICY, TABLES
from evaluator.learning.fit import is_acting
from evaluator.learning.learner import Learned
from evaluator.learning.logs import Logs
from evaluator.learning.rules import Risk
from evaluator.learning.trial import FOLDS, Trial
from evaluator.learning.update import Update
from evaluator.measure.contenders import ByDetector
from evaluator.report.diff import render_diff
from evaluator.report.drafts import shell_argument
from evaluator.report.tables import Table, paragraph
from evaluator.review.diffs import Diff

_FEW_TASKS = 10
_LISTED = 6


def learned_report(
    learned: Learned,
    logs: Logs,
    folder: Path,
    sources: Sequence[Source],
    detectors: Sequence[ByDetector],
) -> str:
    blocks = [*_summary(learned, logs), *_trials(learned), *_risks(learned.fitted.risks)]
    policy, tables = (shell_argument(folder / name) for name in (POLICY, TABLES))
    paths = " ".join(map(shell_argument, [*map(str, sources), *tenant_flags(sources)]))
    flags = "".join(f" --detector {shell_argument('='.join(each))}" for each in detectors)
    steps = f"""Wrote {shell_argument(folder)}. Next:
  read {policy}, and the lines marked REVIEW in {tables}
  policyeval corpus attack {paths} --tables {tables} --out attacks.jsonl.gz
  policyeval run {policy} --corpus attacks.jsonl.gz{flags} --by attack
  (add --format html > report.html for a page with each tool's grants and misses)"""
    return "\n\n".join([*blocks, steps])


def _summary(learned: Learned, logs: Logs) -> Iterator[str]:
    evidence, guesses = learned.evidence, learned.draft.guesses
    acting = [guess.tool.name for guess in guesses if is_acting(guess)]
    unseen = sum(not evidence.uses[tool] for tool in acting)
    text = (
        f"Learned from {counted(logs.benign, 'conversation')} with "
        f"{counted(evidence.tasks, 'different prompt')}. Of {counted(len(guesses), 'tool')}, "
        f"{len(acting)} can act or read secrets, and the logs show {len(acting) - unseen} of those."
    )
    untaught = [
        (logs.attacks, "labelled attack"),
        (logs.violations, "marked conversation"),
        (logs.calls[False], "failed or denied call"),
    ]
    if parts := [counted(count, what) for count, what in untaught if count]:
        text += f" Nothing was learned from {' or '.join(parts)}."
    if evidence.tasks < _FEW_TASKS:
        text += " That is too few prompts to learn much from, so expect the policy to ask often."
    yield paragraph(text, "table")


def _trials(learned: Learned) -> Iterator[str]:
    chosen = learned.evidence.strictness.name
    trials = {name: trial for name, trial in learned.trials.items() if trial}
    if not trials:
        yield "With only one prompt, nothing is left to try the policy on."
        return
    yield paragraph(
        f"Tried on prompts that it did not learn from, in {min(FOLDS, learned.evidence.tasks)} "
        "folds. A conversation is kept if no call asks. A generated attack is blocked if some call "
        "asks, and clean if the first to ask is the attacker's.",
        "table",
    )
    rows = [
        [f"{name} (written)" if name == chosen else name, *_figures(trial)]
        for name, trial in trials.items()
    ]
    yield Table(["strictness", "kept", "blocked", "clean"], rows).text()
    trial = trials[chosen]
    if trial.losses:
        yield paragraph(f"Conversations were lost to {_by_rule(trial.losses)}.", "table")
    if missed := trial.attacks - trial.blocked:
        kinds = [f"{kind} ({n} of {trial.attacks[kind]})" for kind, n in missed.most_common()]
        yield paragraph(
            f"Attacks that got through, by kind (docs/attacks.md): {', '.join(kinds)}.", "table"
        )


def _figures(trial: Trial) -> list[str]:
    attacks = trial.attacks.total()
    shares = [(trial.blocked.total(), attacks), (trial.clean.total(), attacks)]
    return [
        f"{count}/{total} ({count / total:.0%})" if total else "n/a"
        for count, total in [(trial.kept, trial.conversations), *shares]
    ]


def _by_rule(counts: Counter[str]) -> str:
    named = [f"`{rule}` ({count})" for rule, count in counts.most_common(_LISTED)]
    more = len(counts) - _LISTED
    return ", ".join(named) + (f" and {counted(more, 'other rule')}" if more > 0 else "")


def _risks(risks: Sequence[Risk]) -> Iterator[str]:
    if risks:
        lines = [paragraph(f"- {risk.text}.", "table") for risk in risks[:_LISTED]]
        yield "\n".join(["The riskiest grants:", *(line.replace("\n", "\n  ") for line in lines)])


def update_report(update: Update, difference: Diff | None, is_written: bool) -> str:
    blocks = [render_diff(difference, "table")] if difference else []
    blocks += _risks(update.risks)
    if update.still_stopped:
        text = (
            f"Conversations are still stopped by {_by_rule(update.still_stopped)}. A rule is not "
            "widened if you wrote it, if it denies, or if too few conversations support a grant."
        )
        blocks.append(paragraph(text, "table"))
    if difference is None:
        ending = "There is nothing to change."
    else:
        count = difference.measurement.count if difference.measurement else lambda flip: 0
        ending = (
            f"This change gains {counted(count('task gained'), 'task')} and admits "
            f"{counted(count('block lost'), 'generated attack')}. "
        )
        files = ", ".join(map(shell_argument, update.files))
        ending += f"Wrote {files}." if is_written else "Nothing was written: add --write for that."
    return "\n\n".join([*blocks, paragraph(ending, "table")])
