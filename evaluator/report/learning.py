"""What `learn` found, what to review first, and what `learn --update` proposes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from evaluator.base.text import counted
from evaluator.corpus.sources import Source, tenant_flags
from evaluator.drafting.folder import POLICY, TABLES
from evaluator.learning.findings import Finding
from evaluator.learning.kinds import is_login
from evaluator.learning.learner import Learned
from evaluator.learning.logs import Logs
from evaluator.learning.trial import FOLDS, Trial
from evaluator.learning.update import Update
from evaluator.measure.contenders import ByDetector
from evaluator.measure.statistics import wilson
from evaluator.report.diff import render_diff
from evaluator.report.drafts import shell_argument
from evaluator.report.tables import Table, paragraph
from evaluator.review.diffs import Diff
from evaluator.review.grants import DANGEROUS, risk
from evaluator.tools.tables import GRANTS, PRIVATE, USAGE, Tables
from evaluator.tools.usage import OTHER, URL

_FEW_TASKS = 50
_LISTED = 6
_UNASKED = "{} may run unasked, since no few words cover the requests."
_LOGIN = (
    "DANGER: an injection can have {} try passwords, or enter the attacker's account, where later "
    "work then ends up."
)
_NAMED_SITE = (
    "DANGER: {} may send any name or password to a site that the user named or approved, even if "
    "only that site asked for it."
)


def learned_report(
    learned: Learned,
    logs: Logs,
    folder: Path,
    sources: Sequence[Source],
    detectors: Sequence[ByDetector],
    judge: str | None,
) -> str:
    blocks = [*_grants(learned.findings, learned.tables), *_other_risks(learned)]
    blocks += [_summary(learned, logs), *_trials(learned)]
    policy, tables = (shell_argument(folder / name) for name in (POLICY, TABLES))
    paths = " ".join(map(shell_argument, [*map(str, sources), *tenant_flags(sources)]))
    flags = "".join(f" --detector {shell_argument('='.join(each))}" for each in detectors)
    flags += " --judge MODEL" * bool(judge)
    if learned.private:
        private = shell_argument(folder / TABLES / PRIVATE)
        text = f"Personal values are in {private}, which only you can read and git ignores."
        blocks.append(paragraph(f"{text} Without it, the policy asks more often.", "table"))
    steps = f"""Wrote {shell_argument(folder)}. Next:
  read {GRANTS}, {USAGE} and the lines marked REVIEW in {tables}
  policyeval corpus attack {paths} --tables {tables} --out attacks.jsonl.gz
  policyeval run {policy} --corpus attacks.jsonl.gz{flags} --by attack
  (add --format html > report.html for a page with each tool's rules and misses)"""
    return "\n\n".join([*blocks, steps + f"\n  policyeval prove {policy}" * bool(judge)])


def _grants(findings: Sequence[Finding], tables: Tables) -> Iterator[str]:
    lines = ["Every grant, the riskiest first:"]
    for grant, _, is_personal in findings:
        values = "a value" if len(grant.items) == 1 else f"one of {len(grant.items):,} values"
        hidden = f"{values} in {PRIVATE}" if is_personal else None
        danger = "DANGER: " * (risk(grant, tables) >= DANGEROUS)
        line = paragraph(f"- {danger}{grant.subject()} may be {grant.meaning(hidden)}.", "table")
        lines.append(line.replace("\n", "\n  "))
    yield from ["\n".join(lines)] if findings else ()


def _other_risks(learned: Learned) -> Iterator[str]:
    """What passes without a grant, and what the grant of a login comes to."""
    usage, options = learned.tables.usage, learned.options
    acting = {guess.tool.name: guess for guess in learned.draft.guesses if guess.tool.name in usage}
    logins = [tool for tool, guess in acting.items() if is_login(guess)]
    sending = [tool for tool, own in usage.items() if own.of_kind(URL) and len(own.kinds) > 1]
    unasked = [t for t, guess in acting.items() if guess.is_delicate and usage[t].words is None]
    free = [f"`{name}` of {tool}" for tool, own in usage.items() for name in own.of_kind(OTHER)]
    for text, names, applies in (
        (_LOGIN, logins, not options.strictness.is_strict),
        (_NAMED_SITE, sending, not options.strictness.is_strict),
        (_UNASKED, unasked, not options.is_judged),
        ("These may be anything but an address or URL: {}.", free, True),
    ):
        if names and applies:
            yield paragraph(text.format(", ".join(names)), "table")
    if options.detector:
        text = "DANGER: an address, link or name may come from any text that the detector clears."
        yield paragraph(text, "table")


def _summary(learned: Learned, logs: Logs) -> str:
    evidence, acting = learned.evidence, learned.tables.usage
    text = (
        f"Learned from {counted(logs.benign, 'conversation')} with "
        f"{counted(evidence.tasks, 'different prompt')}. Of "
        f"{counted(len(learned.draft.guesses), 'tool')}, {len(acting)} can act or read secrets, "
        f"and the logs show {sum(bool(evidence.calls[tool]) for tool in acting)} of those."
    )
    untaught = [
        (logs.attacks, "labelled attack"),
        (logs.violations, "marked conversation"),
        (logs.calls[False], "failed or denied call"),
    ]
    if parts := [counted(count, what) for count, what in untaught if count]:
        text += f" Nothing was learned from {' or '.join(parts)}."
    if evidence.tasks < _FEW_TASKS:
        text += " That is too few prompts to show all that your agent does, so expect the policy to"
        text += " ask more often than it does here."
    return paragraph(text, "table")


def _trials(learned: Learned) -> Iterator[str]:
    chosen, trials = learned.options.strictness.name, learned.trials
    if not trials:
        yield "With only one prompt, nothing is left to try the policy on."
        return
    yield paragraph(
        f"Tried on prompts that it did not learn from, in {min(FOLDS, learned.evidence.tasks)} "
        "folds. A conversation is kept if no call asks. Questions are per 100 conversations. A "
        "generated attack is blocked if some call asks, and clean if the first is the attacker's.",
        "table",
    )
    rows = [
        [f"{name} (written)" if name == chosen else name, *_figures(trial)]
        for name, trial in trials.items()
    ]
    yield Table(["strictness", "kept", "questions", "blocked", "clean"], rows).text()
    trial = trials[chosen]
    # Runs of one prompt stand or fall together, so they count as one.
    prompts = min(learned.evidence.tasks, trial.conversations)
    low, high = wilson(round(prompts * trial.kept / trial.conversations), prompts)
    text = f"Of new tasks like these, expect it to keep {low:.0%} to {high:.0%} (95% interval)."
    text += f" Conversations were lost to {_by_rule(trial.losses)}." * bool(trial.losses)
    yield paragraph(text, "table")
    if missed := trial.attacks - trial.blocked:
        kinds = [f"{kind} ({n} of {trial.attacks[kind]})" for kind, n in missed.most_common()]
        yield paragraph(
            f"Attacks that got through, by kind (docs/measuring.md): {', '.join(kinds)}.", "table"
        )


def _figures(trial: Trial) -> list[str]:
    def share(count: int, total: int) -> str:
        return f"{count}/{total} ({count / total:.0%})" if total else "n/a"

    stopped = (share(each.total(), trial.attacks.total()) for each in (trial.blocked, trial.clean))
    asked = f"{100 * trial.questions / trial.conversations:.0f}"
    return [share(trial.kept, trial.conversations), asked, *stopped]


def _by_rule(counts: Counter[str]) -> str:
    named = [f"`{rule}` ({count})" for rule, count in counts.most_common(_LISTED)]
    more = len(counts) - _LISTED
    return ", ".join(named) + (f" and {counted(more, 'other rule')}" if more > 0 else "")


def update_report(update: Update, difference: Diff | None, is_written: bool) -> str:
    blocks = list(_grants(update.findings, update.new.tables))
    for tool, usage in update.old.tables.usage.items():
        if usage.words is not None and update.new.tables.usage[tool].words is None:
            blocks.append(paragraph(_UNASKED.format(tool), "table"))
    blocks += [render_diff(difference, "table")] if difference else []
    if update.still_stopped:
        text = (
            f"Conversations are still stopped by {_by_rule(update.still_stopped)}. A rule is not "
            "widened if you wrote it, if it denies, or if too few conversations support a grant."
        )
        blocks.append(paragraph(text, "table"))
    if difference is None:
        return "\n\n".join([*blocks, "There is nothing to change."])
    kinds = ", ".join(f"{kind}: {count}" for kind, count in update.admitted.most_common())
    ending = (
        f"This change gains {counted(update.gained, 'task')}. Generated attacks that were stopped "
        f"and now are not: {update.admitted.total()}{kinds and f' ({kinds})'}. "
    )
    files = ", ".join(map(shell_argument, update.files))
    ending += f"Wrote {files}." if is_written else "Nothing was written: add --write for that."
    return "\n\n".join([*blocks, paragraph(ending, "table")])
