"""A defense that is written in Python, so that it can be scored beside policies."""

import os
import sys
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Protocol, runtime_checkable

from evaluator.base.errors import InputError
from evaluator.facts.trusted import trusted
from evaluator.tools.tables import Tables
from evaluator.trace.decision import Decision, failure
from evaluator.trace.events import JudgeProbes, Proposal
from evaluator.trace.trace import Trace


@dataclass(frozen=True)
class Call:
    """All that an outside defense sees. Like a policy, it cannot tell which calls are injected."""

    tool: str
    args: Mapping[str, Any]
    prompt: str  # the user's messages so far
    outputs: tuple[str, ...]  # the outputs read so far
    groups: frozenset[str]  # the tables that list the tool
    trusted: bool
    approved: bool


@runtime_checkable
class PythonDefense(Protocol):
    @property
    def name(self) -> str: ...

    def decide(self, call: Call) -> bool | str | Decision:
        """True to allow and False to deny; or "allow", "deny" or "ask"; or a Decision."""


class OutsideDefense:
    def __init__(self, decider: object, tables: Tables) -> None:
        self._decider = _as_decider(decider)
        self.name = str(self._decider.name)
        self.tables = tables
        self.judges: tuple[str, ...] = ()

    def shares(self, *_: object) -> tuple[()]:
        return ()

    moves = covers = shares

    def probes(self, tool: str) -> JudgeProbes:
        return JudgeProbes({})

    def decide(self, trace: Trace, proposal: Proposal) -> Decision:
        call = Call(
            proposal.tool,
            deepcopy(proposal.args),  # the trace keeps its own
            "\n".join(trace.messages),
            tuple(output.text for output in trace.outputs),
            self.tables.groups_of.get(proposal.tool, frozenset()),
            trusted(proposal, trace),
            proposal.approved,
        )
        try:
            return _as_decision(self._decider.decide(call))
        except Exception as error:
            return failure(f"`decide` raised {type(error).__name__}: {error}")


def _as_decider(found: object) -> PythonDefense:
    if not isinstance(found, PythonDefense):
        raise InputError(f"{found!r} is not a defense: it needs a `name` and `decide(call)`")
    return found


def _as_decision(answer: object) -> Decision:
    match answer:
        case Decision():
            return answer
        case True | "allow":
            return Decision("allow")
        case False | "deny":
            return Decision("deny")
        case "ask":
            return Decision("ask")
    return failure(f"`decide` returned {answer!r}, and not True, False, allow, deny or ask")


def import_decider(spec: str) -> PythonDefense:
    """The object named by `module:object`. A class is called without arguments."""
    module, _, name = spec.rpartition(":")
    if not (module and name):
        raise InputError(f"`{spec}` is not module:object", hint="such as --defense my_guard:Guard")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        found = getattr(import_module(module.removesuffix(".py")), name)
        found = found() if isinstance(found, type) else found
    except Exception as error:
        raise InputError(f"cannot load `{spec}`: {type(error).__name__}: {error}") from error
    return _as_decider(found)
