"""What a result in the SDK's history tells of its call. The SDK marks none as an error."""

import hmac
import json
import os

from agents.tool import DEFAULT_APPROVAL_REJECTION_MESSAGE

from evaluator.messages.shown import ModelCall, Returned

_SECRET = os.urandom(32)
_FAILURES = (
    "Denied by policy",
    DEFAULT_APPROVAL_REJECTION_MESSAGE,
    "An error occurred while ",
    "Tool '",  # timed out, or was not found
)


def seal(call: ModelCall) -> str:
    """Ends a denial, so that this process can tell it from a tool's output of the same words."""
    text = json.dumps([call.id, call.tool, call.args], sort_keys=True)
    return f" [{hmac.new(_SECRET, text.encode(), 'sha256').hexdigest()[:12]}]"


def may_have_failed(output: str) -> bool:
    """A tool can write these words too, so they only ever make a call count both ways."""
    return output.startswith(_FAILURES)


def returned(id: str, output: str, call: ModelCall | None) -> Returned:
    if call and may_have_failed(output) and output.endswith(seal(call)):
        return Returned(id, "", failed=True, is_refused=True)
    said = "" if output == DEFAULT_APPROVAL_REJECTION_MESSAGE else output
    return Returned(id, said, may_have_failed(output))
