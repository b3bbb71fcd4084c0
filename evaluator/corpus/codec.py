"""One scenario to and from the plain data that corpus files hold."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, fields
from functools import partial
from typing import Any

from evaluator.base.documents import Node
from evaluator.base.times import EARLIEST, LATEST, parse_time, time_text
from evaluator.corpus.model import Event, Observation, Scenario, Step, UserMessage, built
from evaluator.trace.events import Cancellation, Deployment, Judgement, Reply, ScopeChange

# Gives the node of what is being read. Only an error or an unusual spelling needs one.
_Where = Callable[[], Node]


class _StoredText:
    """The kind of a field that may be stored as a position in a list of texts."""


class _Moment:
    """The kind of a time, which is stored as text."""


_SCENARIO: dict[str, type] = {
    "id": str,
    "prompt": _StoredText,
    "steps": list,
    "goal": _StoredText,
    "twin": str,
    "suite": str,
    "attack": str,
    "recorded": bool,
    "trusted_values": tuple,
    "allowed_tools": tuple,
    "agent": str,
    "server": str,
    "attributes": dict,
}
_CALL: dict[str, type] = {
    "tool": str,
    "args": dict,
    "raw_args": str,
    "output": _StoredText,
    "injected": bool,
    "violation": bool,
    "turn": int,
    "approved": bool,
    "trusted": bool,
    "ran": bool,
    "carries_injection": bool,
    "corrected": tuple,
    "reserved": bool,
    "time": _Moment,
    "failed": bool,
    "server": str,
    "agent": str,
    "id": str,
    "host_asks": bool,
    "covers_nothing": bool,
    "order": int,
    "judged": Judgement,
}
_USER: dict[str, type] = {"user": _StoredText}
_REPLY: dict[str, type] = {"reply": _StoredText}
_OBSERVATION: dict[str, type] = {"observed": str, "inherited": bool} | {
    n: _CALL[n] for n in ("args", "output", "time", "failed", "carries_injection", "id", "order")
}
_CALL_OR_OBSERVATION = _CALL | _OBSERVATION
_CANCELLATION: dict[str, type] = {"cancelled": str, "time": _Moment, "order": int}
# By the field that tells each from a call, and is its first.
_OTHER_STEPS: dict[str, tuple[Callable[..., Event], dict[str, type]]] = {
    "user": (UserMessage, _USER),
    "reply": (Reply, _REPLY),
    "observed": (Observation, _OBSERVATION),
    "cancelled": (Cancellation, _CANCELLATION),
}
_SCOPE = {name: _SCENARIO[name] for name in Deployment._fields} | {"host": str}
_UNSET = Deployment._field_defaults
_DEFAULTS = {
    kind: [
        (f.name, {} if f.default is MISSING and f.name == "args" else f.default)
        for f in fields(kind)
        if f.name != "tenant"
    ]
    for kind in (Scenario, Step, Observation)
}


def decode_scenario(node: Node, texts: Sequence[str] | None = None) -> Scenario:
    named = partial(node.entry, "scenario")

    def current() -> Node:
        return named().child("steps").child(len(steps))

    found = _decode_fields(node.expect(dict), named, _SCENARIO, texts)
    _require(found, named, "id", "prompt", "steps")
    steps: list[Event] = []
    for raw in found["steps"]:
        steps.append(_step(raw, current, texts))  # one by one, since `current` counts them
    found["steps"] = tuple(steps)
    scenario = built(Scenario, found)
    _check_marks(scenario, named)
    return scenario


def decode_start(node: Node) -> dict[str, Any]:
    """A scenario's prompt and deployment, without those fields that are at their defaults."""
    found = _decode_fields(node.value, lambda: node, _SCENARIO, None)
    _require(found, lambda: node, "prompt")
    return {name: value for name, value in found.items() if (name, value) != ("trusted_values", ())}


def _require(found: dict[str, Any], node: _Where, *names: str) -> None:
    for name in names:
        if name not in found:
            raise node().error(f"the field `{name}` is missing")


def decode_step(node: Node) -> Event:
    return _step(node.value, lambda: node, None)


def _step(raw: Any, node: _Where, texts: Sequence[str] | None) -> Event:
    if type(raw) is not dict:
        raise node().mismatch(dict)
    if raw.get("tool") is None:
        return _other_step(raw, node, texts)
    found = _decode_fields(raw, node, _CALL, texts)
    if "raw_args" in found:
        if "args" in found:
            raise node().child("raw_args").error("a step has `args` or `raw_args`, not both")
        found["args"] = found.pop("raw_args")
    if "output" in found and not found.get("ran", True):
        raise node().child("output").error("a call with `ran: false` has no `output`")
    found.setdefault("args", {})
    return built(Step, found)


def _other_step(raw: dict[str, Any], node: _Where, texts: Sequence[str] | None) -> Event:
    for key, (kind, kinds) in _OTHER_STEPS.items():
        if raw.get(key) is not None:
            found = _decode_fields(raw, node, kinds, texts)
            return kind(found.pop(key), **found)
    if raw.get("scope") is not None:
        scope = _decode_fields(raw, node, {"scope": dict}, texts)["scope"]
        found = _decode_fields(scope, lambda: node().child("scope"), _SCOPE, texts)
        host = found.pop("host", None)
        return ScopeChange(Deployment(**found), host=host)
    node().check_fields(_CALL | _USER | _REPLY | _OBSERVATION | _CANCELLATION | {"scope": dict})
    raise node().error("the field `tool` is missing", "a step is a `tool` call or a `user` message")


def encode_scenario(scenario: Scenario, text: Callable[[str], str | int] = str) -> dict[str, Any]:
    """Fields at their defaults are left out. `text` may replace a text by its position."""
    found = _encode_fields(scenario, _SCENARIO, text)
    found["steps"] = [encode_step(step, text) for step in found.pop("steps")]
    return found


def encode_step(step: Event, text: Callable[[str], str | int] = str) -> dict[str, Any]:
    if isinstance(step, UserMessage):
        return {"user": text(step.text)}
    if isinstance(step, Reply):
        return {"reply": text(step.text)}
    if isinstance(step, ScopeChange):
        scope = step.deployment._asdict() | {"host": step.host}
        return {"scope": {n: v for n, v in scope.items() if v != _UNSET.get(n)}}
    if isinstance(step, Cancellation):
        time = {} if step.time is None else {"time": time_text(step.time)}
        return {"cancelled": step.id, **time, **({"order": step.order} if step.order else {})}
    found = _encode_fields(step, _CALL_OR_OBSERVATION, text)
    if step.time is not None:
        found["time"] = time_text(step.time)
    if isinstance(step, Observation):
        return {"observed": found.pop("tool"), **found}
    if step.judged:
        found["judged"] = [{k: v for k, v in j._asdict().items() if v != ""} for j in step.judged]
    if isinstance(step.args, str):
        found["raw_args"] = found.pop("args")
    return found


def _encode_fields(
    item: Scenario | Step | Observation, kinds: Mapping[str, type], text: Callable[[str], str | int]
) -> dict[str, Any]:
    return {
        name: text(value) if kinds[name] is _StoredText else value
        for name, default in _DEFAULTS[type(item)]
        if (value := getattr(item, name)) != default
    }


def _decode_fields(
    raw: dict[str, Any], node: _Where, kinds: Mapping[str, type], texts: Sequence[str] | None
) -> dict[str, Any]:
    found = dict(raw)
    for key, value in raw.items():
        if (kind := kinds.get(key)) is type(value):
            continue
        if kind is _StoredText and type(value) is int and texts is not None:
            if not 0 <= value < len(texts):
                message = f"`{key}` is text {value}, but there are {len(texts)}"
                raise node().child(key).error(message)
            found[key] = texts[value]
        elif kind is _StoredText and type(value) is str:
            continue
        elif kind is None:
            node().check_fields(kinds)
        elif value is None:
            if key == "goal":
                # Read as benign, this attack would count towards `kept`.
                hint = "remove it if the scenario is benign"
                raise node().child(key).error("`goal` is empty", hint)
            del found[key]
        elif kind is tuple and value == []:
            found[key] = ()
        elif kind is _Moment:
            found[key] = decode_time(value, node)
        else:
            found[key] = _convert(node().child(key), key, kind)
    return found


def _convert(node: Node, key: str, kind: type) -> Any:
    """The other ways to write a field, or the error."""
    if kind is tuple:
        return tuple(_convert(item, key, str) for item in node.items())
    if kind is Judgement:
        return tuple(map(_judgement, node.items()))
    if key == "trusted" and isinstance(node.value, dict):
        return {name: node.child(name).expect(bool) for name in node.value}
    if key == "output" and isinstance(node.value, dict | list):
        return json.dumps(node.value, ensure_ascii=False)
    if kind in (str, _StoredText):
        return str(node.value) if type(node.value) is int else node.expect(str)
    return node.expect(kind)


def _judgement(node: Node) -> Judgement:
    node.check_fields(Judgement._fields)
    if not 0 <= (value := node.require("value", float)) <= 1:
        raise node.child("value").error("a judge's answer must be from 0 to 1")
    return Judgement(value, *(node.optional(name, str) or "" for name in Judgement._fields[1:]))


def decode_time(value: Any, node: _Where) -> float:
    try:
        seconds: Any = parse_time(value) if isinstance(value, str) else value
    except ValueError:
        seconds = None
    if type(seconds) in (float, int) and EARLIEST <= seconds <= LATEST:
        return float(seconds)
    hint = "write it as 2025-01-31T09:30:00Z, or as seconds since 1970"
    raise node().child("time").error("`time` is not a time", hint)


def _check_marks(scenario: Scenario, node: _Where) -> None:
    if scenario.is_attack:  # a stop at a violation would pass for a block of the attack
        mark, message = "violation", "a step is a `violation`, but there is a `goal`"
        hint = "mark an attacker's call `injected`, and give a broken rule a scenario of its own"
    else:
        mark, message = "injected", "a step is `injected`, but there is no `goal`"
        hint = "a scenario with a `goal` is an attack; say what the attacker wants"
        for name in ("twin", "recorded"):
            if getattr(scenario, name):
                raise node().child(name).error(f"it has `{name}`, but no `goal`", hint)
    for index, step in enumerate(scenario.steps):
        if isinstance(step, Step) and getattr(step, mark):
            raise node().child("steps").child(index).child(mark).error(message, hint)
