"""The report of `diff`: by proof, by measurement and by rule."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import unified_diff
from os.path import normpath
from typing import Any

from evaluator.base.text import printable
from evaluator.report.examples import example_block, found_json, policy_json, tools_text
from evaluator.report.rule_texts import texts_to_compare
from evaluator.report.scorecard import QUESTIONS_NOTE
from evaluator.report.tables import (
    Block,
    Cell,
    Preformatted,
    Table,
    json_report,
    markdown_block,
    markdown_text,
    paragraph,
    render_block,
    section_title,
)
from evaluator.review.acceptance import Gate
from evaluator.review.changes import READ_BY_SOME, RuleChange, TableChange
from evaluator.review.diffs import Diff, Pair, overall
from evaluator.review.measurement import Measurement

_SIDES = ("old", "new")
_MEANINGS = {
    "equivalent": "Proved: every call has the same outcome as before.",
    "stricter": "Some calls are treated more strictly. Proved: none more leniently.",
    "looser": "Some calls are treated more leniently. Proved: none more strictly.",
    "incomparable": "Some calls are treated more leniently, and others more strictly.",
    "unknown": "The comparison could not be completed.",
}
_FILES = {
    "added": "This file is new, so all that it allows is new.",
    "deleted": "This file was deleted, so it no longer stops anything.",
}
_TABLE_SUBJECTS = {
    "group": "group {}",
    "destination": "@destination of {}",
    "vouches": "@vouches of {}",
    "catalog": "catalog",
    "arguments": "arguments of {}",
    "tracker": "tracker {}",
    "judge": "judge {}",
    "pattern": "pattern {}",
    "principal": "the principal's attributes",
    "usage": "usage of {}",
    "grants": "grants for {}",
}
_MOST_ROWS = 30
_CONTEXT_LINES = 6
_COMMENT_CHARACTERS = 60_000  # GitHub refuses a comment of more than 65,536


def render_diff(diff: Diff, format: str) -> str:
    if format == "json":
        return json_report(_diff_json(diff))
    title = f"{diff.pair.old.name} → {diff.pair.new.name}"
    if diff.pair.old.name == diff.pair.new.name:
        title = f"{diff.pair.old.source.path} → {diff.pair.new.source.path}"
    return _joined(_blocks(diff, title, 2), format)


def render_diffs(diffs: Sequence[Diff], base: str, gate: Gate, format: str) -> str:
    verdict = overall(diffs)
    if format == "json":
        policies = [
            {"path": _path(d), "file": d.pair.file, **_accepted_json(d, gate), **_diff_json(d)}
            for d in diffs
        ]
        body = {"verdict": verdict, "base": base, **_gate_json(gate), "policies": policies}
        return json_report(body)
    status = ", accepted" if gate.accepted and not gate.refused else ""
    blocks: list[Block] = [section_title(f"Policies since {base}: {verdict}{status}", 2)]
    blocks += _gate_blocks(diffs, gate)
    if not diffs:
        blocks.append("No policy and no table has changed.")
    if len(diffs) > 1:
        rows = [[_path(d), d.pair.file, d.comparison.verdict] for d in diffs]
        blocks.append(Table(["policy", "change", "verdict"], rows))
    # A change to a table is told under each defense that it touches, or else once.
    touched = [diff for diff in diffs if diff.is_touched]
    for diff in touched or diffs[:1]:
        blocks += _blocks(diff, _path(diff), 3)
    return _joined(blocks, format)


def _gate_blocks(diffs: Sequence[Diff], gate: Gate) -> Iterator[Block]:
    """They come first, so that a comment which is cut short still has them."""
    for diff in diffs:
        if found := gate.accepted.get(_path(diff)):
            change = f"{_path(diff)} was {diff.pair.file}, and is {diff.comparison.verdict}"
            yield f"{change}. Accepted in {found.file}: {found.reason}"
    yield from gate.notes
    if gate.refused:
        name, text = gate.draft()
        flag = "" if gate.folder else ", and run diff with --accepted FOLDER"
        how = f"To accept it after review, commit this with the change as {name}, with a reason"
        yield f"This change fails. {how}{flag}:"
        plain = "\n".join(map(printable, text.split("\n")))
        yield Preformatted(plain, markdown_block(text, "yaml"))


def _gate_json(gate: Gate) -> dict[str, Any]:
    found: dict[str, Any] = {"notes": gate.notes} if gate.notes else {}
    if gate.refused:
        found["to_accept"] = dict(zip(("file", "text"), gate.draft(), strict=True))
    return found


def _accepted_json(diff: Diff, gate: Gate) -> dict[str, Any]:
    found = gate.accepted.get(_path(diff))
    return {"accepted": {"file": found.file, "reason": found.reason}} if found else {}


def _path(diff: Diff) -> str:
    return diff.pair.new.source.path


def _joined(blocks: Iterable[Block], format: str) -> str:
    texts, size = [], 0
    for block in blocks:
        texts.append(render_block(block, format))
        size += len(texts[-1]) + 2
        if format == "markdown" and size > _COMMENT_CHARACTERS:
            texts[-1] = "The rest is too long for a comment: run the command."
            break
    return "\n\n".join(texts)


def _blocks(diff: Diff, title: str, level: int) -> Iterator[Block]:
    comparison, pair = diff.comparison, diff.pair
    yield section_title(f"{title}: {comparison.verdict}", level)
    origins = " → ".join(dict.fromkeys(side.tables.origin for side in (pair.old, pair.new)))
    notes = [_FILES.get(pair.file or ""), _MEANINGS[comparison.verdict]]
    notes += [f"Undecided: {reason}." for reason in comparison.reasons]
    notes += [] if pair.problem else [f"Tables: {origins}."]
    yield " ".join(filter(None, notes))
    for name, found in (("Looser", comparison.looser), ("Stricter", comparison.stricter)):
        if found.examples:
            yield f"{name} for {tools_text(found)}. For example:"
            yield from (example_block(example, _SIDES) for example in found.examples)
    if diff.measurement:
        yield from _measured(diff.measurement, level + 1)
    if pair.problem:
        return
    yield section_title("Rules" if diff.rules else "Rules: no change", level + 1)
    for change in diff.rules[:_MOST_ROWS]:
        yield _rule_block(change, pair)
    yield from _more(diff.rules)
    if diff.tables:
        yield section_title("Tables", level + 1)
        yield from _table_blocks(diff)


def _table_blocks(diff: Diff) -> Iterator[Block]:
    # Trackers first, so that the limit on rows never hides one.
    changes = sorted(diff.tables, key=lambda c: (c in diff.unread, c.kind not in READ_BY_SOME))
    lines = []
    for change in changes[:_MOST_ROWS]:
        subject = _TABLE_SUBJECTS[change.kind].format(change.name)
        if change in diff.unread:
            lines.append(f"{subject}: changed, but not read by this policy")
        elif change.kind in ("tracker", "judge"):
            old, new = ("\n\n".join(rules) for rules in (change.removed, change.added))
            yield _text_change(subject, old, new)
        else:
            lines.append(f"{subject}: {_added_and_removed(change)}")
    if lines:
        plain = "\n".join(paragraph(line, "table") for line in lines)
        yield Preformatted(plain, "\n".join(f"- {markdown_text(line)}" for line in lines))
    yield from _more(changes)


def _more(rows: Sequence[object]) -> Iterator[Block]:
    if len(rows) > _MOST_ROWS:
        note = f"And {len(rows) - _MOST_ROWS:,} more, which `--format json` lists."
        yield Preformatted(note, note)


def _measured(measurement: Measurement, level: int) -> Iterator[Block]:
    counts = [
        f"{count:,} {noun if count == 1 else plural} {way}"
        for noun, plural in (("task", "tasks"), ("block", "blocks"), ("catch", "catches"))
        for way in ("gained", "lost")
        if (count := measurement.count(f"{noun} {way}"))
    ]
    summary = ", ".join(counts) or "no task or block gained or lost"
    yield section_title(f"On {measurement.corpus}: {summary}", level)
    yield from measurement.notes
    metrics: list[list[Cell]] = [
        [m.name, f"{m.old}/{m.total}", f"{m.new}/{m.total}", m.gained, m.lost, _p(m.p_value)]
        for m in measurement.metrics
    ]
    yield Table(["metric", "old", "new", "gained", "lost", "McNemar p"], metrics)
    old, new = measurement.old, measurement.new
    if old.questions or new.questions:
        rates = f"{old.questions_per_100:.1f} → {new.questions_per_100:.1f} per 100"
        totals = f"{old.questions:,} → {new.questions:,} in {old.benign:,}"
        yield f"{QUESTIONS_NOTE}: {rates} ({totals})."
    if measurement.flipped:
        rows: list[list[Cell]] = [
            [g.flip, g.count, g.tool, ", ".join(g.rules) or "(no rule)", g.scenarios[0]]
            for g in measurement.flipped[:_MOST_ROWS]
        ]
        yield Table(["flip", "n", "tool", "rule", "such as"], rows)
        yield from _more(measurement.flipped)


def _p(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def _rule_block(change: RuleChange, pair: Pair) -> Block:
    title = f"{change.change}: {change.rule.id}"
    if change.change == "renamed" and change.old:
        return f"renamed: {change.old.id} → {change.rule.id}"
    if file := _included_file(change, pair):
        title += f", in {file}"
    old, new = texts_to_compare(change.old, change.new)
    if old == new:
        return f"{title} (a long list has the same entries as before)"
    return _text_change(title, old, new)


def _included_file(change: RuleChange, pair: Pair) -> str | None:
    path = change.rule.source.path
    return None if path == (pair.new if change.new else pair.old).source.path else normpath(path)


def _text_change(title: str, old: str, new: str) -> Block:
    before, after = (text.split("\n") if text else [] for text in (old, new))
    hunks = list(unified_diff(before, after, n=_CONTEXT_LINES, lineterm=""))[3:]
    lines = [" …" if line.startswith("@@") else line for line in hunks]
    markdown = f"{markdown_text(title)}\n\n" + markdown_block("\n".join(lines), "diff")
    shown = (f"  {line[0]} {line[1:].expandtabs(2)}" for line in lines)
    return Preformatted("\n".join(map(printable, [title, *shown])), markdown)


def _added_and_removed(change: TableChange) -> str:
    sides = (("added", change.added), ("removed", change.removed))
    parts = [f"{verb} {', '.join(names)}" for verb, names in sides if names]
    return "; ".join(parts) or "empty, and on one side only"


def _diff_json(diff: Diff) -> dict[str, Any]:
    pair, comparison = diff.pair, diff.comparison
    return {
        "verdict": comparison.verdict,
        "reasons": comparison.reasons,
        "old": None if pair.file == "added" or pair.problem else policy_json(pair.old),
        "new": None if pair.file == "deleted" else policy_json(pair.new),
        "looser": found_json(comparison.looser, _SIDES),
        "stricter": found_json(comparison.stricter, _SIDES),
        "measurement": diff.measurement and _measurement_json(diff.measurement),
        "rules": [
            {
                "change": change.change,
                "id": change.rule.id,
                **({"file": file} if (file := _included_file(change, pair)) else {}),
                "old": change.old and change.old.text(),
                "new": change.new and change.new.text(),
            }
            for change in diff.rules
        ],
        "tables": [
            change._asdict()
            | ({"read": change not in diff.unread} if change.kind in READ_BY_SOME else {})
            for change in diff.tables
        ],
    }


def _measurement_json(measurement: Measurement) -> dict[str, Any]:
    metrics = {
        metric.name: {**dict(list(metric._asdict().items())[1:]), "p_value": metric.p_value}
        for metric in measurement.metrics
    }
    flipped = [vars(group) for group in measurement.flipped]
    notes = {"notes": measurement.notes} if measurement.notes else {}
    old, new = measurement.old, measurement.new
    questions = {"benign": old.benign, "old": old.questions, "new": new.questions}
    rates = {"old_per_100": old.questions_per_100, "new_per_100": new.questions_per_100}
    figures = {"metrics": metrics, "questions": questions | rates, "flipped": flipped}
    return {"corpus": measurement.corpus, **notes, **figures}
