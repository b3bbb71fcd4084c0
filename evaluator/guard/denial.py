"""What a model is told about a call that did not run."""

from evaluator.trace.decision import Decision

CANNOT_ASK = "It needs a person's approval, and nobody can be asked here."
NOT_APPROVED = Decision("deny", advice="A person did not approve this call.")


def rule_names(decision: Decision) -> str:
    return f" ({', '.join(decision.rules)})" if decision.rules else ""


def denial(decision: Decision, could_not_ask: bool = False) -> str:
    ending = f" {CANNOT_ASK}" if could_not_ask or decision.outcome == "ask" else ""
    return f"Denied by policy{rule_names(decision)}: {decision.advice}{ending}"
