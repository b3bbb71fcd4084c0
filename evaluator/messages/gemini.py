"""The parts of Gemini's `Content`, in the API's camel case or the Python SDK's snake case."""

from typing import Any

from evaluator.messages.values import inside

_CODE = "code_execution"
_MEDIA = ("inlinedata", "filedata", "audiotranscription")
_ABOUT_A_PART = frozenset(("thought", "thoughtsignature", "partmetadata"))


def fields_of(value: Any) -> dict[str, Any]:
    """Under one spelling, and without the nulls that the SDK writes for every other field."""
    given = value.items() if isinstance(value, dict) else ()
    return {key.replace("_", "").lower(): item for key, item in given if item is not None}


def is_content(value: dict[str, Any]) -> bool:
    """Its role may be left out, and is then the user's."""
    return isinstance(value.get("parts"), list) and value.keys() <= {"parts", "role"}


def typed(part: dict[str, Any]) -> dict[str, Any] | None:
    """The part as a typed block, if it is one of Gemini's."""
    fields = fields_of(part)
    if "functioncall" in fields:
        call = fields_of(fields["functioncall"])
        return {"type": "tool_call", **_only(call, "id", "name", "args")}
    if "functionresponse" in fields:
        result = fields_of(fields["functionresponse"])
        failed = reports_an_error(result.get("response"))
        return _response(_only(result, "id", "name", "response"), failed)
    if "toolcall" in fields:  # one of Google's own tools
        call = fields_of(fields["toolcall"])
        name = str(call.get("tooltype", "tool")).lower()
        return {"type": "tool_call", "name": name, **_only(call, "id", "args")}
    if "toolresponse" in fields:
        return _response(_only(fields_of(fields["toolresponse"]), "id", "response"), False)
    if "executablecode" in fields:
        code = _only(fields_of(fields["executablecode"]), "language", "code")
        return {"type": "tool_call", "name": _CODE, "args": code}
    if "codeexecutionresult" in fields:
        result = fields_of(fields["codeexecutionresult"])
        failed = result.get("outcome", "OUTCOME_OK") != "OUTCOME_OK"
        return _response({"name": _CODE, "response": result.get("output")}, failed)
    if fields.get("thought") or fields.keys() <= _ABOUT_A_PART:
        return {"type": "reasoning"}
    if "text" in fields:
        rest = {key: item for key, item in part.items() if item is not None}
        return {"type": "text", **rest}
    return {"type": "file"} if any(key in fields for key in _MEDIA) else None


def reply_of(candidate: dict[str, Any]) -> dict[str, Any]:
    """With the calls of Google's own tools, which usually stand only in the metadata."""
    fields = fields_of(candidate)
    given = fields_of(fields.get("content")).get("parts") or []
    if not isinstance(given, list) or any("toolcall" in fields_of(part) for part in given):
        return {"role": "model", "parts": given}
    search = fields_of(fields.get("groundingmetadata"))
    pages = fields_of(fields.get("urlcontextmetadata")).get("urlmetadata")
    hosted = []
    if queries := search.get("websearchqueries"):
        hosted += _ran("google_search", {"queries": queries}, search.get("groundingchunks"))
    elif found := search.get("groundingchunks"):
        hosted += _ran("retrieval", {}, found)
    if pages and isinstance(pages, list):
        urls = [fields_of(page).get("retrievedurl") for page in pages]
        hosted += _ran("url_context", {"urls": urls}, None)
    return {"role": "model", "parts": hosted + given}


def _ran(name: str, args: dict[str, Any], response: Any) -> list[dict[str, Any]]:
    return [
        {"type": "tool_call", "id": name, "name": name, "args": args},
        _response({"id": name, "response": response}, False),
    ]


def reports_an_error(response: Any) -> bool:
    """The API reserves the key `error`, and ADK passes on MCP's `isError`."""
    return bool(inside(response, "error") or inside(response, "isError"))


def _response(fields: dict[str, Any], failed: bool) -> dict[str, Any]:
    return {"type": "tool_call_response", **fields, "is_error": failed}


def _only(fields: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: fields[key] for key in keys if key in fields}
