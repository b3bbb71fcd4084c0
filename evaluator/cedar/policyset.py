"""Plain Cedar: parse policies once, then decide requests given in Cedar's JSON."""

from collections.abc import Iterable, Mapping
from typing import Any

from evaluator.base.errors import Source
from evaluator.cedar.answer import Answer
from evaluator.cedar.compiler import specialise
from evaluator.cedar.entities import Entities
from evaluator.cedar.jsonvalues import JsonFault, read_record, read_uid
from evaluator.cedar.nodes import Rule
from evaluator.cedar.parser import parse_rules

__all__ = ["Answer", "PolicySet"]


class PolicySet:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self._rules = tuple(rules)

    @classmethod
    def parse(cls, text: str) -> "PolicySet":
        return cls(parse_rules(Source("<policy>", text)))

    def authorize(self, request: Mapping[str, Any], entities: Entities | None = None) -> Answer:
        try:
            principal, action, resource = (
                read_uid(request.get(name)) for name in ("principal", "action", "resource")
            )
            context = read_record(request.get("context", {}))
        except JsonFault as fault:
            raise fault.at("request") from None
        specialised = specialise(self._rules, action, entities or Entities())
        return specialised.decide(principal, resource, context)
