"""What a policy set says about one request."""

from typing import NamedTuple


class RuleError(NamedTuple):
    """Why a rule could not be evaluated. Cedar skips such a rule, be it a permit or a forbid."""

    rule: str
    message: str

    def __str__(self) -> str:
        return f"rule `{self.rule}`: {self.message}"


class Answer(NamedTuple):
    allowed: bool
    rules: tuple[str, ...]  # the ids of the determining rules, in source order
    errors: tuple[RuleError, ...]  # one for each rule that was skipped, in source order

    def __bool__(self) -> bool:
        # A tuple would be true, and `if policies.authorize(request):` would allow everything.
        return self.allowed
