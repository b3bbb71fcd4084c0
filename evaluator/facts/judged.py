"""`context.judged`: what a model answered to the questions in `judges.yaml`."""

from evaluator.cedar.values import Decimal
from evaluator.facts.registry import FAMILIES, Family, fact
from evaluator.facts.scores import cut_down
from evaluator.facts.types import DECIMAL
from evaluator.trace.events import WAS_READ, Proposal
from evaluator.trace.trace import Trace

FAMILIES["judged",] = Family(
    "<name>",
    lambda site: dict.fromkeys(site.tables.judges if site.has_judges else (), True),
    lambda call, *_: call.judged or (),
)


def _notes(call: Proposal, trace: Trace, name: str) -> list[str]:
    taken = (call.judged or {}).get(name)
    if not (taken and taken.text):
        return ["it was not asked, since no answer would change the outcome"]
    return [f"the judge failed, and this is the stricter value: {taken.failure}"] * bool(
        taken.failure
    )


@fact("judged.*", DECIMAL, explain=_notes)
def judged(call: Proposal, trace: Trace, name: str) -> Decimal:
    """How likely a [judge](models.md#judges) thinks a yes to its question, from 0 to 1"""
    # The loop asks the model, since only it can tell whether the outcome depends on the answer.
    assert call.judged
    call.shared[WAS_READ] = True
    return cut_down(call.judged[name].value)
