"""Claude Code's side: the events that it sends, and the answers that it understands."""

import json
import re
from typing import Any, NamedTuple

from evaluator.base.documents import Node
from evaluator.base.errors import InputError, Place
from evaluator.base.files import decode_source
from evaluator.base.jsontext import parse_json, strings_in
from evaluator.base.text import shorten

START = "SessionStart"
PROMPT = "UserPromptSubmit"
BEFORE = "PreToolUse"
AFTER = "PostToolUse"
FAILED = "PostToolUseFailure"
STOP = "Stop"
END = "SessionEnd"
EVENTS = (START, PROMPT, BEFORE, AFTER, FAILED, STOP, END)
# The sources of a session that has a past.
CARRIES_ON = ("resume", "fork", "compact")

# The only exit code that blocks. To the host, 1 means "go on".
BLOCKED = 2
# To block one of these, in any host, is to tell the model to carry on.
_ENDINGS = ("stop", "sessionend", "afteragent")
_STDIN = "<stdin>"
# Each is known by a field that Claude Code's events lack.
_OTHER_HOSTS = {
    "cursor_version": "Cursor",
    "generation_id": "Cursor",
    "turn_id": "Codex",
    "timestamp": "Copilot, Gemini CLI or the like",
}
_ABOUT_PERMISSION = ("PermissionRequest", "PermissionDenied")
# Subagents, other sessions and timers submit prompts too, and older hosts do not give a `source`.
_PEOPLE = (None, "user", "sdk")
_PLAIN_TEXT_TOOLS = ("Bash", "PowerShell", "Read")
# Pictures, and the whole file that an edit reports to hooks but does not show to the model.
_UNREAD_FIELDS = ("base64", "originalFile")
# In these the host repeats to hooks what the agent wrote, or the file around it.
_ECHOES = {
    **dict.fromkeys(("Agent", "Task"), "prompt description"),
    **dict.fromkeys(
        ("Write", "Edit", "MultiEdit"), "content oldString newString edits structuredPatch gitDiff"
    ),
    "NotebookEdit": "new_source old_source original_file updated_file",
    "TodoWrite": "oldTodos newTodos",
    "TaskCreate": "task",
    "ExitPlanMode": "plan",
}


class HookEvent(NamedTuple):
    name: str
    session: str
    cwd: str = ""
    transcript: str = ""
    is_subagent: bool = False
    source: str | None = None
    text: str = ""  # the prompt, a tool's output or the final answer
    tool: str = ""
    args: Any = None
    call: str = ""  # the host's id for the call
    is_idle: bool = False  # no call of this session can be running any more
    is_retry: bool = False  # a hook has turned down the answer before this one

    @property
    def may_be_from_user(self) -> bool:
        return self.source in _PEOPLE and not self.is_subagent


class HookAnswer(NamedTuple):
    stdout: str = ""
    stderr: str = ""
    code: int = 0


class OtherHostError(InputError):
    """Its hooks look like Claude Code's, but it does not obey the same answers.

    Codex runs a call that was to be asked about, and their tools have other names and arguments.
    """


def read_event(data: bytes) -> HookEvent | None:
    """None for an event that has no bearing on a policy."""
    text = decode_source(_STDIN, data).text
    if not text.strip():
        hint = "Claude Code runs this command and sends it JSON: see `policyeval hook --help`"
        raise InputError("there is no event", Place(_STDIN), hint)
    node = Node(parse_json(text, _STDIN), Place(_STDIN))
    if isinstance(node.value, dict) and (host := _other_host(node.value)):
        message = f"this event comes from {host}, and only Claude Code is supported"
        hint = "remove it from this agent's hooks; `policyeval proxy` can guard its MCP tools"
        raise OtherHostError(message, hint=hint)
    name = node.require("hook_event_name", str)
    if name not in EVENTS:
        # Whoever sends a call under another name may take silence for consent.
        if "tool_name" in node.value and name not in _ABOUT_PERMISSION:
            raise node.error(f"unknown event `{shorten(name, 60)}`", f"a call comes as {BEFORE}")
        return None
    event = HookEvent(
        name,
        node.require("session_id", str),
        node.optional("cwd", str) or "",
        node.optional("transcript_path", str) or "",
        bool(node.optional("agent_id", str)),
        node.optional("source", str),
    )
    if not event.session:
        raise node.error("`session_id` is empty")
    if name in (START, END):
        return event._replace(is_idle=name == END)
    if name == STOP:
        return event._replace(
            text=node.optional("last_assistant_message", str) or "",
            is_idle=not event.is_subagent and _has_no_agents(node.value.get("background_tasks")),
            is_retry=bool(node.value.get("stop_hook_active")),
        )
    if name == PROMPT:
        return event._replace(text=node.require("prompt", str))
    return _with_call(event, node)


def _other_host(event: dict[str, Any]) -> str | None:
    name = event.get("hook_event_name")
    # Its MessageDisplay has a `turn_id` too, and a later release may add such fields anywhere.
    if "prompt_id" in event or name == "MessageDisplay":
        return None
    for field, host in _OTHER_HOSTS.items():
        if field in event:
            return host
    return "another agent" if isinstance(name, str) and name[:1].islower() else None


def _with_call(event: HookEvent, node: Node) -> HookEvent:
    tool = node.require("tool_name", str)
    event = event._replace(tool=tool, call=node.optional("tool_use_id", str) or "")
    if event.name == BEFORE:
        return event._replace(args=node.require("tool_input", dict))
    field = "tool_response" if event.name == AFTER else "error"
    if field not in node.value:
        raise node.error(f"the field `{field}` is missing")
    output = output_text(tool, node.value[field])
    return event._replace(args=node.optional("tool_input", dict) or {}, text=output)


def _has_no_agents(tasks: Any) -> bool:
    """A command in the background makes no calls. Older hosts do not list their tasks."""
    return isinstance(tasks, list) and all(
        isinstance(task, dict) and task.get("type") == "shell" for task in tasks
    )


def salvage(data: bytes, field: str) -> str | None:
    """A text field of an event that may not be readable as a whole."""
    found = re.search(rb'"%s"\s*:\s*("(?>[^"\\]|\\.)*+")' % field.encode(), data)
    try:
        return str(json.loads(found[1])) if found else None
    except ValueError:
        return None


def output_text(tool: str, response: Any) -> str:
    """What the model reads. Structure is kept as JSON, so that a table can vouch for fields."""
    if response is None or isinstance(response, str):
        return response or ""
    if tool in _PLAIN_TEXT_TOOLS:
        return "\n".join(filter(None, strings_in(response, _read_fields)))
    if isinstance(response, list) and all(map(_is_block, response)):
        return "\n".join(block["text"] for block in response if block["type"] == "text")
    if isinstance(response, dict):
        response = {key: value for key, value in response.items() if not _is_unread(tool, key)}
    return json.dumps(response, ensure_ascii=False)


def _is_unread(tool: str, field: str) -> bool:
    is_echo = field in _ECHOES.get(tool, "").split()
    return is_echo or (field in _UNREAD_FIELDS and not tool.startswith("mcp__"))


def _is_block(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    if item.get("type") == "text":
        return isinstance(item.get("text"), str) and item.keys() <= {"type", "text", "annotations"}
    return item.get("type") == "image" and "source" in item


def _read_fields(record: dict[str, Any]) -> list[Any]:
    return [item for key, item in record.items() if key not in ("type", *_UNREAD_FIELDS)]


def ruling(outcome: str, reason: str) -> HookAnswer:
    """An allowed call gets silence: the host's `allow` would skip its own permission prompt."""
    return HookAnswer("" if outcome == "allow" else _decision(outcome, f"policyeval: {reason}"))


def objection(reason: str, is_retry: bool) -> HookAnswer:
    """To a final answer. The model gets one more try, since it could otherwise go on for ever."""
    message = f"policyeval: this answer breaks the policy. {reason}"
    retry = {} if is_retry else {"decision": "block", "reason": message}
    return HookAnswer(json.dumps({"systemMessage": message, **retry}))


def warning(text: str) -> HookAnswer:
    """For the person. The model does not read it."""
    return HookAnswer(json.dumps({"systemMessage": f"policyeval: {text}"}))


def refusal(event: str | None, reason: str, stop: bool = False) -> HookAnswer:
    """A failure, said in every way that a host listens to. `stop` also ends the agent's turn."""
    message = f"policyeval hook: {reason}"
    if event and event.lower().endswith(_ENDINGS):
        return HookAnswer(stderr=message, code=1)
    if event not in (START, PROMPT, AFTER, FAILED):
        return HookAnswer(_decision("deny", message), message, BLOCKED)
    # After a prompt, whatever is on stdout could reach the model.
    stdout = json.dumps({"continue": False, "stopReason": message}) if stop else ""
    return HookAnswer(stdout, message, BLOCKED)


def _decision(outcome: str, reason: str) -> str:
    fields = {
        "hookEventName": BEFORE,
        "permissionDecision": outcome,
        "permissionDecisionReason": reason,
    }
    return json.dumps({"hookSpecificOutput": fields})
