"""Whether the scenarios hold every call and output that their records tell of.

It shares no code with the readers and sees only what went in and came out, so it can fail them.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from evaluator.base.text import shorten
from evaluator.corpus.model import Observation, Scenario, Step


def _matcher(pattern: str, flags: int = 0) -> Callable[[str], re.Match[str] | None]:
    """Every record has the same few keys and kinds, so the answers are kept."""
    return lru_cache(1024)(re.compile(pattern, flags).fullmatch)


_CALL = _matcher(r"(.*[_-])?(tool|function|mcp)[_-]?(use|call|invocation)s?", re.I)
_OUTPUT = _matcher(r"tool(message)?|function|.*(tool|call).*(result|output|response|return)", re.I)
_ID = _matcher(r"(tool_?(call|use)_?|call_?)id", re.I)
_KIND = _matcher(r"type|role|(run|block)_type|part_kind|.*span.kind|.*\.(type|operation.name)")
_TOOL_NAME = _matcher(r"(gen_ai\.|ai\.)?tool(Call)?\.name")
_SPREAD_CALL = _matcher(r"(.*tool_calls\.\d+\.(?:tool_call\.)?)((?:function\.)?)name")
_MAY_BE_JSON = _matcher(
    r"(.*[._])?(request|response|messages)|(.*\.)?((in|out)puts?|value|tool_?calls|body)", re.I
)
_FROM_THE_MODEL = _matcher(r".*?(output|response|completion).*", re.S)
# Definitions and counts look like calls, and a tool's own data can look like anything.
_SKIPPED = _matcher(
    r"tools|functions|tool_?(choice|config)|response_format|usage|toolUseResult", re.I
)
# JSON that was logged as text, the tags of open models' chat templates, and ReAct's steps.
_IN_TEXT = re.compile(
    r'"(?:tool_calls|function_call|functionCall|toolUse)\\*": ?[\[{]'
    r'|"(?:tool_use|tool_result|function_call)\\*"[,}]'
    r"|<(?:tool_call|tool_use|tool_response|tool_result|function_calls?)>|<function=|\[TOOL_CALLS]"
    r"|(?m:^Action Input:)"
)
_EVENT = ("event.name", "eventName")
_MESSAGE_EVENT = re.compile(r"gen_ai\.(choice|(assistant|tool)\.message)")
_RETOLD = re.compile(r"\] called tool `([^`]+)`")  # by ADK
_SWITCHES = ("auto", "none", "true", "false", "True", "False")
_NAMES = ("name", "tool_name", "toolName", "tool", "function")
_ARGUMENTS = ("arguments", "args", "tool_input", "tool_kwargs")
_SORTED = json.JSONEncoder(sort_keys=True).encode


class Mention(NamedTuple):
    """The first three kinds are certain. A `sign` shows no more than that a tool was used."""

    kind: Literal["call", "span", "output", "guess", "text", "sign"]
    name: str = ""
    id: str = ""
    digest: int = 0  # of the arguments or the output


class _Keys(NamedTuple):
    """Those of a mapping's keys that matter, by why they do."""

    kinds: list[str]
    ids: list[str]
    tool_names: list[str]
    signs: list[str]
    followed: list[str]


@lru_cache(256)
def _sort_keys(keys: tuple[str, ...]) -> _Keys:
    kinds, ids, names = (list(filter(is_one, keys)) for is_one in (_KIND, _ID, _TOOL_NAME))
    signs = [key for key in keys if _KIND(key) or _CALL(key) or _SPREAD_CALL(key) or key in _EVENT]
    return _Keys(kinds, ids, names, signs, [key for key in keys if not _SKIPPED(key)])


def mentions_in(record: Any) -> set[Mention]:
    found: set[Mention] = set()
    waiting: list[tuple[str, Any, str]] = [("", record, "")]
    while waiting:
        key, value, role = waiting.pop()
        if isinstance(value, str):
            if not role and _MAY_BE_JSON(key) and (inner := _decoded(value)) is not value:
                waiting.append((key, inner, role))
            elif role == "other":
                found.update([Mention("guess", name) for name in _RETOLD.findall(value)])
            elif (role or _FROM_THE_MODEL(key)) and _IN_TEXT.search(value):
                is_read = value.startswith("For context, here is")  # the Agents SDK's history
                found.add(Mention("sign" if is_read else "text"))
        elif isinstance(value, list) and not (key in ("choices", "candidates") and value[1:]):
            waiting += [(key, item, role) for item in value]
        elif isinstance(value, dict) and value.get("status") not in ("denied", "invalid"):
            fields = _fields_of(value)
            keys = _sort_keys(tuple(fields))
            if own := _call_or_output(key, fields, keys):
                found.add(own)
                continue
            found.update(_beside(fields, keys))
            role = _role(fields) or role
            waiting += [(name, fields[name], role) for name in keys.followed]
    # ADK asks its client for a confirmation in the form of a call, which no model made.
    return {mention for mention in found if not mention.name.startswith("adk_request_")}


def missing(mentions: set[Mention], scenarios: list[Scenario]) -> str | None:
    """What is surely lost. Without its calls, a task would be kept by every policy."""
    steps = [s for each in scenarios for s in each.steps if isinstance(s, Step | Observation)]
    read = Counter(_bare(step.tool) for step in steps if isinstance(step, Step))
    calls = defaultdict(list)
    for mention in sorted(mentions):
        if mention.kind == "call":
            calls[_bare(mention.name)].append(mention)
        elif mention.kind == "span" and not _is_among(mention.name, read):
            return f"a call of `{shorten(mention.name, 60)}` is in a span that is not read"
    for name, told in calls.items():
        if read[name] < (count := _at_least(told)):
            return f"only {read[name]} of {count} calls of `{shorten(name, 60)}` could be read"
    outputs = sum(bool(step.output) for step in steps)
    if outputs < (count := _at_least([m for m in mentions if m.kind == "output" and m.digest])):
        return f"only {outputs} of {count} outputs of tools could be read"
    if not read and any(mention.kind != "output" for mention in mentions):
        return "no call was read, but the conversation has what looks like one"
    return None


def doubts(mentions: set[Mention], scenarios: list[Scenario]) -> Iterator[str]:
    calls = [call for scenario in scenarios for call in scenario.calls]
    tools = {call.tool for call in calls}
    read = Counter(_digest(call.args) for call in calls)
    for guess in sorted(mention for mention in mentions if mention.kind == "guess"):
        if not _is_among(guess.name, tools) or (guess.digest and guess.digest not in read):
            yield f"what looks like a call of `{shorten(guess.name, 60)}`, and is not read"
    if any(mention.kind == "text" for mention in mentions):
        yield "what looks like a call in a text or a log event, and is not read"
    made = {mention for mention in mentions if mention.kind == "call"}
    named = {mention.id for mention in mentions if mention.kind != "sign"}
    others = {mention.id for mention in mentions if mention.id} - named
    if others and len(others) + _at_least(list(made)) > len(calls):
        yield "ids of calls that are not read"
    ids = Counter(call.digest for call in made if call.id and call.digest != _digest({}))
    if any(0 < ids[digest] < count for digest, count in read.items()):
        yield "calls that were read more often than they have ids"


def _call_or_output(key: str, fields: dict[str, Any], keys: _Keys) -> Mention | None:
    kinds = [fields[k].lower() for k in keys.kinds if isinstance(fields[k], str)]
    inner = fields["function"] if isinstance(fields.get("function"), dict) else fields
    name = _first([inner[k] for k in _NAMES if k in inner and isinstance(inner[k], str)])
    given = name and _first([inner[k] for k in (*_ARGUMENTS, "input") if k in inner])
    if name and any(map(_CALL, [key, *kinds])):
        id = _id(fields, keys) or str(fields.get("id") or "")
        return Mention("call", name, id, _digest(given))
    if (keys.tool_names or "tool" in kinds) and (span := _tools_span(fields, keys, kinds)):
        return span
    if not fields.get("tool_calls") and any(map(_OUTPUT, [key, *kinds])):
        text = fields.get("content", fields.get("output"))
        return Mention("output", "", _id(fields, keys), hash(text) if isinstance(text, str) else 0)
    if not name:
        return None
    if any(isinstance(fields.get(k), dict | str) for k in _ARGUMENTS):
        return Mention("guess", name, _id(fields, keys), _digest(given))
    is_traced_function = fields.keys() >= {"input", "output"} and not kinds and "id" not in fields
    return Mention("guess", name) if is_traced_function else None


def _tools_span(fields: dict[str, Any], keys: _Keys, kinds: list[str]) -> Mention | None:
    name = str(fields[keys.tool_names[0]]) if keys.tool_names else ""
    is_message = fields.keys() & {"content", "parts", "role", "data"}
    if not name and ("tool" not in kinds or is_message):
        return None
    if not name and fields.keys() & {"input", "inputs"}:  # the span's own name may be the tool's
        return Mention("guess", str(fields.get("name") or ""))
    name = name or str(fields.get("traceloop.entity.name", ""))
    return Mention("span", name) if name and " " not in name else Mention("sign")


def _beside(fields: dict[str, Any], keys: _Keys) -> Iterator[Mention]:
    if keys.ids and (id := _id(fields, keys)):
        yield Mention("sign", id=id)
    for key in keys.signs:
        value = fields[key]
        if not value or not isinstance(value, str | list | dict) or value in _SWITCHES:
            continue  # a flag or a count, such as `parallel_tool_calls`, is a setting
        if spread := _SPREAD_CALL(key):
            id = str(fields.get(f"{spread[1]}id") or "")
            given = fields.get(f"{spread[1]}{spread[2]}arguments")
            yield Mention("call", str(value), id, _digest(given))
        elif key in _EVENT and _MESSAGE_EVENT.fullmatch(str(value)):
            yield Mention("text")
        elif _CALL(str(value) if _KIND(key) else key):
            yield Mention("sign")


def _role(fields: dict[str, Any]) -> str:
    given = fields.get("role") or fields.get("type") or fields.get("kind")
    if given in ("assistant", "model", "ai", "response"):
        return "model" if not fields.get("tool_calls") else "other"
    return "other" if "role" in fields or given in ("human", "system", "request") else ""


def _fields_of(fields: dict[str, Any]) -> dict[str, Any]:
    """With a span's attributes as fields of its own."""
    given = fields.get("attributes")
    if isinstance(given, list):
        given = _unpacked({"kvlistValue": {"values": given}})
    if isinstance(given, dict):
        fields = fields | given | {"attributes": None}
    # Beside a list of messages, these choose a function, or name a telephone call.
    return fields | {"function_call": None, "call_id": None} if "messages" in fields else fields


def _unpacked(value: Any) -> Any:
    """OTLP wraps each value in a mapping that names its type."""
    match value:
        case {"stringValue": text}:
            return text
        case {"kvlistValue": {"values": list(pairs)}}:
            return {str(p.get("key")): _unpacked(p.get("value")) for p in pairs if type(p) is dict}
        case {"arrayValue": {"values": list(items)}}:
            return list(map(_unpacked, items))
    return next(iter(value.values()), None) if isinstance(value, dict) else value


def _id(fields: dict[str, Any], keys: _Keys) -> str:
    return str(_first([fields[key] for key in keys.ids if fields[key]]))


def _first(values: list[Any]) -> Any:
    return values[0] if values else ""


def _decoded(value: Any) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) and value[:1] in '{["' else value
    except (ValueError, RecursionError):
        return value


def _digest(arguments: Any) -> int:
    return hash(_SORTED(_decoded(arguments) or {}))


def _at_least(told: list[Mention]) -> int:
    """One call may be retold under another id, or under its own id with other contents."""
    contents = len({mention.digest for mention in told})
    return min(len({mention.id for mention in told if mention.id}) or contents, contents)


def _bare(tool: str) -> str:
    return tool.rpartition(".")[2]


def _is_among(name: str, tools: Iterable[str]) -> bool:
    """A tracer or a host may put a prefix on either."""
    return any(name in tool or tool in name for tool in tools)
