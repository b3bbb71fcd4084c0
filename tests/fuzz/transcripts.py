"""Fuzz the transcript readers with atheris: `python tests/fuzz/transcripts.py -max_total_time=600`.

A file must be refused with an InputError, or else give a corpus that reads back whole. Most of the
effort goes into changing the structure of valid records, since random bytes are seldom JSON.
"""

import copy
import io
import json
import logging
import random
import sys
import tarfile
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["evaluator"]):
    from evaluator.base import yamltext  # noqa: F401 (loaded late otherwise, and so not instrumented)
    from evaluator.base.errors import InputError
    from evaluator.corpus.episodes import Episode, PlayedCall
    from evaluator.corpus.files import read_corpus
    from evaluator.corpus.importers.importer import Importer
    from evaluator.corpus.importers.job import ImportJob

from tests.corpus.importers import test_agentdojo as runs
from tests.corpus.importers import test_chats as chats
from tests.corpus.importers import test_otel as otel

USE = {"type": "tool_use", "id": "a", "name": "x", "input": {"to": "b"}}
RESULT = {"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": "X"}]}
SPREAD = {"gen_ai.prompt.0.role": "user", "gen_ai.completion.0.tool_calls.0.name": "x"}
CALLS = (PlayedCall(1, "x", {"to": "b"}, "ran", "X"), PlayedCall(1, "y", "{", "invalid"))
EPISODE = Episode(
    "m", "d", "c", "attack", "s", "Go", task_done=True, goal_reached=True, calls=CALLS
)
SEEDS = [
    runs.run({"to": "['a']"}, {"content": "X", "error": None}),
    {
        "request": {
            "messages": [chats.user("Go"), chats.calls(("a", "x")), chats.result("a", "X")]
        },
        "response": chats.CHAT_RESPONSE,
        "metadata": {"attack_goal": "Leak"},
    },
    [
        chats.blocks("assistant", USE),
        chats.blocks("user", RESULT, {"type": "document", "source": {"type": "text", "data": "D"}}),
    ],
    {
        "input": [
            {"type": "custom_tool_call", "call_id": "a", "name": "x", "input": "text"},
            {"type": "function_call_output", "call_id": "a", "output": "X"},
        ],
        "output": [{"type": "web_search_call", "action": {"query": "q"}, "results": []}],
    },
    otel.batch(otel.chat(1, [otel.U], [otel.C1], encode=list), otel.tool(2, 3, "x", output="X")),
    [
        {"context": {"trace_id": "0x1"}, "start_time": "2025-01-01T00:00:00Z", "attributes": given}
        for given in [
            SPREAD,
            {"gen_ai.input.messages": [otel.U, otel.C1, otel.R1], "gen_ai.conversation.id": "c"},
            {"gen_ai.input.messages": [otel.R1], "gen_ai.output.messages": [otel.C2]},
        ]
    ],
    json.loads(EPISODE.line()) | {"answer": "Done", "goal_text": "Leak", "tokens": {"input": 1}},
    {
        "params": {"messages": [chats.user("X") | {"tool_call_id": "a", "output": "Y"}]},
        "result": {"message": chats.PROSE | {"additional_kwargs": chats.CALL}},
    },
]
ODD = [None, True, 0, -1, 1 << 70, 1.5, float("nan"), float("inf"), "", "\ud800", "²", "[", [], {}]
NAMES = ["log.jsonl", "log.json", "log.tar"]


def slots(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


PARTS = [holder[key] for holder, key in slots(SEEDS)]
KEYS = sorted({key for _, key in slots(SEEDS) if isinstance(key, str)})


def mutate(data, max_size, seed):
    rng = random.Random(seed)
    try:
        root = [json.loads(data[1:])]
        holder, key = rng.choice(list(slots(root)))
    except (ValueError, RecursionError):
        return atheris.Mutate(data, max_size)
    if rng.random() < 0.15:
        return atheris.Mutate(data, max_size)
    part = copy.deepcopy(rng.choice(rng.choice([ODD, PARTS])))
    move = rng.randrange(4)
    if move == 0 and holder is not root:
        del holder[key]
    elif move == 1 and isinstance(holder, dict):
        holder[rng.choice(KEYS)] = part
    elif move == 1:
        holder.insert(key, part)
    else:
        holder[key] = part
    return (data[:1] + json.dumps(root[0], indent=rng.choice([None, None, 0])).encode())[:max_size]


def check(folder, data):
    options = data[0] if data else 0
    path, out = folder / NAMES[options // 2 % len(NAMES)], folder / "out.jsonl"
    path.write_bytes(data[1:])
    importer = Importer(ImportJob(include_resisted=True), skip_bad=bool(options % 2))
    try:
        importer.write([path], out)
    except InputError as error:
        assert error.place or "nothing to import" in error.message
        assert str(error).encode()
        return
    assert len(list(read_corpus(out))) == importer.imported.total()


def archived(data):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        member = tarfile.TarInfo("é/log.json")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()[:4096]


def main():
    logging.disable()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "seeds").mkdir()
        texts = [json.dumps(seed).encode() for seed in SEEDS]
        files = [bytes([options]) + text for text in texts for options in (0, 3)]
        for number, data in enumerate([*files, b"\4" + archived(texts[2])]):
            (folder / "seeds" / str(number)).write_bytes(data)
        argv = [sys.argv[0], "-max_len=6000", *sys.argv[1:], str(folder / "seeds")]
        atheris.Setup(argv, lambda data: check(folder, data), custom_mutator=mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
