"""Ask the person at the host about one call, through elicitation."""

from contextvars import ContextVar

import anyio
from mcp import MCPError

from evaluator.base.text import printable
from evaluator.guard.approvals import ApprovalRequest
from evaluator.proxy.host import Caller
from evaluator.proxy.peer import Json, member, quoted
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
    params = {"message": _question(request), "requestedSchema": _FORM}
    with anyio.move_on_after(APPROVAL_SECONDS):
        try:
            answers = await caller.ask({"approval": {"method": ELICIT, "params": params}})
        except MCPError:
            return False
        answer = member(answers, "approval")
        return answer.get("action") == "accept" and member(answer, "content").get("approve") is True
    return False


def _question(request: ApprovalRequest) -> str:
    """Nothing is cut short. Each value is one indented line, which Markdown leaves as it is."""
    lines = [f"    {quoted(request.tool)}"]
    lines += [f"      {quoted(name)}: {quoted(value)}" for name, value in request.args.items()]
    return "\n".join([HEADING, "", printable(request.advice), "", *lines])
