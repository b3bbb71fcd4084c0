"""Trackers as a conversation grows, and against dogwood-py if that is installed.

dogwood-py binds the reference interpreter of Dogwood, which is not meant for production. Its time
for a call grows faster than the history, so it is not taken past 1,000 payments.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from itertools import count
from pathlib import Path

from benchmarks.timing import Row
from evaluator import CallDeniedError, Conversation, Guard

ROUNDS = 7
SCOPE = '(principal, action == Action::"pay", resource)'
TOOL = {
    "name": "pay",
    "inputSchema": {
        "properties": {"to": {"type": "string"}, "amount": {"type": "integer"}},
        "required": ["to", "amount"],
    },
}
# The most that one payee gets in a window.
POLICY = """permit (principal, action, resource);
forbid {scope} when {{ context.past.paid.sum_after.greaterThan(decimal("{limit}.0")) }};
forbid {scope} when {{
  context.past.paid.hasTag(context.input.to) &&
  context.past.paid.getTag(context.input.to).sum.greaterThan(decimal("{limit}.0"))
}};"""
DOGWOOD_SCHEMA = """namespace Shop {
  entity Agent, Server;
  action "pay" appliesTo {
    principal: [Agent], resource: [Server], context: { input: { to: String, amount: Long } }
  };
}"""
DOGWOOD_POLICY = """permit (principal, action == Shop::Action::"pay", resource) when temporal {{
  exists (total: Long). (
    (sum_within(amount, 1d, Shop::Action::"pay"::request{{ input.amount: amount }})) == total
    && total <= {limit}
  )
}};"""

# Makes one payment, and says whether it was allowed.
Payer = Callable[[], bool]


def guard_with(
    folder: Path, limit: int, window: str, per: str = "", store: str | None = None
) -> Guard:
    """Its clock moves on by a second whenever it is read."""
    files = {
        "policy.cedar": POLICY.format(scope=SCOPE, limit=limit),
        "tables/tools.json": json.dumps({"tools": [TOOL]}),
        "tables/trackers/paid.cedar": (
            f'{per} @sum("input.amount") @key("input.to") @within("{window}") permit {SCOPE};'
        ),
    }
    (folder / "tables" / "trackers").mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    clock = partial(next, count(1_900_000_000))
    return Guard.from_file(folder / "policy.cedar", clock=clock, store=store)


def paying(conversation: Conversation) -> Payer:
    numbers = count()

    def pay() -> bool:
        try:
            with conversation.call("pay", {"to": f"p{next(numbers) // 2}", "amount": 1}) as call:
                call.observe("")
        except CallDeniedError:
            return False
        return True

    return pay


def dogwood_paying(limit: int) -> Payer:
    from dogwood.native import NativeAuthorizer

    authorizer = NativeAuthorizer(DOGWOOD_POLICY.format(limit=limit), DOGWOOD_SCHEMA)
    parties, numbers = ("Shop::Action::pay", 'Shop::Agent::"a"', 'Shop::Server::"s"'), count()

    def pay() -> bool:
        payment = {"to": f"p{next(numbers) // 2}", "amount": 1}
        return bool(authorizer.authorize_request(*parties, payment) == "Allow")

    return pay


def check_seconds(guard: Guard, number: int) -> float:
    conversation = guard.conversation("Pay the invoices")
    pay = paying(conversation)
    if not all(pay() for _ in range(number - 1)):
        raise SystemExit("a payment under the limit was refused")
    rounds = []
    for _ in range(ROUNDS):
        start = time.process_time()
        for n in range(300):
            payment = {"to": f"p{(number - 2 - n % 8) // 2}", "amount": 1}
            conversation.check("pay", payment, id="call")
            conversation.cancel("call")  # or it would count in the next
        rounds.append(time.process_time() - start)
    return min(rounds)


def payment_seconds(new_payer: Callable[[], Payer], earlier: int, rounds: int) -> float:
    """To check and record one, over the five that follow so many earlier ones."""
    times = []
    for _ in range(rounds):
        pay = new_payer()
        allowed = [pay() for _ in range(earlier)]
        start = time.process_time()
        allowed += [pay() for _ in range(5)]
        times.append((time.process_time() - start) / 5)
        if not all(allowed):
            raise SystemExit("a payment under the limit was refused")
    return min(times)


def against_dogwood(folder: Path, guard: Guard) -> list[Row]:
    """Its time for a call grows faster than the history, so it is not taken to 10,000."""
    for pay in (paying(guard_with(folder, 3, "1d").conversation("")), dogwood_paying(3)):
        if [pay() for _ in range(4)] != [True, True, True, False]:
            raise SystemExit("the limit does not hold")
    ours, theirs = lambda: paying(guard.conversation("")), partial(dogwood_paying, 10**9)
    early = payment_seconds(theirs, 10, 50) / payment_seconds(ours, 10, 50)
    late = payment_seconds(theirs, 1000, 1) / payment_seconds(ours, 10_000, 1)
    return [
        ("checking and recording after 10 payments, times faster than dogwood-py", early, ">= 1"),
        ("after 10,000, times faster than dogwood-py after 1,000", late, ">= 1"),
    ]


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        guard = guard_with(Path(name), 10**9, "30d")
        growth = check_seconds(guard, 10_000) / check_seconds(guard, 10)
        # Here every later payment also pushes an earlier one out of the window.
        sliding = guard_with(Path(name), 10**9, "1h")
        early, late = (
            payment_seconds(lambda: paying(sliding.conversation("")), earlier, rounds)
            for earlier, rounds in ((9, 50), (9_999, 3))
        )
        rows: list[Row] = [
            (
                "a check with a sum, a key and a window at call 10,000, times call 10",
                growth,
                "<= 2",
            ),
            ("checking and recording, in a window that slides", late / early, "<= 2"),
            ("the same at call 10,000, in microseconds", late * 1e6, ""),
        ]
        if find_spec("dogwood"):
            return rows + against_dogwood(Path(name), guard)
    print("not compared with dogwood-py, which the `bench` extra installs", file=sys.stderr)
    return rows
