"""The report of `prove`."""

from collections import Counter
from collections.abc import Sequence

from evaluator.policy.defense import Defense
from evaluator.report.diff import policy_json
from evaluator.report.examples import example_block, found_json, judges_note, tools_text
from evaluator.report.tables import Table, json_report, paragraph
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
    blocks = [Table(["invariant", "status"], rows).render(format)]
    for proof in proofs:
        if proof.status != "proved":
            blocks.append(paragraph(f"{proof.invariant.id}: {_explanation(proof)}", format))
        for example in proof.found.examples:
            # The invariant's own ruling says something new only if it could not be evaluated.
            is_error = any(f"`{proof.invariant.id}`" in e for e in example.decisions[1].errors)
            blocks.append(example_block(example, _SIDES[: 1 + is_error], format))
    blocks += judges_note(defense, format)
    counts = ", ".join(f"{n} {status}" for status, n in Counter(p.status for p in proofs).items())
    blocks.append(paragraph(f"{defense.name}: {counts}. Tables: {defense.tables.origin}.", format))
    return "\n\n".join(blocks)


def _explanation(proof: Proof) -> str:
    if proof.status == "refuted":
        return f"refuted for {tools_text(proof.found)}. For example:"
    if proof.status == "vacuous":
        return "it describes no possible call, so it says nothing about the policy."
    return f"{'; '.join(proof.found.reasons)}."
