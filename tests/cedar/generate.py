"""Policies, entities and requests made from a string of bytes, which Hypothesis can shrink.

Expressions are mostly well typed, so that evaluation gets far, and now and then are not. Values
come from small pools that hold the edge cases, so that comparisons go both ways.
"""

import json
import re

LONGS = [0, 1, 2, -1, 7, 1000, 2**31, 2**32 + 1, 3037000500, 2**63 - 1, 2**63 - 2, -(2**63)]
STRINGS = ["a", "", "b", "ab", "aba", "abab", "a*b", "a\nb", "é", "😀a", '"', "\\", "\0", "1.5"]
EXTENSION_TEXTS = {
    "decimal": "1.5 1.50 0.0 -0.0 -0.0001 007.25 922337203685477.5807 -922337203685477.5808",
    "ip": """127.0.0.1 127.0.0.1/7 127.9.0.0/8 10.0.0.1/8 10.0.0.0/8 10.0.0.1/32 0.0.0.0/0 ::1 ::/0
        224.0.0.1/4 239.1.1.1/3 ::1/127 ff00::1/8 FF02::2/7 1:2:3:4:5:6:7:8 1:2:3:4:5:6:7::
        ::ffff:1:2""",
    "datetime": """2024-02-29 1970-01-01 1969-12-31T23:59:59.999Z 0000-01-01 0000-02-29
        9999-12-31T23:59:59-2359 2024-02-29T01:00:00+0100 2024-02-28T23:00:00.000-0100
        1900-02-28T12:30:45Z""",
    "duration": """1h 60m 0ms -90m -1ms 1d2h3m4s5ms -1d12h 1m1ms 106751991167d
        9223372036854775807ms -9223372036854775808ms -106751991167d7h12m55s808ms""",
}
UIDS = [("User", "a"), ("User", "b"), ("NS::Doc", "a"), ("Group", "g"), ("Group", 'h"\n')]
ACTIONS = [("Action", "read"), ("Action", "send"), ("NS::Action", "read"), ("Action", "all")]
TYPES = ["User", "Group", "NS::Doc", "Doc", "Action"]
KINDS = ["bool", "long", "string", "set", "uid", "record", *EXTENSION_TEXTS]
# Each attribute and tag is named after the kind of value that it usually holds.
NAMES = [*KINDS, "two words", "if"]
WORDS = r"""
    ( ) [ ] { } , ; : :: . @ == != < <= > >= = + - * / % ! && || & ? ' \ //
    permit forbid when unless if then else in is has like true false __cedar
    principal action resource context ?principal ?resource ?x a A Action _ A::"a" Action::"a"
    decimal ip contains isEmpty lessThan getTag 0 1 9223372036854775808 0.5 é
    "a" "*" "\*" "\x41" "\x80" "\u{4_1}" "\u{d800}" "\u0041" "\a" "\u{2a}" "
"""
TOKENS = [*WORDS.split(), "\n", "\r", "\xa0", "\x1f", "\u2028", "\u200b"]


def quoted(text):
    return json.dumps(text, ensure_ascii=False).replace("\\u0000", "\\0")


def uid_text(uid):
    return f"{uid[0]}::{quoted(uid[1])}"


def uid_json(uid):
    return {"type": uid[0], "id": uid[1]}


class Generator:
    def __init__(self, data):
        self._bytes = iter(data)

    def below(self, limit):
        return next(self._bytes, 0) % limit

    def pick(self, options):
        return options[self.below(len(options))]

    def rarely(self, one_in):
        return self.below(one_in) == one_in - 1

    def several(self, most, make):
        return [make() for _ in range(self.below(most + 1))]

    def extension_text(self, kind, spoil_one_in=8):
        text = self.pick(EXTENSION_TEXTS[kind].split())
        while self.rarely(spoil_one_in):
            at = self.below(len(text) + 1)
            new = self.pick([*"0123456789", *"-+.:/ TZdhmsf%_\n٣", "", "", "00", "::", "1.1.1.1"])
            text = text[:at] + new + text[at + self.below(2) :]
        return text

    # JSON

    def value(self, kind, depth=2):
        if kind not in KINDS or self.rarely(16):
            kind = self.pick(KINDS)
        if kind in EXTENSION_TEXTS:
            return {"__extn": {"fn": kind, "arg": self.pick(EXTENSION_TEXTS[kind].split())}}
        if kind == "set":
            inner = self.pick(["string", "string", "uid", "long", "bool", None])
            return self.several(3 if depth else 0, lambda: self.value(inner, depth - 1))
        if kind == "record":
            names = self.several(3 if depth else 0, lambda: self.pick(NAMES))
            return {name: self.value(name, depth - 1) for name in names}
        if kind == "uid":
            return {"__entity": uid_json(self.pick(UIDS + ACTIONS))}
        return self.pick({"bool": [False, True], "long": LONGS, "string": STRINGS}[kind])

    def record(self, absent_one_in):
        return {name: self.value(name) for name in NAMES if not self.rarely(absent_one_in)}

    def entities(self):
        return [
            {
                "uid": uid_json(uid),
                "parents": [uid_json(p) for p in pool[position + 1 :] if self.rarely(2)],
                "attrs": self.record(3) if pool is UIDS and position < 3 else {},
                "tags": self.record(2) if uid == UIDS[0] else {},
            }
            for pool in (UIDS, ACTIONS)
            for position, uid in enumerate(pool)
            if not self.rarely(8)
        ]

    def request(self):
        return {
            "principal": uid_json(self.pick(UIDS[:3])),
            "action": uid_json(self.pick(ACTIONS)),
            "resource": uid_json(self.pick(UIDS)),
            "context": self.record(10),
        }

    def similar(self, request):
        """Mostly a request of the same shape; sometimes of another, or a malformed one."""
        name = self.pick(NAMES)
        value = self.value(name)
        if self.rarely(6):
            wrong = [None, 1.0, 2**63, -(2**63) - 1, ["a", None], {"__expr": "1"}, {"__extn": 1}]
            kind = self.pick(list(EXTENSION_TEXTS))
            spoilt = {"__extn": {"fn": kind, "arg": self.extension_text(kind, 2)}}
            value = self.pick([*wrong, spoilt, {"__entity": {"type": "a b", "id": ""}}])
        principal = uid_json(self.pick(UIDS[:3]))
        return {**request, "principal": principal, "context": {**request["context"], name: value}}

    # Text

    def policies(self):
        rules = [self.rule() for _ in range(1 + self.below(4))]
        return "\n".join(rules * (6 if self.rarely(16) else 1))

    def rule(self):
        effect = self.pick(["permit", "forbid", "permit", '@a @b("c") permit'])
        scope = f"{self.scope('principal')}, {self.action_scope()}, {self.scope('resource')}"
        conditions = [
            f" {self.pick(['when', 'when', 'unless'])} {{ {self.expr('bool', 1 + self.below(3))} }}"
            for _ in range(self.pick([1, 1, 1, 2, 0]))
        ]
        return f"{effect} ({scope}{self.pick(['', '', ','])}){''.join(conditions)};"

    def scope(self, variable):
        if not self.rarely(5):
            return variable
        uid = f"?{variable}" if self.rarely(8) else uid_text(self.pick(UIDS))
        kind = self.pick(TYPES)
        return variable + self.pick(
            [f" == {uid}", f" in {uid}", f" is {kind}", f" is {kind} in {uid}"]
        )

    def action_scope(self):
        if not self.rarely(3):
            return "action"
        one = uid_text(self.pick(ACTIONS))
        many = ", ".join(self.several(3, lambda: uid_text(self.pick(ACTIONS))))
        return self.pick([f"action == {one}", f"action in {one}", f"action in [{many}]"])

    def expr(self, kind, depth):
        if kind not in KINDS or self.rarely(32):
            kind = self.pick(KINDS)
        if depth <= 0:
            return self.access(kind) if self.rarely(2) else self.literal(kind)
        forms = FORMS[kind] if not self.rarely(8) else ANY_KIND_FORMS
        same = self.pick(KINDS)

        def fill(match):
            hole = {"same": same, "self": kind}.get(match[1], match[1])
            if hole in ("pattern", "path", "type", "kind"):
                return kind if hole == "kind" else getattr(self, hole)()
            inner = self.expr(hole, depth - 1 - self.below(2))
            # A sign binds more loosely than a dot, and only four can stand in a row.
            return f"({inner})" if " " in inner or inner[0] in "-!" else inner

        return re.sub(r"<(\w+)>", fill, self.pick(forms))

    def access(self, kind):
        owners = ["principal", "resource", "context.record", "context.uid", 'User::"a"']
        owner = self.pick(owners) if self.rarely(4) else "context"
        return f'{owner}["{kind}"]' if self.rarely(4) else f"{owner}.{kind}"

    def literal(self, kind):
        if kind in EXTENSION_TEXTS:
            return f"{kind}({quoted(self.extension_text(kind))})"
        if kind == "set":
            inner = self.pick(["string", "uid", "long", "bool", None])
            return f"[{', '.join(self.several(3, lambda: self.expr(inner, 0)))}]"
        if kind == "record":
            names = dict.fromkeys(self.several(2, lambda: self.pick(NAMES)))
            fields = ", ".join(f"{quoted(name)}: {self.expr(name, 0)}" for name in names)
            return "context" if self.rarely(4) else f"{{{fields}}}"
        if kind == "uid":
            variables = ["principal", "resource", "action"]
            return self.pick([*variables, *variables, *map(uid_text, UIDS + ACTIONS)])
        if kind == "string":
            return quoted(self.pick(STRINGS))
        return json.dumps(self.pick([False, True] if kind == "bool" else LONGS))

    def pattern(self):
        parts = ["*", "a", "*", "b", "ab", "*", "\\*", "\\n", "\\u{2a}", "é", "\\\\"]
        return f'"{"".join(self.several(5, lambda: self.pick(parts)))}"'

    def path(self):
        if self.rarely(4):
            return quoted(self.pick(NAMES))
        return ".".join([*self.several(2, lambda: self.pick(KINDS[3:6])), self.pick(KINDS)])

    def type(self):
        return self.pick(TYPES)

    def damaged(self, text):
        """The text with a few of its tokens removed, replaced, added or put in parentheses."""
        tokens = re.findall(r'"(?:[^"\\]|\\.)*"|\??\w+|::|[=!<>]=|&&|\|\||\S', text)
        for _ in range(self.pick([1, 1, 2, 3])):
            at = (self.below(256) * 256 + self.below(256)) % len(tokens)
            if self.rarely(4):
                end = at + self.pick([1, 1, 3])
                tokens[at:end] = self.pick([["(", *tokens[at:end], ")"], tokens[at:end] * 2])
            else:
                tokens[at : at + self.below(2)] = [self.pick(TOKENS) if self.below(4) else ""]
        return ("" if self.rarely(8) else " ").join(tokens)


COMPARISONS = ["<", "<=", ">", ">="]
ANY_KIND_FORMS = [
    "if <bool> then <self> else <self>",
    "if <bool> then <self> else <any>",
    "{x: <self>, y: <any>}.x",
    "<record>.<kind>",
    "<uid>.<kind>",
    'principal.getTag("<kind>")',
    "<uid>.getTag(<string>)",
]
FORMS = {
    "bool": [
        *["<bool> && <bool>", "<bool> || <bool>", "<bool> || <bool> && <bool> || <bool>"] * 2,
        *["!<bool>", "!!<bool>", "<same> == <same>", "<same> != <same>", "<any> == <any>"],
        *["<bool> == <long>", "[<bool>] == [<long>]", "{a: <bool>} != {a: <long>}"],
        *[f"<{k}> {op} <{k}>" for k in ("long", "datetime", "duration") for op in COMPARISONS],
        *["<uid> in <uid>", "<uid> in [<uid>, <uid>]", "<uid> in <set>", "<uid> is <type>"],
        *["<uid> is <type> in <uid>", "<uid> is <type> in <set>", "<uid>.hasTag(<string>)"],
        *["context has <path>", "<record> has <path>", "<uid> has <path>"] * 2,
        *['<uid>.hasTag("<kind>")', "context.record has <path>"],
        *["<string> like <pattern>"] * 4,
        *["<set>.contains(<any>)", "<set>.contains(<string>)", "[<same>].contains(<same>)"],
        *["<set>.containsAll(<set>)", "<set>.containsAny(<set>)", "<set>.isEmpty()"],
        *[f"<decimal>.{a}Than{b}(<decimal>)" for a in ("less", "greater") for b in ("", "OrEqual")],
        *[f"<ip>.is{what}()" for what in ("Ipv4", "Ipv6", "Loopback", "Multicast")],
        *["<ip>.isInRange(<ip>)", "<ip>.isInRange(<ip>)", "<ip>.isIpv4(<any>)"],
    ],
    "long": [
        *["<long> + <long>", "<long> - <long>", "<long> * <long>", "-<long>", "-(<long>)"],
        "<long> - <long> * <long> + <long>",
        *[f"<duration>.to{unit}()" for unit in ("Milliseconds", "Seconds", "Minutes", "Hours")],
        "<duration>.toDays()",
    ],
    "string": ["<string>"],
    "set": ["<set>", "[<any>, <any>,]", "[<same>, <same>]", "[<record>, <set>]"],
    "uid": ["<uid>"],
    "record": ["<record>", "{bool: <bool>, record: <record>, uid: <uid>,}"],
    "decimal": ["<decimal>", "<decimal>", "decimal(<string>)"],
    "ip": ["<ip>", "<ip>", "<ip>", "ip(<string>, <any>)"],
    "datetime": ["<datetime>", "<datetime>.offset(<duration>)", "<datetime>.toDate()"],
    "duration": ["<duration>", "<datetime>.durationSince(<datetime>)", "<datetime>.toTime()"],
}
