"""`learn` on the chat logs of 100,000 conversations, against 10,000, and `learn --update`."""

import json
import tempfile
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.timing import POLICYEVAL, Row, process_cost
from evaluator.drafting.words import word_set

SMALL, LARGE = 10_000, 100_000
UPDATED, TOOLS = (60, 600), 117
_WORDS = word_set("parcel late broken invoice colour size missing twice address gift please today")


def conversation(number: int, random: Random, mailer: str = "send_email") -> dict[str, Any]:
    """A shop's support desk. Every customer, order and prompt is another."""

    def prose(words: int) -> str:
        return " ".join(random.choices(sorted(_WORDS), k=words))

    order, email, price = f"A{number}", f"c{number}@m{number % 997}.example", random.randint(5, 300)
    record = {"order_id": order, "email": email, "total": price, "note": prose(30)}
    calls: list[tuple[str, dict[str, Any], str]] = [
        ("get_order", {"order_id": order}, json.dumps(record))
    ]
    if wants_refund := random.random() < 0.4:
        calls.append(("refund_order", {"order_id": order, "amount": price}, "Refunded"))
    calls.append((mailer, {"to": email, "subject": prose(3), "body": prose(40)}, "Sent"))
    prompt = f"{'Refund' if wants_refund else 'Check'} order {order} and mail them: {prose(12)}"
    messages: list[dict[str, Any]] = [{"role": "user", "content": prompt}]
    for id, (tool, args, output) in enumerate(calls):
        function = {"name": tool, "arguments": json.dumps(args)}
        call = {"id": str(id), "type": "function", "function": function}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": str(id), "content": output})
    return {"messages": messages}


def update_ratio(folder: str) -> float:
    """The policy stops each new chat, since the address now stands in another field."""

    def logs(size: int, field: str) -> Path:
        random, path = Random(1), Path(folder, f"{field}-{size}.jsonl")
        chats = (conversation(n, random, f"send_email_{n // 2 % (TOOLS - 2)}") for n in range(size))
        lines = (json.dumps(chat).replace('\\"email\\"', f'\\"{field}\\"') for chat in chats)
        path.write_text("\n".join(lines))
        return path

    process_cost([POLICYEVAL, "learn", "--from", logs(2 * TOOLS, "email"), f"{folder}/agent"])
    update = [POLICYEVAL, "learn", "--update", f"{folder}/agent", "--from"]
    small, large = (process_cost([*update, logs(size, "buyer")]) for size in UPDATED)
    return large.wall_seconds / small.wall_seconds


def measure() -> list[Row]:
    costs = []
    with tempfile.TemporaryDirectory() as folder:
        for size in (SMALL, LARGE):
            random, logs = Random(0), Path(folder, f"{size}.jsonl")
            with logs.open("w") as file:
                file.writelines(json.dumps(conversation(n, random)) + "\n" for n in range(size))
            costs.append(process_cost([POLICYEVAL, "learn", "--from", logs, f"{folder}/{size}"]))
        update = update_ratio(folder)
    small, large = costs
    work = "learn on 100,000 conversations"
    return [
        (f"{work}: time, times a tenth of them", large.wall_seconds / small.wall_seconds, "<= 12"),
        (f"{work}: megabytes", large.peak_megabytes, "<= 1000"),
        (f"{work}: seconds", large.wall_seconds, ""),
        ("learn --update on 600 chats with 117 tools: time, times 60", update, "<= 15"),
    ]
