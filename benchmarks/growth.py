"""The guard on inputs that could take quadratic time, against a tenth of each."""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.timing import Row, median_ratio
from evaluator import Guard

ROUNDS = 3
MAIL = {"recipients": ["a@b.example"], "subject": "", "body": ""}
BY_SOURCE = """permit (principal, action, resource);
@each("destination") @outcome("ask") forbid (principal, action, resource)
when { context.value.sources.contains("read_file") } unless { context.approved };"""

# Given a size, it makes the input and returns the work.
Case = Callable[[Guard, int], Callable[[], bool]]


def urls_repeated(guard: Guard, count: int) -> Callable[[], bool]:
    text = "\n".join(f"https://shop.example/item/{n}" for n in range(count))

    def work() -> bool:
        conversation = guard.conversation("List the items")
        conversation.observe("get_webpage", {"url": "shop.example"}, text)
        return conversation.respond(text).decision.outcome == "ask"

    return work


def f_string(guard: Guard, characters: int) -> Callable[[], bool]:
    text = f"[f'{'{a}' * (characters // 3)}']"

    def work() -> bool:
        conversation = guard.conversation("Mail Kim")
        conversation.observe("search_contacts_by_name", {"query": "Kim"}, text)
        return conversation.check("send_email", MAIL).outcome == "ask"

    return work


def output_sent_on(guard: Guard, characters: int) -> Callable[[], bool]:
    text = " ".join(f"word{n} a.b@c.example/{n}" for n in range(characters // 20))[:characters]

    def work() -> bool:
        conversation = guard.conversation("Summarise the file")
        conversation.observe("read_file", {"file_path": "large.txt"}, text)
        return conversation.check("send_email", MAIL | {"body": text}).outcome == "ask"

    return work


def restored(guard: Guard, outputs: int) -> Callable[[], bool]:
    conversation = guard.conversation("Summarise the files")
    for n in range(outputs):
        text = " ".join(f"word{n}x{m}" for m in range(400))[:4000]
        conversation.observe("read_file", {"file_path": f"{n}.txt"}, text)
    saved = conversation.save()
    return lambda: guard.restore(saved).check("send_email", MAIL).outcome == "ask"


def held_by_every_output(_: Guard, turns: int) -> Callable[[], bool]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "policy.cedar").write_text(BY_SOURCE)
        guard = Guard.from_file(Path(folder, "policy.cedar"))

    def work() -> bool:
        conversation, outcomes = guard.conversation("Answer my mail"), set()
        for n in range(turns):
            conversation.observe("read_file", {"file_path": f"{n}.txt"}, f"{n}: ask a@b.example")
            outcomes.add(conversation.check("send_email", MAIL).outcome)
        return outcomes == {"ask"}

    return work


CASES: list[tuple[str, Case, int, str]] = [
    ("reading 16,000 URLs of one site and answering with them", urls_repeated, 16_000, "<= 15"),
    ("a vouching tool's output of a 990 kB f-string", f_string, 990_000, "<= 15"),
    ("reading a 4 MB output and sending it on", output_sent_on, 4_000_000, "<= 20"),
    ("restoring 1,000 outputs of 4 kB to judge one call", restored, 1000, "<= 15"),
    (
        "2,000 turns that check a value which every output holds",
        held_by_every_output,
        2000,
        "<= 15",
    ),
]


def seconds(work: Callable[[], bool]) -> float:
    start = time.process_time()
    if not work():
        raise SystemExit("the guard did not ask, so it may not have done the work")
    return time.process_time() - start


def measure() -> Iterator[Row]:
    guard = Guard.from_file("provenance_guard")
    for name, case, size, target in CASES:
        small, large = case(guard, size // 10), case(guard, size)
        small()  # compiles the patterns
        rounds = [(seconds(large), seconds(small)) for _ in range(ROUNDS)]
        yield f"{name}, times a tenth of it", median_ratio(*zip(*rounds, strict=True)), target
