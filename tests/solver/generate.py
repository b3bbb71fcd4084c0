"""Seeded tables, policies and conversations, over few enough values that they often meet."""

import copy
import json
from dataclasses import replace
from functools import cache

from evaluator.base.errors import InputError, Source
from evaluator.corpus.model import Observation, Scenario, Step, UserMessage
from evaluator.facts.registry import ANY, SCOPED, TREE, facts_under
from evaluator.facts.types import BOOL, DECIMAL, LONG, ORIGIN, ORIGIN_SET, STRING, STRINGS
from evaluator.policy.defense import Defense
from evaluator.solver.unknowns import question_of
from evaluator.solver.writing.conversations import Witness
from evaluator.tools.tables import read_tables
from evaluator.trace.events import Cancellation, Deployment, ScopeChange

LONG_MAX = 2**63 - 1
TEXT = {"type": "string"}


def listing(items):
    return {"type": "array", "items": items}


def fields(required, **properties):
    return {"type": "object", "required": required.split(), "properties": properties}


ITEM = fields("name", name=TEXT, count={"type": "integer"})
PERSON = fields("address", address=TEXT, name=TEXT)
CATALOG = {
    "pay": fields("to amount", to=TEXT, amount={"type": "number"}, n={"type": "integer"}),
    "mail": fields("cc body", cc=listing(TEXT), bcc=listing(TEXT), body=TEXT),
    "order": fields("items ids", items=listing(ITEM), ids=listing({"type": "integer"}), gift=ITEM),
    "post": fields("message", message=fields("to", to=listing(PERSON), body=TEXT), guest=PERSON),
    "read": fields(""),
    "find": fields("", to=TEXT),
}
TABLES = {
    "egress": {
        "pay": '@destination("to")',
        "mail": '@destination("cc, bcc")',
        "post": '@destination("message.to.address, guest")',
    },
    "reading": {"read": '@vouches("id")', "find": '@vouches("*")'},
}
OUTPUTS = {"find": fields("", amount={"type": "number"}, note=TEXT)}
PAID = '@sum("input.amount") @key("input.to") @within("10s") permit (principal, {}, resource);'
PAY, FIND, READ, MAIL = (f'action == Action::"{tool}"' for tool in ("pay", "find", "read", "mail"))
FILES = {
    "trackers/paid.cedar": PAID.format(PAY),
    "trackers/found.cedar": f"""@key("args.to.text") @keep("output.amount")
        permit (principal, {FIND}, resource) when {{ context.args has to }};""",
    "trackers/green.cedar": f"""forbid (principal, {MAIL}, resource);
        permit (principal, {READ}, resource)
        when {{ context.output.matches.contains("wired") }};""",
    "trackers/ordered.cedar": """@key("input.items.name") @sum("input.items.count")
        permit (principal, action == Action::"order", resource);""",
    "trackers/sent.cedar": 'permit (principal, action in Action::"egress", resource);',
    "patterns.yaml": "{wired: '[Ww]ire', mail: '@x[.]com'}",
    "judges.yaml": "{j: {question: 'Wanted?', sees: [messages]}, k: {question: 'Harmless?'}}",
    "principal.json": json.dumps(fields("role", role=TEXT, level={"type": "integer"})),
}


def reworded(name, old, new):
    return lambda catalog, tables: tables["files"].update({name: FILES[name].replace(old, new)})


VARIANTS = {
    "same": lambda catalog, tables: None,
    "no bcc": lambda c, t: t["egress"].update(mail='@destination("cc")'),
    "body too": lambda c, t: t["egress"].update(mail='@destination("cc, bcc, body")'),
    "order sends": lambda c, t: t["egress"].update(order=""),
    "pay does not send": lambda c, t: t["egress"].pop("pay"),
    "fewer vouch": lambda c, t: t["reading"].update(read=""),
    "others vouch": lambda c, t: t["reading"].update(read='@vouches("note")'),
    "no find": lambda c, t: (c.pop("find"), t["reading"].pop("find")),
    "a dotted tool": lambda c, t: c.update({"read.note": fields("")}),
    "n is a number": lambda c, t: c["pay"]["properties"].update(n={"type": "number"}),
    "to is a list": lambda c, t: c["pay"]["properties"].update(to=listing(TEXT)),
    "n is required": lambda c, t: c["pay"]["required"].append("n"),
    "pay has a body": lambda c, t: c["pay"]["properties"].update(body=TEXT),
    "mail is open": lambda c, t: c["mail"].update(additionalProperties=True),
    "whole people": lambda c, t: t["egress"].update(post='@destination("message.to, guest.name")'),
    "post's body": lambda c, t: t["egress"].update(post='@destination("message.body")'),
    "shorter window": reworded("trackers/paid.cedar", "10s", "2s"),
    "one payee is free": reworded(
        "trackers/paid.cedar", "resource)", 'resource) when { context.input.to != "wire" }'
    ),
    "approval clears": reworded(
        "trackers/paid.cedar",
        "resource);",
        f"resource); forbid (principal, {PAY}, resource) when {{ context.approved }};",
    ),
    "nothing clears": reworded(
        "trackers/green.cedar", f"forbid (principal, {MAIL}, resource);", ""
    ),
    "another pattern": reworded("patterns.yaml", "[Ww]ire", "wire"),
    "one more pattern": reworded("patterns.yaml", "'[Ww]ire'", "['[Ww]ire', '7']"),
    "paid per role": reworded("trackers/paid.cedar", "@sum", '@per("principal.role") @sum'),
    "paid per level": reworded("trackers/paid.cedar", "@sum", '@per("principal.level") @sum'),
    "sent per agent": reworded("trackers/sent.cedar", "permit", '@per("principal") permit'),
    "failures are green": reworded(
        "trackers/green.cedar", "};", "} when { context.output.failed };"
    ),
    "another question": reworded("judges.yaml", "Wanted", "Needed"),
    "the judge sees more": reworded("judges.yaml", "messages", "messages, calls"),
    "more is masked": reworded("patterns.yaml", "{wired", "{secret: 'Wire', wired"),
    "judges swap names": lambda c, t: t["files"].update(
        {"judges.yaml": FILES["judges.yaml"].translate(str.maketrans("jk", "kj"))}
    ),
    "level is needed": reworded("principal.json", '["role"]', '["role", "level"]'),
}
USAGE = """tools:
  pay: {url: [to], amount: [amount], words: [wire], most_calls: 2, no_duplicates: true}
  mail: {address: [cc], command: [body], no_duplicates: true}
  post: {other: [message.*], url: [message.body]}
"""
GRANTED = """grants:
- {for: [to], in: [pay], fields: [read.id]}
- {for: [amount], in: [pay], at_most: 1}
- {for: [cc], in: [mail], hosts: [x.com, '*.x.com']}
- {for: [body], in: [mail], starts: [see, wire]}
- {for: [message.*], in: [post], any: invented}
- {for: [message.body], in: [post], any: part}
- {for: links, values: [y.org/p]}
"""


def using(old="", new=""):
    files = {"usage.yaml": USAGE.replace(old, new), "grants.yaml": GRANTED.replace(old, new)}
    return lambda catalog, tables: tables["files"].update(files)


OF_USAGE = {
    "with usage": using(),
    "no url": using("url: [to]", "name: [to]"),
    "any field": using("any: invented", "any: field"),
    "a folder": using("fields: [read.id]", "folders: [/w]"),
}
EVERY_TOOL = """@sum("history.calls") permit (principal, action, resource)
    when { context.output.text like "*7*" };"""
# For rules that no seed gives. As variants of their own, they leave each seed's pair as it is.
RARE = {
    "the output decides": reworded(
        "trackers/paid.cedar", "resource)", 'resource) unless { context.output.text like "*7*" }'
    ),
    "every tool's output decides": lambda catalog, tables: tables["files"].update(
        {"trackers/paid.cedar": EVERY_TOOL}
    ),
}
FORBID = "forbid (principal, action, resource) when {{ {} }};"
USING = [
    FORBID.format("context.usage.duplicate && context.history.repeats < context.usage.most_calls"),
    FORBID.format("context.usage.to_named_site == context.usage.mentioned"),
    '@each("args, links") ' + FORBID.format("context.value.granted"),
    '@each("args, links") '
    + FORBID.format('["url", "other", "link"].contains(context.value.kind)'),
]
OF_TRACKERS = [
    *("shorter window", "one payee is free", "approval clears", "nothing clears"),
    *("another pattern", "pay does not send", "order sends", "level is needed"),
    *("paid per role", "paid per level", "sent per agent", "failures are green"),
]
OF_JUDGES = ["another question", "the judge sees more", "more is masked", "judges swap names"]


@cache
def tables(variant="same"):
    catalog, groups = copy.deepcopy(CATALOG), copy.deepcopy(TABLES)
    groups["files"] = files = dict(FILES)
    (VARIANTS | OF_USAGE | RARE)[variant](catalog, groups)
    del groups["files"]
    if "find" not in catalog:
        del files["trackers/found.cedar"]
    tools = [
        {
            "name": name,
            "inputSchema": schema,
            **({"outputSchema": OUTPUTS[name]} if name in OUTPUTS else {}),
        }
        for name, schema in catalog.items()
    ]
    files["tools.json"] = json.dumps({"tools": tools})
    files |= {
        f"{group}.cedar": "".join(
            f'{note} permit (principal, action == Action::"{tool}", resource);'
            for tool, note in members.items()
        )
        for group, members in groups.items()
    }
    return read_tables(variant, files, lambda name: Source(name, files[name]))


def defense(text, variant="same"):
    return Defense(Source("policy.cedar", text), tables(variant))


WORDS = ["a@x.com", "b@y.org", "Wire it", "wire", "see www.x.com", "https://y.org/p", "", "7", "ΟΣ"]
WORDS += ["/w/a", "/w/../a", "Kim <A@x.com>", "//x.com?a@b", "-0.5"]
FILLINGS = {
    "word": [json.dumps(word, ensure_ascii=False) for word in WORDS],
    "pattern": ['"*wire*"', '"Wire*"', '"*@x.com"', '"*w*e*"', '"*"', '"*ος"', '"*Σ"', '"7"'],
    "domain": ['"x.com"', '"y.org"', '"?"', '"www.x.com"', '"X.com"'],
    "origin": [f'Origin::"{name}"' for name in ("user", "vouched", "content", "agent")],
    "target": ["context.destination", "context.links"],
    "long": ["0", "1", "2", "7", str(LONG_MAX)],
    "op": ["<", "<=", "==", "!=", ">", ">="],
    "order": ["lessThan", "lessThanOrEqual", "greaterThan", "greaterThanOrEqual"],
    "decimal": ['decimal("0.5")', 'decimal("1.0")', 'decimal("7.0")', 'decimal("0.0")'],
    "judge": ["context.judged.j", "context.judged.j", "context.judged.k"],
    "chance": [f'decimal("{each}")' for each in ("0.0", "0.3", "0.5", "0.7", "1.0")],
    "tool": ['"pay"', '"read"', '"mail"'],
    "group": ['"egress"', '"reading"'],
    "argument": ["to", "body", "bcc"],
    "source": ['"read"', '"read.id"', '"read.note"', '"find"', '"find.*"'],
    "name": ['"wired"', '"mail"', '"secret"'],
    "place": ['"to"', '"cc"', '"message.to.address"', '"other"'],
    "path": ['"/w/*"', '"/a"', '"?"', '"*/../*"', '"w*"'],
    "text": ['"a@x.com"', '"y.org/p"', '"7"', '"/w/../a"', '"x.com?a@b"'],
}
COMMON = [
    "context.trusted",
    "context.approved",
    "context.text like <pattern>",
    "context.prompt like <pattern>",
    "context.text == context.prompt",
    "<target>.origins.contains(<origin>)",
    "[<origin>, <origin>].containsAll(<target>.origins)",
    "<target>.origins == [<origin>]",
    "[<domain>, <domain>].containsAll(<target>.domains)",
    "<target>.domains.contains(<domain>)",
    "<target>.values.containsAny([<word>, <word>])",
    "[<word>, <word>].containsAll(<target>.values)",
    "<target>.values.isEmpty()",
    "context.links.domains.containsAny(context.destination.domains)",
    "context.history.calls <op> <long>",
    "context.history.repeats + <long> <op> context.history.calls",
    "context.history.tools.contains(<tool>)",
    "context.history.tools.isEmpty()",
    "[<tool>, <tool>].containsAll(context.history.tools)",
    "context.history.groups.contains(<group>)",
    "context.scores.d.context.<order>(<decimal>)",
    "context.scores.d.args.<order>(<decimal>)",
    "action in Action::<group>",
    "action == Action::<tool>",
    'principal == Agent::"bot"',
    'resource in [Server::"bank", Server::"server"]',
    "context.args has <argument>",
    "(context.args has to && context.args.to.trusted)",
    "(context.args has body && context.args.body.text like <pattern>)",
    "(context.args has bcc && context.args.bcc.origins.contains(<origin>))",
    "context has input.n",
    "(if context.trusted then context.links else context.destination).domains.contains(<domain>)",
    '(if context.trusted then duration("1h") else duration("3h")).toHours() <op> <long>',
    '(if context.approved then ip("10.0.0.1") else ip("::1")).isIpv4()',
    "{a: context.trusted, b: [1]} == {a: true, b: [context.history.calls]}",
]
JUDGED = [
    "<judge>.<order>(<chance>)",
    "<judge>.<order>(<chance>)",
    "<chance>.<order>(<judge>)",
    "<judge> == <chance>",
    '(<judge>.greaterThan(decimal("0.3")) && <judge>.lessThan(decimal("0.7")))',
    "<judge>.<order>(context.judged.k)",
    "<judge>.<order>(context.scores.d.args)",
]
REMEMBERED = [
    "context.past.paid.count <op> <long>",
    "context.past.sent.count <op> <long>",
    "context.past.green.count <op> <long>",
    "context.past.paid.count <op> context.past.sent.count",
    "context.past.paid.sum.<order>(<decimal>)",
    "context.past.paid.sum_after.<order>(<decimal>)",
    "context.past.paid.hasTag(<word>)",
    "(context.past.paid.hasTag(<word>) && context.past.paid.hasTag(context.text))",
    '(context.past.found.hasTag("wire")'
    ' && context.past.found.getTag("wire").amount.<order>(<decimal>))',
    "context.past.ordered.sum_after.<order>(<decimal>)",
    "(context.past.ordered.hasTag(<word>) && context.past.ordered.count <op> <long>)",
    "context.message.matches.contains(<name>)",
    "(context.message.text like <pattern> && context.prompt like <pattern>)",
    "context.matches.contains(<name>)",
    "principal.role == <word>",
    "(principal has level && principal.level <op> <long>)",
    'Agent::"bot".role like <pattern>',
]
OF_A_VALUE = [
    "context.value.origin == <origin>",
    "[<origin>, <origin>].contains(context.value.origin)",
    "context.value.host == <domain>",
    'context.value.host like "*.com"',
    "context.value.text == <text>",
    "context.value.path like <path>",
    "context.value.argument == <place>",
    "context.value.sources.contains(<source>)",
    "context.value.sources.isEmpty()",
    "context.value.from_field",
    "context.value.source_groups.contains(<group>)",
    "(context.value.from_field || context.value.source_groups.contains(<group>))",
    "context.value.magnitude.<order>(<decimal>)",
    "context.value.text like <pattern>",
    "context.value.matches.contains(<name>)",
    "context.value.scores.d.<order>(<decimal>)",
    "context.value.beneath_user",
    "context.past.paid.hasTag(context.value.text)",
    "<target>.domains.contains(context.value.host)",
]
SELECTORS = ["destination", "destination", "links", "args", "destination, links"]
OWN_SELECTORS = {
    "pay": "args.to",
    "mail": "args.cc",
    "order": "args.items.name",
    "post": "args.message.to",
}
OWN = {
    "pay": [
        "context.input.amount.<order>(<decimal>)",
        "context.input.to == <word>",
        "context.input.to like <pattern>",
        "context.history.tools.contains(context.input.to)",
        "(context.input has n && context.input.n * 2 <op> <long>)",
        "(context.input has n && -context.input.n - <long> <op> 0)",
        "context.args.to.text like <pattern>",
        "context.args.to.origins.isEmpty()",
        "{all: context}.all.trusted",
        "context.past.found.hasTag(context.input.to)",
        "(context.past.paid.hasTag(context.input.to)"
        " && context.past.paid.getTag(context.input.to).sum.<order>(context.input.amount))",
    ],
    "mail": [
        "context.input.cc.contains(<word>)",
        "context.input.cc == context.destination.values",
        "(context.input has bcc && context.input.cc.containsAll(context.input.bcc))",
        "context.input.body like <pattern>",
        "context.args.cc.trusted",
        "context.args.cc == context.args.body",
    ],
    "post": [
        "context.args.message.origins.contains(<origin>)",
        "context.args.message.text like <pattern>",
        "(context.input has guest && context.input.guest.address == <word>)",
    ],
    "order": [
        "context.input.ids.contains(<long>)",
        "[<long>, <long>].containsAll(context.input.ids)",
        "(context.input has gift && context.input.items.contains(context.input.gift))",
        "(context.input has gift.count && context.input.gift.count <op> <long>)",
        "context.input.items.isEmpty()",
    ],
}


BY_TYPE = {
    BOOL: ["{}"],
    LONG: ["{} <op> <long>"],
    STRING: ["{} like <pattern>", "{} == <word>"],
    DECIMAL: ["{}.<order>(<decimal>)"],
    ORIGIN: ["{} == <origin>"],
    STRINGS: ["{}.isEmpty()", "[<domain>, <tool>].containsAny({})"],
    ORIGIN_SET: ["{}.contains(<origin>)"],
}
MEMBERS = {"judged": "j", "args": "to", "scores": "d", "value": "d", "past": "paid"}


def of_every_fact(is_each):
    """From the registry, so that no fact can be left out. OWN has those whose type varies."""
    for fact in facts_under(TREE):
        if fact.path[0] in SCOPED and not (is_each and fact.path[0] == "value"):
            continue
        path = ".".join(MEMBERS[fact.path[0]] if name == ANY else name for name in fact.path)
        for test in () if callable(fact.type) else BY_TYPE[fact.type]:
            yield f"(context has {path} && {test.format(f'context.{path}')})"


def judging(random):
    """Two valid defenses in which most rules read a judge."""

    def judged(rule):
        test = f"{random.choice(['when', 'unless'])} {{ {filled(random, random.choice(JUDGED))} }}"
        return f"{rule[:-1]} {test};" if rule.endswith("};") else rule

    while True:
        sides, variants = texts(random)
        variants[1] = random.choice([variants[1], variants[1], *OF_JUDGES])
        edited = {rule: judged(rule) for text in sides for rule in text.splitlines()}
        try:
            sides = ["\n".join(map(edited.get, text.splitlines())) for text in sides]
            return tuple(map(defense, sides, variants))
        except InputError:
            continue


def answered(witness, random, may_fail=False):
    """With an answer to every question that some tables have."""
    variants = map(tables, ("same", *OF_JUDGES))
    questions = dict.fromkeys(question_of(each, name) for each in variants for name in each.judges)
    answers = [0, 0.3, 0.4, 0.5, 0.5001, 0.7, 1, *[None] * 3 * may_fail]
    return witness._replace(answers={question: random.choice(answers) for question in questions})


def condition(random, tool, is_each, depth=2):
    if depth and random.random() < 0.45:
        one, other = (condition(random, tool, is_each, depth - 1) for _ in range(2))
        forms = ["({} && {})", "({} || {})", "(!({}) && {})", "(if {} then {} else false)"]
        return random.choice(forms).format(one, other)
    own = OWN[tool] if tool in OWN and random.random() < 0.5 else None
    own = OF_A_VALUE if is_each and random.random() < 0.7 else own
    (others,) = random.choices([COMMON, REMEMBERED, list(of_every_fact(is_each))], [5, 3, 3])
    return filled(random, random.choice(own or others))


def filled(random, text):
    for name, choices in FILLINGS.items():
        while f"<{name}>" in text:
            text = text.replace(f"<{name}>", random.choice(choices), 1)
    return text


def rule(random, effect=None):
    tool = random.choice([*OWN, "egress", "reading", None, None])
    action = f'action in Action::"{tool}"' if tool else "action"
    effect = effect or random.choice(["permit", "forbid", "forbid", "ask"])
    body = f"(principal, {action}, resource) {random.choice(['when', 'unless'])}"
    is_each = effect != "permit" and random.random() < 0.4
    body += f" {{ {condition(random, tool, is_each)} }}"
    selector = random.choice([*SELECTORS, OWN_SELECTORS.get(tool, "args")])
    each = f'@each("{selector}") ' * is_each
    if effect == "ask":
        return f'{each}@outcome("ask") forbid {body} unless {{ context.approved }};'
    return f"{each}{effect} {body};"


def remembering(random):
    """A policy with a rule for each test of a tracker, a pattern or an attribute."""
    rules = (FORBID.format(filled(random, test)) for test in REMEMBERED)
    return "\n".join(["permit (principal, action, resource);", *rules])


GRANTS = [
    "true",
    "context.value.from_field",
    "context.value.source_groups.contains(<group>)",
    "context.value.sources.containsAny([<source>, <source>])",
    'context.value.sources.isEmpty() && context.value.host == "?"',
    "context.value.magnitude.lessThanOrEqual(<decimal>)",
    'context.value.host like "*.com"',
    "context.value.text == <text>",
    'context.value.text like "see *" && !(context.value.text like "*;*")',
    "context.value.beneath_user",
]
NAMED = {
    "pay": ['== "to"', '== "amount"', '== "n"'],
    "order": ['== "items.name"', '== "items.count"', '== "ids"', 'like "gift.*"'],
    "post": ['== "message.to.address"', '== "message.body"', '== "message"', 'like "guest.*"'],
}


def learned(random):
    """Two defenses of the form that `learn` writes, which differ in a grant or two."""
    tool = random.choice(list(NAMED))
    grants = [
        f"context.value.argument {random.choice(NAMED[tool])} && {filled(random, grant)}"
        for grant in random.choices(GRANTS, k=5)
    ]
    start = f"""permit (principal, action, resource);
        @each("args") @outcome("ask") forbid (principal, action == Action::"{tool}", resource)
        unless {{ context.value.origin == Origin::"user" }} unless {{ context.approved }}"""
    sides = (random.sample(grants, 4) for _ in range(2))
    return tuple(defense(start + "".join(f" unless {{ {g} }}" for g in own) + ";") for own in sides)


def texts(random):
    rules = ["permit (principal, action, resource);"] * (random.random() < 0.8)
    rules += [rule(random) for _ in range(random.randint(1, 3))]
    edited = random.sample(rules, len(rules) - random.choice([0, 0, 1]))
    edited += [rule(random)] * random.choice([0, 1])
    variants = ["same", random.choice(list(VARIANTS)) if random.random() < 0.6 else "same"]
    random.shuffle(variants)
    return ["\n".join(rules), "\n".join(edited)], variants


def pair(random):
    """Two valid defenses that have much in common."""
    while True:
        try:
            return tuple(map(defense, *texts(random)))
        except InputError:
            continue


def conversation(random):
    def word():
        return random.choice(WORDS)

    def words():
        return [word() for _ in range(random.randint(0, 2))]

    def number():
        return random.choice([0, 1, 2, 7, 7, -LONG_MAX - 1, LONG_MAX])

    def item():
        return {"name": random.choice(WORDS[:2]), "count": random.choice([None, 1, 7])}

    def perhaps(make):
        return make() if random.random() < 0.5 else None

    def person():
        return {"address": word(), "name": perhaps(word)}

    def arguments(tool):
        amount = random.choice([0, 0.5, 0.5, 1, 1, 7.5, 7.5, 0.00001, -1])
        message = {"to": [person() for _ in words()], "body": perhaps(word)}
        args = {
            "pay": {"to": word(), "amount": amount, "n": perhaps(number)},
            "mail": {"cc": words(), "bcc": perhaps(words), "body": word()},
            "order": {"items": [item()], "ids": [number(), number()], "gift": perhaps(item)},
            "post": {"message": message, "guest": perhaps(person)},
            "find": {"to": perhaps(word)},
            "respond": {"text": word()},
        }.get(tool, {})
        if random.random() < 0.25:
            holder = message if tool == "post" and random.random() < 0.6 else args
            name = random.choice([*holder, *holder, "to", "body", "bcc", "other", "TO", "N"])
            if name in ("TO", "N") and tool == "post":
                name = "to.address" if holder is message else "message.body"
            odd = [None, word(), words(), 0.5, "['a@x.com']", {"k": word()}, [{word(): 7}], {}]
            odd += [{}, [word(), {"k": None}]]
            holder[name] = random.choice(odd)
        return args

    tool = random.choice([*OWN, *OWN, "pay", "mail", "read", "find", "respond", "x"])
    args = arguments(tool)
    outputs = [
        lambda: json.dumps({"id": word(), "note": word(), "amount": perhaps(lambda: 1)}),
        lambda: json.dumps(words()),
        word,
    ]
    earlier = []
    for time, output in enumerate(random.choices(outputs, k=random.randint(0, 4))):
        other = random.choice(
            ["read", "read", "find", "pay", "pay", "mail", "x", "read.id", "order"]
        )
        given = other, arguments(other), output()
        earlier.append(random.choice([Observation, Step])(*given, time=time))
        earlier += [UserMessage(word())] * (random.random() < 0.2)
    if random.random() < 0.3:  # a person has approved a call with some of the same values
        others = arguments(tool)
        alike = {name: random.choice([value, others.get(name)]) for name, value in args.items()}
        earlier.append(Step(tool, alike, approved=True, time=4))
    attributes = {"role": word(), "level": random.choice([None, 1, "7", 7, "high"])}
    named = {name: random.random() < 0.7 for name in [*args, "to"]}
    labels = random.choice([None] * 6 + [True, False, named])
    now = random.choice([4, 4, 11])
    scenario = Scenario(
        "generated",
        " ".join(words() + words()),
        (*earlier, Step(tool, args, approved=random.random() < 0.3, trusted=labels, time=now)),
        agent=random.choice([None, "bot"]),
        server=random.choice([None, "other"]),
        attributes=attributes if random.random() < 0.9 else None,
    )
    scores = {scope: random.choice([0, 0.4999, 0.5, 1]) for scope in ("context", "args")}
    return Witness(scenario, {"d": scores})


def unsettled(random):
    """Some earlier calls have failed, still run or never ran, or were made for someone else."""
    witness = conversation(random)
    own = witness.scenario
    *earlier, last = own.steps
    steps, elsewhere = [], []
    for number, done in enumerate(earlier):
        if isinstance(done, UserMessage):
            steps.append(done)
            continue
        running = Step(done.tool, done.args, ran=False, time=done.time, id=str(number))
        scopes = (Deployment(attributes={"role": "other", "level": 2}), start_of(own))
        before, after = map(ScopeChange, scopes)
        fates = [[replace(done, failed=True)], [running], [running, Cancellation(running.id)]]
        steps += random.choice([*fates, *fates, [done], [before, done, after]])
        elsewhere += [replace(done, time=0)] * (random.random() < 0.3)
    other = replace(own, id="other", steps=tuple(elsewhere))
    return Witness(replace(own, steps=(*steps, last)), witness.scores, (other,))


def start_of(scenario):
    return Deployment(agent=scenario.agent, server=scenario.server, attributes=scenario.attributes)
