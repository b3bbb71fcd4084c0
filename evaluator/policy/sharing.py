"""`@per`: which conversations share a tracker."""

from evaluator.base.errors import InputError, did_you_mean
from evaluator.cedar.tree import context_uses
from evaluator.cedar.values import EvaluationError
from evaluator.policy.entities import principal_data
from evaluator.tools.tables import Tables
from evaluator.tools.trackers import Tracker
from evaluator.trace.events import AGENT, Deployment
from evaluator.trace.loop import SharedTally


def check_sharing(tracker: Tracker, tables: Tables) -> None:
    """Raises InputError."""
    for rule, expr, path in context_uses(tracker.rules):
        other = tables.trackers.get(path[1]) if len(path) > 1 and path[0] == "past" else None
        if other and other.per:
            # Each process counts a conversation's calls again, by when the other has moved on.
            message = f"a tracker cannot read `{other.name}`, which has `@per`"
            raise InputError(message, rule.place(expr), "read both in the policy instead")
    if (name := tracker.attribute) is None:
        return
    rule = next(rule for rule in tracker.rules if rule.annotation("per"))
    place, fields = rule.place(rule.annotation("per")), {}
    if tables.principal:
        fields = dict(tables.principal.fields)
    if name not in fields:
        hint = did_you_mean(name, fields) or "declare it in tables/principal.json"
        raise InputError(f"the principal has no attribute `{name}`", place, hint)
    if not (shape := fields[name].shape) or shape.kind not in ("String", "Long"):
        raise InputError(f"`{tracker.per}` is not text or a whole number", place)


def share_of(tracker: Tracker, tables: Tables, deployment: Deployment) -> SharedTally:
    """Raises EvaluationError. A sub-agent has its conversation's share, and no limit of its own."""
    if tracker.attribute is None:
        value = AGENT if deployment.agent is None else deployment.agent
    else:
        assert tables.principal
        attributes = principal_data(tables.principal, deployment.attributes or {}).attributes
        if (value := attributes.get(tracker.attribute, "")) == "":
            message = f"the tracker `{tracker.name}` is kept per `{tracker.per}`, which is missing"
            raise EvaluationError(message)
    return SharedTally(tracker.name, f"{tracker.per}={value}", tracker.milliseconds)
