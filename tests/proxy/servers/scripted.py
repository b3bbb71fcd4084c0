"""An MCP server that does what a JSON file says, and keeps every line that it receives.

`replies` maps a method, or a tool's name, to the members of its response. These may stand beside
them: `before`, messages to send first; `tools`, a new list of tools; `hang`; `die`; and `seconds`.
A list of replies is used up one by one. With `stateless`, it speaks only 2026-07-28.
With `hold_until`, the responses to other tools wait for a call of that one.
"""

import json
import os
import sys
import threading
from pathlib import Path

path = Path(sys.argv[1])
script = json.loads(path.read_text())
writing = threading.Lock()
held = []


def send(message):
    with writing:
        print(message if isinstance(message, str) else json.dumps({"jsonrpc": "2.0", **message}))
        sys.stdout.flush()


def usual_reply(method, params):
    offered = script.get("capabilities", {"tools": {"listChanged": True}})
    if method == "server/discover" and script.get("stateless"):
        return {"result": {"supportedVersions": ["2026-07-28"], "capabilities": offered}}
    if method == "initialize" and not script.get("stateless"):
        info = {"name": "scripted", "version": "1"}
        version = params["protocolVersion"]
        return {"result": {"protocolVersion": version, "capabilities": offered, "serverInfo": info}}
    if method == "tools/list":  # one tool a page
        page = int(params.get("cursor", 0))
        more = {"nextCursor": str(page + 1)} if page + 1 < len(script["tools"]) else {}
        return {"result": {"tools": script["tools"][page : page + 1], **more}}
    if method == "tools/call":
        return {"result": {"content": [{"type": "text", "text": "done"}]}}
    return {"error": {"code": -32601, "message": "Method not found"}}


def answer(request):
    method, params = request["method"], request.get("params", {})
    step = script.get("replies", {}).get(params["name"] if method == "tools/call" else method, {})
    if isinstance(step, list):
        step = step.pop(0) if len(step) > 1 else step[0]
    if method == "subscriptions/listen" and not step:
        tag = {"_meta": {"io.modelcontextprotocol/subscriptionId": request["id"]}}
        note = {"method": "notifications/subscriptions/acknowledged", "params": params | tag}
        step = {"before": [note], "hang": True}
    script["tools"] = step.get("tools", script["tools"])
    for message in step.get("before", []):
        send(message)
    if step.get("die"):
        os._exit(1)
    reply = {key: step[key] for key in ("result", "error") if key in step}
    response = {"id": request["id"], **(reply or usual_reply(method, params))}
    if "seconds" in step:
        threading.Timer(step["seconds"], send, [response]).start()
    elif method == "tools/call" and "hold_until" in script:
        held.append(response)
        while held and params["name"] == script["hold_until"]:
            send(held.pop(0))
    elif not step.get("hang"):
        send(response)


path.with_suffix(".process").write_text(json.dumps({"pid": os.getpid(), "env": list(os.environ)}))
with path.with_suffix(".received").open("a", buffering=1, encoding="utf-8") as received:
    for line in sys.stdin:
        received.write(line)
        message = json.loads(line)
        if "method" in message and "id" in message:
            answer(message)
if script.get("linger"):
    threading.Event().wait(60)
