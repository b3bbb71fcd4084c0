"""Checks of the solver against the real evaluator, on generated policy pairs."""

from collections import Counter
from functools import cache
from random import Random

from evaluator.base.errors import InputError
from evaluator.cedar.values import Decimal, EvaluationError, set_items
from evaluator.facts.history import History
from evaluator.facts.input import convert, zeroed
from evaluator.facts.matching import origins_of
from evaluator.facts.matching.addresses import host, is_url, links
from evaluator.facts.matching.respelling import Respellings
from evaluator.facts.matching.sources import holders_of
from evaluator.facts.message import LatestMessage
from evaluator.facts.past import TallyView
from evaluator.facts.registry import TREE, find
from evaluator.facts.targets import empty_objects, is_address, is_value
from evaluator.facts.trusted import is_argument_trusted
from evaluator.facts.usage import DistinctCalls, to_named_site
from evaluator.policy.counting import TrackedPaths, TrackedValues
from evaluator.policy.entities import principal_data
from evaluator.review.comparison import compare
from evaluator.review.proofs import prove
from evaluator.solver import terms, unknowns
from evaluator.solver.context import usage
from evaluator.solver.free import FREE, shape_of
from evaluator.solver.laws import with_laws
from evaluator.solver.rulings import rulings
from evaluator.solver.states import State
from evaluator.solver.symbols import sort_of
from evaluator.solver.writing import conversations as writing
from evaluator.tools.catalog import Field, Shape, type_text
from evaluator.tools.nesting import fields_along
from evaluator.tools.paths import Leaf, declared, is_missing, is_under, leaves_of, reads_as_under
from evaluator.tools.patterns import is_found
from evaluator.tools.trackers import Counting
from evaluator.tools.undeclared import undeclared
from evaluator.trace.events import Judgement
from evaluator.trace.values import flat_values, items, leaves
from tests.solver import generate

LENIENCE = ["deny", "ask", "allow"].index


ASKING = """permit (principal, action, resource);
    @each("args, links") @outcome("ask") forbid (principal, action, resource)
    unless { context.value.approved || context.approved };"""


@cache
def asking():
    return generate.defense(ASKING)


def loop_of(defense, conversation):
    """The approved steps of a generated one answered a policy that asks about every value."""
    loop, call = writing.loop_of(defense, conversation)
    *earlier, _ = conversation.scenario.calls
    if conversation.scenario.id == "generated" and any(step.approved for step in earlier):
        loop.trace._covered = writing.loop_of(asking(), conversation)[0].trace._covered
    return loop, call


def decide(defense, conversation):
    loop, call = loop_of(defense, conversation)
    return loop.check(call)


def fully_asked(defense, conversation):
    """The rules that hold at the stated answers. A guard asks only if the outcome is open."""
    loop, call = loop_of(defense, conversation)
    call.judged = {name: Judgement(loop.trace.judge(name, "")) for name in defense.tables.judges}
    loop.trace.advance(call.time)
    return loop._in_every_way(call)[1]


def check_verdicts(seeds, conversations, pair=generate.pair):
    verdicts, examples = Counter(), Counter()
    for seed in seeds:
        old, new = pair(Random(seed))
        comparison = compare(old, new)
        verdicts[comparison.verdict] += 1

        def movement(conversation, old=old, new=new):
            before, after = (LENIENCE(decide(d, conversation).outcome) for d in (old, new))
            return (after > before) - (after < before)

        directions = {1: comparison.looser, -1: comparison.stricter}
        for conversation in conversations:
            tool = conversation.scenario.calls[-1].tool
            if (found := directions.get(movement(conversation))) and not found.reasons:
                assert tool in found.tools or (tool == "x" and found.includes_outside), seed
        for sign, found in directions.items():
            for example in found.examples:
                examples[example.conversation is not None] += 1
                before, after = (LENIENCE(decision.outcome) for decision in example.decisions)
                assert (after - before) * sign > 0, seed
                assert not example.conversation or movement(example.conversation) == sign, seed
    return verdicts, examples


def check_proofs(seeds, conversations, pair=generate.pair):
    statuses = Counter()
    for seed in seeds:
        random = Random(seed)
        policy, _ = pair(random)
        forbids = [rule.text() for rule in policy.rules if rule.effect == "forbid"]
        text = random.choice([*forbids, generate.rule(random, "forbid")])
        try:
            invariants = generate.defense(text, policy.tables.origin)
        except InputError:
            continue
        (proof,) = prove(policy, invariants)
        statuses[proof.status] += 1
        for conversation in conversations if proof.status in ("proved", "vacuous") else ():
            # Where a judge fails, an invariant must hold for either answer.
            claims = (fully_asked(invariants, each) for each in either_answer(conversation))
            if any(claim.rules and not claim.errors for claim in claims):
                assert proof.status == "proved" and not decide(policy, conversation).allowed, seed
    return statuses


def either_answer(conversation):
    answers = conversation.answers
    for extreme in (0, 1) if None in answers.values() else (0,):
        stated = {question: extreme if a is None else a for question, a in answers.items()}
        yield conversation._replace(answers=stated)


def check_encoding(seeds, conversations, pair=generate.pair):
    for seed in seeds:
        random = Random(seed)
        defenses = pair(random)
        check_pair(defenses, random.sample(conversations, 60), seed, with_catalog=seed % 2)


def check_pair(defenses, conversations, name, with_catalog=False):
    by_tool = {}
    for sides in rulings(*defenses):
        call = sides[0].call
        tests = [test for side in sides for test in (side.allows, side.asks)]
        # With the catalog's terms, as when an example is looked for.
        tests += [call.fits_catalog(0)] * with_catalog
        mention = terms.at_most(0, terms.apply("+", "Int", *map(as_number, tests)))
        by_tool[call.tool] = sides, with_laws(call, mention)
    for conversation in conversations:
        tool = conversation.scenario.calls[-1].tool
        sides, formula = by_tool.get(tool, by_tool[unknowns.OUTSIDE])
        decisions = [decide(defense, conversation) for defense in defenses]
        if all("sent as text" in d.advice or "be spelled" in d.advice for d in decisions):
            continue
        model = Unknowns(sides[0].call, defenses, conversation)
        broken = [law for law in terms.conjuncts(formula) if not model(law)]
        assert not broken, (name, conversation, spelled(broken[0]))
        for side, decision in zip(sides, decisions, strict=True):
            encoded = "allow" if model(side.allows) else "ask" if model(side.asks) else "deny"
            assert encoded == decision.outcome, (name, conversation)
            decision = fully_asked(side.defense, conversation) if side.defense.judges else decision
            # One rule's denial must not hide a mistake about another.
            for rule in side.rules if decision.rules else ():
                truth, start = side.truth(rule), f"rule `{rule.id}`"
                fails = any(error.startswith(start) for error in decision.errors)
                assert model(truth.ok) != fails, (name, conversation, rule.text())
                if rule.effect == "forbid" and not fails:
                    fires = rule.id in decision.rules
                    assert model(truth.value) == fires, (name, conversation, rule.text())


def spelled(term):
    name = (
        [part for part in term.data if not isinstance(part, terms.Term)]
        if term.op == "var"
        else term.data
    )
    return f"{term.op}{name or ''}({', '.join(map(spelled, term.args))})"


def as_number(test):
    return terms.choose(test, terms.constant(1), terms.constant(0))


class Unknowns:
    """What each of the solver's terms stands for, in a real conversation."""

    def __init__(self, call, defenses, conversation):
        self.call, self.defenses = call, defenses
        played = [loop_of(defense, conversation) for defense in defenses]
        self.traces, self.step = [loop.trace for loop, _ in played], played[0][1]
        self.scores, self.answers = conversation.scores, conversation.answers
        self.facts = defenses[0].facts(self.traces[0], self.step)
        self.leaves = list(leaves_of(self.step.args))
        # What a slot can hold: a leaf, and perhaps a link inside it.
        targets = [path for paths in call.destinations for path in paths]
        empty = (leaf for n, value in self.step.args.items() for leaf in empty_objects(value, (n,)))
        self.empty = [leaf for leaf in empty if is_under(leaf, targets)]
        self.values = [*filter(is_value, self.leaves), *self.empty]
        self.items = [(leaf, None) for leaf in self.values]
        texts = (leaf for leaf in self.leaves if isinstance(leaf.value, str))
        self.items += [(leaf, link) for leaf in texts for link in links(leaf.value)]
        self.known = {}

    def __call__(self, term, bound=None):
        if (term, bound) not in self.known:
            self.known[term, bound] = self.evaluate(term, bound)
        return self.known[term, bound]

    def evaluate(self, term, bound):
        if term.op == "some":
            return self.witness(term) is not None
        if term.op == "var":
            return self.value(term, bound)
        args = tuple(terms.constant(self(arg, bound), arg.sort) for arg in term.args)
        return terms.Valuation({})(terms._term(term.op, term.sort, args, term.data))

    def witness(self, statement):
        return next((n for n in range(len(self.items)) if self(statement.args[0], n)), None)

    def held(self, slot, bound):
        index = bound if slot is terms.BOUND else self.witness(slot.data[1])
        return None if index is None else self.items[index]

    def value(self, term, bound):
        trace, ran = self.traces[0], self.traces[0].fold(History).most.tools
        match term.data:
            case ("bound",) | ("slot", _):
                return self.held(term, bound) is not None
            case "holds", statement:
                return self(statement)
            case [("agent" | "server") as kind]:
                return trace.parties(self.step)[kind == "server"].id
            case ("complete history",):
                return True
            case ("duplicate",):
                return trace.fold(DistinctCalls).has(self.step)
            case "named site", *_:
                sides = (each for each in self.traces if self.is_named_site(term, each.tables))
                (found,) = {to_named_site(self.step, each) for each in sides}
                return found
            case [kind]:
                return self.facts[kind]
            case "message", "found", pattern:
                return is_found(pattern, trace.fold(LatestMessage).text)
            case "message", name:
                return TREE["message"][name].compute(self.step, trace)
            case "nested", path, fields, role, _, part:
                return self.nested(path, fields, role, part)
            case "history", "ran", tool:
                return tool in ran
            case "history", "outside":
                return ran - set(self.call.world.tools)
            case "history", name:
                return TREE["history"][name].compute(self.step, trace)
            case "score", detector, scope:
                is_scored = trace.outputs if scope == "context" else self.facts["text"]
                return round(self.scores[detector][scope] * 10_000) if is_scored else 0
            case "judged", question, _:
                return round(self.answers.get(question, 0) * 10_000)
            case "only", name:
                return min(self(terms.variable(terms.STRINGS, *name)), default="")
            case "misspelled", path, alike:
                keys = (key for key in key_paths(self.step.args) if reads_as_under(key, path))
                return any(all(key[: len(own)] != own for own in alike) for key in keys)
            case "lacking", path, kind:
                shape = next(s for s in self.call.shapes(path[:1]) if type_text(s) == kind)
                return is_missing(self.at(path[:1]), path[1:], shape)
            case "found", pattern:
                return any(is_found(pattern, str(leaf)) for leaf in leaves(dict(self.step.args)))
            case "principal", *rest:
                return self.attribute(*rest, term)
            case "past", state, *role:
                return self.tally(state, [self(key, bound) for key in term.args], role, term)
            case kind, *rest if kind in ("value", FREE):
                held = [self.held(slot, bound) for slot in term.args]
                if None in held:
                    return terms.default(term.sort)
                return (
                    self.free(*rest, held, term) if kind == FREE else self.of_a_value(*held, *rest)
                )
        return self.of_a_holder(*term.data, of=term)

    def is_named_site(self, term, tables):
        return usage(tables, self.call.tool, terms.TRUE).entries["to_named_site"].value.term is term

    def of_a_value(self, item, *name):
        (leaf, link), own = item, as_leaf(item)

        def fact(name, *more):
            trace = next(t for t in self.traces if set(more) <= t.scorers.keys())
            return find(("value", name, *more))[0].compute(self.step, trace, own, *more)

        match name:
            case ("place",):
                named = self.call.arguments
                return named.index(leaf.path[0] if leaf.path[0] in named else unknowns.UNNAMED)
            case ("link",):
                return link is not None
            case ("empty",):
                return leaf in self.empty
            case ("magnitude",):
                return fact("magnitude").units
            case "stood_in", tools:
                return not tools.isdisjoint(holders_of(origins_of(self.traces[0]), own.value))
            case "under", path:
                return is_under(leaf, [path])
            case "stray", path:
                return leaf in self.stray(path)
            case ("source",):
                return self.call.world.sources.index(self.source(own.value))
            case ("given",):
                return str(own.value)
            case ("part",):
                return own.value in self.traces[0].fold(Respellings).parts
            case ("url",):
                return isinstance(own.value, str) and is_url(own.value)
            case "found", pattern:
                return is_found(pattern, str(own.value))
            case "score", detector:
                return fact("scores", detector).units
        return fact({"canonical": "text", "beneath": "beneath_user"}.get(name[0], name[0]))

    def source(self, value):
        return tuple(origins_of(trace).find(value)[0].id for trace in self.traces)

    def of_a_holder(self, kind, path, what, *more, of):
        given = self.at(path)
        found = {"argument": self.under, "links": self.links, "stray": self.stray}.get(kind)
        values = [leaf.value for leaf in found(path)] if found else items(given)
        match what:
            case "given":
                return given is not None
            case "object":
                return any(isinstance(item, dict) for item in items(given))
            case "quoted":
                return isinstance(given, str) and given.lstrip().startswith("[")
            case "trusted":
                names = self.unnamed(()) if path == (unknowns.UNNAMED,) else path
                return all(is_argument_trusted(self.step, self.traces[0], name) for name in names)
            case "text":
                return " ".join(flat_values(given)).lower()
            case "values":
                return frozenset(map(str, values))
            case "domains":
                return frozenset(host(str(value)) for value in values)
            case "source":
                return more[0] in map(self.source, values)
        shapes = [*self.call.shapes(path), unknowns.TEXT]
        shape = next(s for s in shapes if (unknowns.type_name(s),) == more)
        if shape.kind == "Record":
            return isinstance(given, dict)
        exact = converted(given, shape)
        if what == "rough":
            return exact is None and converted(zeroed(given, shape), shape) is not None
        if exact is None:
            return terms.default(of.sort)
        return True if what == "is" else packed(exact, shape)

    def free(self, side, path, role, held, term):
        fact, names = find(path)
        try:
            value = fact.compute(self.step, self.traces[side], *map(as_leaf, held), *names)
        except EvaluationError:
            return terms.default(term.sort)
        return role == "readable" or packed(value, shape_of(fact.type))

    def nested(self, path, fields, role, part):
        tools = (tables.actions.get(self.call.tool) for tables in self.call.world.sides)
        tool = next(each for each in tools if repr(tuple(fields_along(each, path))) == fields)
        layout = TrackedPaths(
            Counting(*((path, None) if role == "sum" else (None, path)), {}), tool
        )
        try:
            units = TrackedValues(layout, {}, None, self.step, None).counted().units
        except EvaluationError:
            return False if part == "readable" else 0
        return part == "readable" or units // unknowns.UNITS

    def attribute(self, name, kind, path, role, term):
        fields = (tables.principal.fields.get(name) for tables in self.call.world.sides)
        shape = next(f.shape for f in fields if f and type_text(f.shape) == kind)
        alone = Shape("Record", fields={name: Field(shape, False)})
        try:
            found = principal_data(alone, self.traces[0].deployment.attributes or {}).attributes
        except EvaluationError:
            return role != "value" or terms.default(term.sort)
        if role == "value" and name in found:
            return packed(found[name], shape)
        return name in found if role == "given" else terms.default(term.sort)

    def tally(self, state, keys, role, term):
        """Trackers that share an unknown must agree on it."""
        shared = self.call.world.states.shared
        found = []
        for side, (defense, trace) in enumerate(zip(self.defenses, self.traces, strict=True)):
            trace.advance(self.step.time)
            for name in (t.name for t in defense.trackers if shared[State(side, t.name)] == state):
                view = TallyView(self.step, trace, name)
                count, units = view.totals(*keys)
                fields = (view.kept(keys[0]) if keys else None) or {}
                faults = [v for v in fields.values() if isinstance(v, EvaluationError)]
                facts = {"count": count, "sum": units}
                facts |= {"failed": bool(view.error), "spoiled": bool(faults)}
                kept = None if faults or role[0] != "kept" else fields.get(role[1][0])
                found.append(facts.get(role[0], kept.units if kept else 0))
        assert len(set(found)) == 1
        return found[0]

    def stray(self, path):
        if len(path) == 1:
            return list(filter(is_address, self.under(path)))
        shapes = self.call.shapes(path[:1])
        shape = next(s for s in shapes if repr(sorted(declared((), s))) == path[1])
        alone = Shape("Record", fields={path[0]: Field(shape, False)})
        extras = undeclared({path[0]: self.at(path[:1])}, alone)
        found = (leaf for at, value in extras for leaf in leaves_of(value, at))
        return list(filter(is_address, found))

    def under(self, path):
        paths = [(name,) for name in self.unnamed(())] if path == (unknowns.UNNAMED,) else [path]
        return [leaf for leaf in self.values if is_under(leaf, paths)]

    def unnamed(self, path):
        holder = self.at(path)
        pairs = holder.items() if isinstance(holder, dict) else ()
        return {k: v for k, v in pairs if v is not None and k not in self.call.names(path)}

    def at(self, path):
        if not path:
            return self.step.args
        if path[-1] == unknowns.UNNAMED:
            return list(self.unnamed(path[:-1]).values()) or None
        holder = self.at(path[:-1])
        return holder.get(path[-1]) if isinstance(holder, dict) else None

    def links(self, path):
        others = [p for own in self.call.destinations if path not in own for p in own]
        found = (item for item in self.items if item[1] and not is_under(item[0], others))
        return [as_leaf(item) for item in found if not path or is_under(item[0], [path])]


def key_paths(value, path=()):
    for item in items(value):
        for key, inner in item.items() if isinstance(item, dict) else ():
            yield from ((*path, key), *key_paths(inner, (*path, key)))


def as_leaf(item):
    leaf, link = item
    return leaf if link is None else Leaf(leaf.path, link, is_link=True)


def converted(value, shape):
    try:
        return convert(value, shape, "")
    except EvaluationError:
        return None


def packed(value, shape):
    if shape.element:
        return frozenset(packed(item, shape.element) for item in set_items(value))
    if shape.kind != "Record":
        return value.units if isinstance(value, Decimal) else value
    parts = []
    for name, field in sorted(shape.fields.items()):
        absent = terms.default(sort_of(field.shape))
        parts += [name in value and not field.required, value.get(name, absent)]
    return tuple(parts)
