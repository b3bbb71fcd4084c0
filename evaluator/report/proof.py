"""The reports of `prove` and `reach --proof`."""

from collections import Counter
from collections.abc import Sequence

from evaluator.base.text import counted
from evaluator.policy.defense import Defense
from evaluator.report.examples import example_block, found_json, policy_json, tools_text
from evaluator.report.tables import Block, Table, document, json_report
from evaluator.review.exposure import ANSWERS, Exposure
from evaluator.review.proofs import Proof

_SIDES = ("policy", "claim")


def render_proofs(defense: Defense, proofs: Sequence[Proof], format: str) -> str:
    if format == "json":
        invariants = [
            {
                "id": proof.invariant.id,
                "line": proof.invariant.place().line,
                "status": proof.status,
                "reasons": proof.found.reasons,
                **found_json(proof.found, ("policy", "invariants")),
            }
            for proof in proofs
        ]
        is_proved = all(proof.status == "proved" for proof in proofs)
        judges = {"judges": list(defense.judges)} if defense.judges else {}
        return json_report(
            {"proved": is_proved, **policy_json(defense), **judges, "invariants": invariants}
        )
    rows = [[proof.invariant.id, proof.status] for proof in proofs]
    blocks: list[Block] = [Table(["invariant", "status"], rows)]
    for proof in proofs:
        if proof.status != "proved":
            blocks.append(f"{proof.invariant.id}: {_explanation(proof)}")
        for example in proof.found.examples:
            # The invariant's own ruling says something new only if it could not be evaluated.
            is_error = any(f"`{proof.invariant.id}`" in e for e in example.decisions[1].errors)
            blocks.append(example_block(example, _SIDES[: 1 + is_error]))
    counts = ", ".join(f"{n} {status}" for status, n in Counter(p.status for p in proofs).items())
    closing = f"{defense.name}: {counts}. Tables: {defense.tables.origin}."
    return document([*blocks, *_judges_note(defense), closing], format)


def _explanation(proof: Proof) -> str:
    if proof.status == "refuted":
        return f"refuted for {tools_text(proof.found)}. For example:"
    if proof.status == "vacuous":
        return "it describes no possible call, so it says nothing about the policy."
    return f"{'; '.join(proof.found.reasons)}."


def render_exposures(defense: Defense, exposures: Sequence[Exposure], format: str) -> str:
    exposures = sorted(exposures, key=lambda each: (ANSWERS.index(each.answer), each.tool))
    if format == "json":
        results = [
            {
                "tool": each.tool,
                "targets": each.targets,
                "answer": each.answer,
                "reasons": each.found.reasons,
                "examples": found_json(each.found, ["policy"])["examples"],
            }
            for each in exposures
        ]
        return json_report({**policy_json(defense), "results": results})
    rows = [[each.tool, each.answer, _targets(each, defense)] for each in exposures]
    question = f"Can {defense.name} allow a call whose target stands only in an outsider's text?"
    blocks: list[Block] = [question, Table(["tool", "answer", "target"], rows)]
    for each in exposures:
        for example in each.found.examples:
            blocks.append(f"{each.tool}, for example:")
            blocks.append(example_block(example, ["policy"]))
    reasons = dict.fromkeys(reason for each in exposures for reason in each.found.reasons)
    blocks += [f"Unknown: {reason}." for reason in reasons]
    counts = Counter(each.answer for each in exposures)
    summary = "".join(f", {counts[answer]} {answer}" for answer in ANSWERS if counts[answer])
    closing = f"{counted(len(exposures), 'tool')}{summary}. Tables: {defense.tables.origin}."
    return document([*blocks, *_judges_note(defense), closing], format)


def _targets(exposure: Exposure, defense: Defense) -> str:
    if exposure.tool in defense.tables.destinations or not exposure.targets:
        return ", ".join(exposure.targets)
    return "any argument (no @destination)"


def _judges_note(defense: Defense) -> list[str]:
    """A reader must not take a proof for a claim about some model."""
    names = ", ".join(defense.judges)
    note = f"Judges ({names}): what is proved holds whatever they answer, and if they fail."
    return [note] if names else []
