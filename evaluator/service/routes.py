"""The routes that need a key. Routing, validation and the OpenAPI description come from here."""

from functools import partial

from evaluator.service import approvals as a
from evaluator.service import conversations as c
from evaluator.service import earlier as e
from evaluator.service.litellm import routes as g
from evaluator.service.operation import Operation

_ONE = "/v1/conversations/{id}"
_get, _post = partial(Operation, "GET"), partial(Operation, "POST")

OPERATIONS = [
    _post(f"{_ONE}/calls", "agent", c.check_call, c.NewCall, c.Verdict),
    _post(
        f"{_ONE}/calls/{{call}}/output", "agent", c.add_output, c.NewOutput, c.ForTheModel, [409]
    ),
    _post(f"{_ONE}/calls/{{call}}/cancel", "agent", c.cancel_call, None, c.Recorded, [409]),
    _post(f"{_ONE}/messages", "agent", c.add_message, c.NewMessage, c.Recorded),
    _post(f"{_ONE}/content", "agent", c.add_content, c.NewContent, c.ForTheModel),
    _post(f"{_ONE}/answer", "agent", c.check_answer, c.NewAnswer, c.Reply),
    _get(f"{_ONE}/approvals/{{approval}}", "agent", c.get_approval, None, c.ApprovalStatus),
    _get(_ONE, "agent", e.get_conversation, None, e.ConversationStatus),
    _post(f"{_ONE}/history", "agent", e.add_history, e.NewHistory, c.Recorded),
    _post("/v1/litellm/request", "agent", g.read_litellm, g.LitellmRequest, g.LitellmVerdict),
    _post("/v1/litellm/reply", "agent", g.check_litellm, g.LitellmReply, g.LitellmVerdict, [404]),
    _get("/v1/approvals", "approver", a.list_approvals, None, a.Approvals),
    _get("/v1/approvals/{id}", "approver", a.show_approval, None, a.Ask),
    _post("/v1/approvals/{id}", "approver", a.answer_approval, a.NewApproval, a.Answered, [409]),
    _get("/v1/denials", "approver", a.list_denials, None, a.Denials),
]
