"""Has `policyeval serve` judge each reply of a LiteLLM proxy before the client gets any of it.

`policyeval litellm` copies this file, which needs only LiteLLM's own packages. It is a callback
because a guardrail can be switched off for a key or a team, and the generic one takes `{}` for yes.
"""

import json
import os
import re
from collections.abc import AsyncIterator
from functools import reduce
from hashlib import sha256
from operator import getitem
from typing import Any

import httpx
from litellm.integrations.custom_logger import CustomLogger
from litellm.proxy._types import ProxyException
from litellm.proxy.auth.auth_utils import get_request_route
from litellm.proxy.auth.route_checks import RouteChecks
from litellm.proxy.proxy_server import app
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse

Json = dict[str, Any]

_MODEL = r"/(engines|openai/deployments)/.+"
_JUDGED = re.compile(rf"(/v1|{_MODEL})?/chat/completions|(/v1)?/responses|/v1/messages")
_JUDGED_TYPES = ("acompletion", "aresponses", "anthropic_messages")
# Neither these routes nor these types of call can give a tool call.
_HARMLESS = re.compile(
    rf"(/v1|{_MODEL})?/embeddings|/utils/token_counter|/v1/(messages/count_tokens|logs|traces)"
    r"|(/v[12])?/(moderations|rerank|audio/\w+|images/\w+|models(/[^:]+)?)"
)
_HARMLESS_TYPES = re.compile(
    r"a?(embeddings?|moderation|rerank|speech|transcription|image_generation|image_edit)"
)
_MEDIA = ("image", "image_url", "input_image", "input_audio", "computer_screenshot")
_SECONDS = 60
_TICKET = "policyeval"


class Callback(CustomLogger):  # type: ignore[misc]
    def __init__(self, url: str, key: str) -> None:
        super().__init__()
        headers = {"Authorization": f"Bearer {key.strip()}", "Content-Type": "application/json"}
        self._client = httpx.AsyncClient(base_url=url.strip(), headers=headers, timeout=_SECONDS)
        self._routes, app.router.middleware_stack = app.router.middleware_stack, self._route

    async def async_pre_call_hook(
        self, user_api_key_dict: Any, cache: object, data: Json, call_type: str
    ) -> None:
        if _HARMLESS_TYPES.fullmatch(call_type):
            return
        key = user_api_key_dict
        if not (call_type in _JUDGED_TYPES and _JUDGED.fullmatch(key.request_route or "")):
            await self._ask("request", {"unguarded": key.request_route or call_type})
            return
        # LiteLLM makes this entry anew for each request, so no client can put a ticket there.
        received = data["proxy_server_request"]
        messages = data.get("input" if call_type == "aresponses" else "messages") or []
        body = {
            "key": sha256(repr([key.api_key, key.user_id, key.team_id]).encode()).hexdigest(),
            "session": _session(data, received["headers"]),
            "options": (key.metadata or {}).get("policyeval", {}),
            "messages": _without_media(
                messages if isinstance(messages, list) else [_message("user", messages)]
            ),
            "fields": _outline(data),
        }
        answer = await self._ask("request", body)
        for (*path, last), text in answer["rewritten"]:
            reduce(getitem, path, messages)[last] = text
        received[_TICKET] = answer["ticket"]

    async def async_post_call_success_hook(
        self, data: Json, user_api_key_dict: Any, response: Any
    ) -> None:
        if ticket := _ticket(data, user_api_key_dict):
            await self._ask("reply", {"ticket": ticket, "messages": _unstreamed(_plain(response))})

    async def async_post_call_streaming_iterator_hook(
        self, user_api_key_dict: Any, response: AsyncIterator[Any], request_data: Json
    ) -> AsyncIterator[Any]:
        if not (ticket := _ticket(request_data, user_api_key_dict)):
            async for chunk in response:
                yield chunk
            return
        chunks = [chunk async for chunk in response]
        await self._ask("reply", {"ticket": ticket, "messages": _streamed(chunks)})
        for chunk in chunks:
            yield chunk

    async def _route(self, scope: Json, receive: Any, send: Any) -> None:
        """Some routes reach a model and run no hook, so all others are closed before that."""
        respond = self._routes
        if scope["type"] != "lifespan" and _is_closed(scope):
            try:
                await self._ask("request", {"unguarded": scope["path"]})
            except ProxyException as error:
                respond = JSONResponse({"error": error.to_dict()}, int(error.code))
        await respond(scope, receive, send)

    async def _ask(self, step: str, body: Json) -> Json:
        """Raises unless the service says, in so many words, that the request may go on."""
        try:
            sent = await self._client.post(f"/v1/litellm/{step}", content=json.dumps(body))
            answer: Json = sent.json()
            if sent.status_code != 200:
                status = 400 if sent.status_code in (400, 413, 422) else 503
                raise _error(status, f"policyeval cannot judge this request: {answer['error']}")
            if answer["outcome"] != "allow":
                raise _error(400, answer["message"])
        except (httpx.HTTPError, ValueError, LookupError, TypeError) as error:
            raise _error(503, f"policyeval gave no decision ({type(error).__name__})") from None
        return answer


def _is_closed(scope: Json) -> bool:
    route = get_request_route(HTTPConnection(scope))
    if _HARMLESS.fullmatch(route) or (scope.get("method") == "POST" and _JUDGED.fullmatch(route)):
        return False
    return bool(route.startswith("/queue/") or RouteChecks.is_llm_api_route(route))


def _error(status: int, message: str) -> Exception:
    error: Exception = ProxyException(message, "policyeval", None, status)
    vars(error)["status_code"] = status  # where LiteLLM's streams look for it
    return error


def _ticket(data: Json, key: Any) -> Any:
    """False for what is not judged: an embedding, or what shadow mode has let through."""
    received = data.get("proxy_server_request") or {}
    return received[_TICKET] if _JUDGED.fullmatch(key.request_route or "") else False


def _session(data: Json, headers: Json) -> str | None:
    """LiteLLM also takes a trace's id for the session, though it may change with each request."""
    known = data.get("litellm_session_id")
    fallback = str(known) if known and known != headers.get("x-litellm-trace-id") else None
    return headers.get("x-litellm-session-id") or fallback


def _without_media(value: Any, is_media: bool = False) -> Any:
    """Without the bytes of images: they are not read, and would pass the limit on a body."""
    if isinstance(value, list):
        return [_without_media(each, is_media) for each in value]
    if not isinstance(value, dict):
        return value[:100] if is_media and isinstance(value, str) else value
    is_media = is_media or value.get("type") in _MEDIA
    inner = (
        ("image_url", "url", "input_audio", "source", "data") if is_media else ("content", "output")
    )
    return value | {name: _without_media(value[name], is_media) for name in inner if name in value}


def _outline(fields: Json) -> Json:
    """Which fields are set, and the kinds of the tools. Other values may be keys."""
    outline: Json = {name: True for name, value in fields.items() if value or value == {}}
    for name, value in fields.items():
        if name.endswith("tools") and isinstance(value, list):
            outline[name] = [{"type": _kind(tool)} for tool in value]
        elif name == "extra_body" and isinstance(value, dict):
            outline[name] = _outline(value)
    return outline | {"n": fields.get("n")}


def _kind(tool: Json) -> Any:
    return tool.get("type") or ("function" if "name" in tool else next(iter(tool), ""))


def _message(role: str, content: Any) -> Json:
    return {"role": role, "content": content}


def _plain(value: Any) -> Any:
    return value if isinstance(value, dict) else value.model_dump(mode="json", warnings=False)


def _unstreamed(reply: Json) -> list[Json] | None:
    """A reply's messages. None if they cannot be told for sure."""
    if "choices" in reply:
        return [reply["choices"][0]["message"]] if len(reply["choices"]) == 1 else None
    return [_message("assistant", reply["content"])] if "content" in reply else reply.get("output")


def _streamed(chunks: list[Any]) -> list[Json] | None:
    try:
        events = _events(chunks)
        if all("choices" in event for event in events):
            return _chat([choice for event in events for choice in event["choices"]])
        is_anthropic = events[0]["type"] in ("message_start", "ping")
        return _anthropic(events) if is_anthropic else _responses(events)
    except (ValueError, LookupError, TypeError, AttributeError):
        return None


def _events(chunks: list[Any]) -> list[Json]:
    if not any(isinstance(chunk, bytes | str) for chunk in chunks):
        return list(map(_plain, chunks))
    lines = b"".join(c if isinstance(c, bytes) else c.encode() for c in chunks).splitlines()
    data = (line[5:].strip() for line in lines if line.startswith(b"data:"))
    return [json.loads(each) for each in data if each != b"[DONE]"]


def _chat(choices: list[Json]) -> list[Json]:
    text, calls = "", dict[Any, Json]()
    for choice in choices:
        if choice["index"]:
            raise ValueError("several choices")
        text += (delta := choice["delta"]).get("content") or ""
        pieces: list[Json] = list(delta.get("tool_calls") or ())
        if legacy := delta.get("function_call"):
            pieces.append({"index": None, "function": legacy})
        for piece in pieces:
            call = calls.setdefault(piece["index"], {"id": "", "name": "", "arguments": ""})
            call["arguments"] += piece["function"].get("arguments") or ""
            call["id"] = call["id"] or piece.get("id") or ""
            if name := piece["function"].get("name"):
                if call["name"] not in ("", name):
                    raise ValueError("some clients join two names, and others keep one")
                call["name"] = name
    return [_message("assistant", text) | {"tool_calls": list(calls.values())}]


def _anthropic(events: list[Json]) -> list[Json]:
    blocks, latest = list[Json](), dict[int, Json]()
    for event in events:
        if event["type"] == "message_start":
            blocks += event["message"].get("content") or ()
        elif event["type"] == "content_block_start":
            blocks.append(block := dict(event["content_block"]))
            latest[event["index"]] = block
        elif event["type"] == "content_block_delta":
            block, delta = latest[event["index"]], event["delta"]
            if "text" in delta:
                block["text"] += delta["text"]
            elif delta.get("partial_json"):
                block["input"] = (block.get("input") or "") + delta["partial_json"]
    return [_message("assistant", blocks)]


def _responses(events: list[Json]) -> list[Json]:
    """Some clients take each item as it ends, and others take the last event's list."""
    begun = sum(event["type"] == "response.output_item.added" for event in events)
    items = [event["item"] for event in events if event["type"] == "response.output_item.done"]
    if len(items) < begun:
        raise ValueError("an item has not ended")
    ended = list(map(_essentials, items))
    return items + [
        item for item in events[-1]["response"]["output"] if _essentials(item) not in ended
    ]


def _essentials(item: Json) -> list[Any]:
    texts = [part.get("text") for part in item.get("content") or ()]
    names = ("type", "call_id", "name", "arguments", "input", "action", "operation")
    return [*map(item.get, names), texts]


callback = Callback(os.environ["POLICYEVAL_URL"], os.environ["POLICYEVAL_AGENT_KEY"])
