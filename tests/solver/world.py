"""A simulated world that knows what really ran, and seeded trackers and rules about it.

Each tracker and condition is written twice: as Cedar, and as Python over the list of effects. The
Python shares nothing with the guard.
"""

import json
import operator
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from tests.policy.shop import NUMBER, TEXT, on, record, tool

ACTING = ["pay", "look", "edit"]
# Each has one rule and no effect.
PROBES = ["probe0", "probe1", "probe2", "probe3"]
KEYS = ["a", "a", "b"]
WINDOW = 10
LINES = {"type": "array", "items": record(to=TEXT, n=NUMBER)}
TABLES = {
    "tools.json": json.dumps(
        {
            "tools": [
                tool(
                    name, record(cost=NUMBER), ["to", "amount"], to=TEXT, amount=NUMBER, lines=LINES
                )
                for name in (*ACTING, *PROBES)
            ]
        }
    ),
    "principal.json": json.dumps(record(customer=TEXT)),
}


@dataclass(eq=False)
class Call:
    id: str
    chat: str
    customer: str | None
    tool: str
    to: str
    amount: int
    # What the tool will do, which the guard learns only at the end.
    cost: int = 0
    is_declined: bool = False
    fate: str = "done"  # or `cancelled`, `failed`, `failed after its effect`
    time: float | None = None  # at which the tool got to it
    message: int = 0  # how many the user had sent when it was proposed

    @property
    def args(self):
        lines = [{"to": self.to, "n": n} for n in (self.amount // 2, (self.amount + 1) // 2)]
        return {"to": self.to, "amount": self.amount, "lines": lines}

    @property
    def has_failed(self):
        return self.fate.startswith("failed")

    @property
    def has_effect(self):
        return self.fate in ("done", "failed after its effect")

    @property
    def output(self):
        said = {"cost": self.cost, "status": "declined" if self.is_declined else "fine"}
        return "Timed out" if self.has_failed else said


CONDITIONS = {
    "": lambda call: call.has_effect,
    'when { context.input.to == "a" }': lambda call: call.has_effect and call.to == "a",
    'unless { context.output.text like "*declined*" }': lambda c: (
        c.has_effect and not c.is_declined
    ),
    "unless { context.output.failed }": lambda call: not call.has_failed,
    "when { context.output.failed }": lambda call: call.has_failed,
}


class Tracker(NamedTuple):
    name: str
    tool: str
    condition: str
    summed: str
    kept: str | None
    clearing: str | None
    window: int | None
    per: str | None

    def text(self):
        key = "input.lines.to" if "lines" in self.summed else "input.to"
        notes = {"sum": self.summed, "key": key, "keep": self.kept, "per": self.per}
        notes["within"] = self.window and f"{self.window}s"
        said = " ".join(f'@{name}("{value}")' for name, value in notes.items() if value)
        forbid = f"forbid {on(self.clearing)};" if self.clearing else ""
        return f"{said} permit {on(self.tool)} {self.condition}; {forbid}"

    def counts(self, world, call, key=None):
        """The calls that it really holds now, for this call's conversation."""
        owner = {None: lambda c: c.chat, "principal": lambda c: ""}.get(self.per, _customer)
        found = []
        for other in (other for other in world.reached if owner(other) == owner(call)):
            if other.tool == self.clearing and other.has_effect:
                found.clear()
            elif other.tool == self.tool and CONDITIONS[self.condition](other):
                found.append(other)
        recent = (c for c in found if not self.window or world.now - c.time < self.window)
        return [other for other in recent if key in (None, other.to)]

    def sum(self, world, call, key=None):
        return sum(_field(other, self.summed) for other in self.counts(world, call, key))

    def sum_after(self, world, call):
        """A call whose output the tracker reads is taken as one that will count."""
        is_skipped = "input.to" in self.condition and call.to != "a" and "output" not in self.text()
        return self.sum(world, call) + call.amount * (not is_skipped)


def _customer(call):
    return call.customer


def _field(call, path):
    return call.cost if path == "output.cost" else call.amount


class World:
    def __init__(self):
        self.now = 0
        self.said = defaultdict(lambda: [""])  # by chat
        self.reached = []  # the calls that their tools have got to, in that order

    def reach(self, call):
        call.time = self.now
        self.reached.append(call)

    def since_message(self, call):
        own = (other for other in self.reached if other.chat == call.chat and other.has_effect)
        return sum(other.message == len(self.said[call.chat]) for other in own)

    def history(self, call):
        return [
            other.tool for other in self.reached if other.chat == call.chat and other.has_effect
        ]


class Condition(NamedTuple):
    text: str
    holds: Callable  # of the world and a call


class Claim(NamedTuple):
    """That no such call is allowed."""

    tool: str
    condition: Condition
    # What follows from it at every later moment, as a function of the world and such a call.
    promise: Callable = lambda world, call: True

    def text(self, id):
        return f'@id("{id}") forbid {on(self.tool)} when {{ {self.condition.text} }};'


def tracker(random, name):
    condition = random.choice(["", *CONDITIONS])
    # The error's text holds no fields.
    fields = ["input.amount", "output.cost"][: 1 if condition.startswith("when { context.o") else 2]
    return Tracker(
        name,
        random.choice(ACTING[:2]),
        condition,
        random.choice(["input.amount", "input.amount", "lines", *fields]).replace(
            "lines", "input.lines.n"
        ),
        random.choice([None, *fields, *fields]),
        random.choice([None, "edit", "edit"]),
        random.choice([None, WINDOW]),
        random.choice([None, None, "principal.customer", "principal"]),
    )


_ORDERS = {"<": operator.lt, ">": operator.gt, "==": operator.eq, "!=": operator.ne}


def _count(random, text, value, most):
    (op, test), bound = random.choice(list(_ORDERS.items())), random.randint(0, most)
    return Condition(f"{text} {op} {bound}", lambda world, call: test(value(world, call), bound))


def _decimal(random, text, value):
    """It is compared with the call's amount, so a call can be aimed at its real value."""
    op, test = random.choice(list(_ORDERS.items()))
    form = {"<": "{}.lessThan({})", ">": "{}.greaterThan({})"}.get(op, f"{{}} {op} {{}}")
    said = form.format(text, "context.input.amount")
    return Condition(said, lambda world, call: test(value(world, call), call.amount))


def _of_a_tracker(random, own):
    past, key = f"context.past.{own.name}", random.choice(KEYS)
    has = Condition(f'{past}.hasTag("{key}")', lambda w, c: bool(own.counts(w, c, key)))
    tag = f'{past}.getTag("{key}")'
    found = [
        has,
        _count(random, f"{past}.count", lambda w, c: len(own.counts(w, c)), 2),
        *[_decimal(random, f"{past}.sum", own.sum)] * 3,
        both(has, _decimal(random, f"{tag}.sum", lambda w, c: own.sum(w, c, key))),
    ]
    if own.kept:
        latest = lambda w, c: _field(own.counts(w, c, key)[-1], own.kept)  # noqa: E731
        name = own.kept.partition(".")[2]
        found += [both(has, _decimal(random, f"{tag}.{name}", latest))] * 3
    return random.choice(found)


def _of_history(random):
    name = random.choice(ACTING)
    ran = Condition(f'context.history.tools.contains("{name}")', lambda w, c: name in w.history(c))
    calls = _count(random, "context.history.calls", lambda w, c: len(w.history(c)), 5)
    since = _count(random, "context.message.calls", World.since_message, 2)
    agreed = Condition('context.message.text == "yes"', lambda w, c: w.said[c.chat][-1] == "Yes")
    return random.choice([ran, ran, calls, since, agreed])


def both(one, other):
    return Condition(f"({one.text} && {other.text})", lambda *s: one.holds(*s) and other.holds(*s))


def negated(one):
    return Condition(f"!({one.text})", lambda *state: not one.holds(*state))


def condition(random, trackers):
    """Its parts are often about the same thing, so that it holds only in between."""

    def part(own):
        found = _of_a_tracker(random, own) if own else _of_history(random)
        return negated(found) if random.random() < 0.4 else found

    subjects = [*trackers, *trackers, None]
    own = random.choice(subjects)
    one, other = part(own), part(random.choice([own, own, *subjects]))
    return random.choice([one, one, both(one, other), negated(both(one, other))])


def limit(random, own):
    """On the tool that the tracker counts, so the total must never pass it."""
    past, most = f"context.past.{own.name}", random.randint(2, 6)
    if own.summed != "output.cost" and random.random() < 0.7:
        text = f'{past}.sum_after.greaterThan(decimal("{most}.0"))'
        is_over = Condition(text, lambda w, c: own.sum_after(w, c) > most)
        return Claim(own.tool, is_over, lambda w, c: own.sum(w, c) <= most)
    is_full = Condition(f"{past}.count >= {most}", lambda w, c: len(own.counts(w, c)) >= most)
    return Claim(own.tool, is_full, lambda w, c: len(own.counts(w, c)) <= most)


def repeats(random):
    most = random.randint(3, 8)
    count = lambda world, call: world.history(call).count(call.tool)  # noqa: E731
    is_full = Condition(f"context.history.repeats >= {most}", lambda w, c: count(w, c) >= most)
    return Claim(random.choice(ACTING), is_full, lambda w, c: count(w, c) <= most)


def policy(random):
    """Trackers, rules, and claims of which some follow from the rules."""
    trackers = [tracker(random, name) for name in ("t", "u")]
    rules = [Claim(name, condition(random, trackers)) for name in PROBES]
    rules += [limit(random, trackers[0]), repeats(random)]
    narrower = (Claim(r.tool, both(r.condition, condition(random, trackers))) for r in rules[:1])
    guesses = [Claim(PROBES[1], condition(random, trackers)), limit(random, trackers[0])]
    return trackers, rules, [*rules, *narrower, *guesses, repeats(random)]
