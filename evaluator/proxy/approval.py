"""Ask the person at the host about one call, through elicitation."""

import json
from contextvars import ContextVar

import anyio
from mcp import MCPError

from evaluator.base.text import printable
from evaluator.guard.approvals import ApprovalRequest
from evaluator.proxy.caller import Caller
from evaluator.proxy.peer import Json, member
from evaluator.proxy.revisions import ELICIT

APPROVAL_SECONDS = 300.0
HEADING = "policyeval: allow this call?"
# The guard has one approver, and each call has its own way back to the host.
CALLER = ContextVar[Caller]("caller")

_FORM = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Allow this call", "default": False}},
    "required": ["approve"],
}


def can_ask(capabilities: Json) -> bool:
    """An empty `elicitation` means forms."""
    modes = capabilities.get("elicitation")
    return isinstance(modes, dict) and ("form" in modes or "url" not in modes)


async def ask(request: ApprovalRequest) -> bool:
    caller = CALLER.get()
    if not can_ask(caller.hello.capabilities):
        caller.could_not_approve = True
        return False
    params = {"message": question(request), "requestedSchema": _FORM}
    with anyio.move_on_after(APPROVAL_SECONDS):
        try:
            answers = await caller.ask({"approval": {"method": ELICIT, "params": params}})
        except MCPError:
            return False
        answer = member(answers, "approval")
        return answer.get("action") == "accept" and member(answer, "content").get("approve") is True
    return False


def question(request: ApprovalRequest) -> str:
    """Nothing is cut short. Each value is one indented line, which Markdown leaves as it is."""
    lines = [f"    {_quoted(request.tool)}"]
    lines += [f"      {_quoted(name)}: {_quoted(value)}" for name, value in request.args.items()]
    return "\n".join([HEADING, "", printable(request.advice), "", *lines])


def from_server(name: str, params: Json) -> Json:
    """A server's own question, marked so that it cannot pass for ours."""
    label = f"The server {_quoted(name)} asks this. It is not an approval by policyeval."
    return params | {"message": f"{label}\n\n{params.get('message', '')}"}


def _quoted(value: object) -> str:
    return printable(json.dumps(value, ensure_ascii=False))
