"""The routes that need a key. Routing, validation and the OpenAPI description come from here."""

from evaluator.service import approvals, conversations
from evaluator.service.litellm import routes as litellm
from evaluator.service.operation import Operation

_ONE = "/v1/conversations/{id}"

OPERATIONS = [
    Operation("POST", _ONE + "/calls", "agent", conversations.check_call),
    Operation("POST", _ONE + "/calls/{call}/output", "agent", conversations.add_output, [409]),
    Operation("POST", _ONE + "/calls/{call}/cancel", "agent", conversations.cancel_call, [409]),
    Operation("POST", _ONE + "/messages", "agent", conversations.add_message),
    Operation("POST", _ONE + "/content", "agent", conversations.add_content),
    Operation("POST", _ONE + "/answer", "agent", conversations.check_answer),
    Operation("GET", _ONE + "/approvals/{approval}", "agent", conversations.get_approval),
    Operation("GET", _ONE, "agent", conversations.get_conversation),
    Operation("POST", _ONE + "/history", "agent", conversations.add_history),
    Operation("POST", "/v1/litellm/request", "agent", litellm.read_litellm),
    Operation("POST", "/v1/litellm/reply", "agent", litellm.check_litellm, [404]),
    Operation("GET", "/v1/approvals", "approver", approvals.list_approvals),
    Operation("GET", "/v1/approvals/{id}", "approver", approvals.show_approval),
    Operation("POST", "/v1/approvals/{id}", "approver", approvals.answer_approval, [409]),
    Operation("GET", "/v1/denials", "approver", approvals.list_denials),
]
