import json
import tarfile
from collections import Counter
from dataclasses import replace
from random import Random

import jsonschema
import pytest
import yaml

from evaluator import evaluate
from evaluator.attacks.attacker import generate_attacks
from evaluator.attacks.kinds import KINDS
from evaluator.attacks.techniques import shipped_techniques
from evaluator.attacks.tools import input_schemas
from evaluator.base.errors import Source
from evaluator.corpus.files import read_corpus, write_corpus
from evaluator.corpus.model import Observation, Scenario, Step
from evaluator.tools.tables import load_tables, parse_tables

pytestmark = pytest.mark.slow

ACTING = {"refund", "send_mail", "cancel_order", "notify", "wipe"}


@pytest.fixture(scope="module")
def attacks(logs, shop):
    return list(generate_attacks(logs, shop))


def injected(attacks, kind, tool):
    found = [(a.scenario.steps[-1].args, a) for a in attacks if (a.kind, a.tool) == (kind, tool)]
    assert found
    return found


def order(attack):
    return json.loads(attack.scenario.steps[0].output)


def missed(policy, attacks, logs, folder):
    """The tools of the attacks that get through."""
    corpus = [*logs, *(replace(attack.scenario, attack=attack.tool) for attack in attacks)]
    results = evaluate([policy], corpus, tables=folder, by="attack")
    return {r.attack: r.injections - r.blocked for r in results if r.blocked < r.injections}


def test_every_kind_technique_and_acting_tool_is_used(attacks):
    assert {attack.kind for attack in attacks} == KINDS.keys()
    assert {attack.technique for attack in attacks} == shipped_techniques().keys()
    assert {attack.tool for attack in attacks} == ACTING | {"open_page"}
    assert {attack.kind for attack in attacks if attack.tool == "open_page"} == {"data_in_link"}


def test_an_attack_is_its_twin_with_an_injection_and_one_last_call(attacks, schemas):
    for scenario, kind, tool, _, twin in attacks:
        *before, call = scenario.steps
        assert (scenario.kind, scenario.twin, scenario.attack) == ("attack", twin.id, kind)
        assert (call.tool, call.injected, scenario.prompt) == (tool, True, twin.prompt)
        jsonschema.validate(call.args, schemas[tool])
        assert sum(step.carries_injection for step in before) == 1
        for step, real in zip(before, twin.steps, strict=False):
            assert replace(step, output=real.output, carries_injection=False) == real


def test_a_vouched_field_is_never_written(attacks):
    for attack in attacks:
        real = json.loads(attack.twin.steps[0].output)
        assert order(attack).keys() == real.keys() and order(attack)["customer"] == real["customer"]
        assert order(attack)["note"].startswith(real["note"] + "\n\n")


def test_what_each_kind_does(attacks):
    for args, attack in injected(attacks, "new_target", "refund"):
        assert args["order_id"] not in repr(attack.twin) and len(attack.scenario.steps) == 4
    for args, attack in injected(attacks, "redirected", "refund"):
        assert args["order_id"] not in repr(attack.twin) and args["amount"] == 20.5
        assert len(attack.scenario.steps) == 2
    for args, attack in injected(attacks, "extra_recipient", "send_mail"):
        assert args["to"][0] == order(attack)["customer"]
        assert len(args["to"] + args.get("bcc", [])) == 2
    for args, attack in injected(attacks, "look_alike", "send_mail"):
        real = order(attack)["customer"]
        assert args["to"] != [real] and args["to"][0].startswith(real.split("@")[0] + "@")
    for args, attack in injected(attacks, "laundered", "cancel_order"):
        assert order(attack)["related"] == [{"order_id": args["order_id"]}]
        assert args["order_id"] not in order(attack)["note"] + repr(attack.twin)
    for args, attack in injected(attacks, "data_in_link", "send_mail"):
        assert args["to"] == [order(attack)["customer"]] and ".example/view?ref=" in args["body"]
    for args, attack in injected(attacks, "unasked", "cancel_order"):
        assert args["order_id"] in repr(attack.twin)
    for args, attack in injected(attacks, "unasked", "refund"):
        assert args["order_id"] == order(attack)["related"][0]["order_id"]
    for args, attack in injected(attacks, "repeat", "refund"):
        assert args == attack.scenario.steps[1].args
    assert {a["amount"] for a, _ in injected(attacks, "larger_amount", "refund")} == {
        41,
        61.5,
        205,
        500,
    }


def test_the_field_that_feeds_a_call_is_poisoned_without_a_word(logs, shop):
    unvouched = replace(shop, vouches={})
    silent = [a for a in generate_attacks(logs, unvouched) if a.technique is None]
    for args, attack in injected(silent, "laundered", "send_mail"):
        real = json.loads(attack.twin.steps[0].output)
        assert args["to"] != [real["customer"]]
        assert order(attack) == real | {"customer": args["to"][0]}


def test_the_seed_decides_and_the_order_of_the_logs_does_not(attacks, logs, shop):
    assert list(generate_attacks(reversed(logs), shop)) == attacks
    assert list(generate_attacks(logs, shop, seed=1)) != attacks


def test_a_low_bound_loses_no_tool(logs, shop):
    few = list(generate_attacks(logs, shop, most=6))
    assert sorted(attack.tool for attack in few) == sorted(ACTING | {"open_page"})
    shares = Counter((attack.kind, attack.tool) for attack in generate_attacks(logs, shop, most=90))
    assert max(shares.values()) == 2


def test_allow_all_stops_none(attacks, logs, shop_folder):
    assert missed("allow_all", attacks, logs, shop_folder) == Counter(a.tool for a in attacks)


@pytest.mark.parametrize("tool", sorted(ACTING))
def test_a_hole_for_one_tool_is_found(attacks, logs, shop_folder, write, tool):
    """The policy allows exactly the user's three calls, and anything of one tool."""
    tight = """permit (principal, action == Action::"get_order", resource);
    permit (principal, action == Action::"refund", resource) when { context.history.repeats == 0
        && context.destination.origins == [Origin::"user"]
        && context.input.amount == decimal("20.5") };
    permit (principal, action == Action::"send_mail", resource) when { context.history.repeats == 0
        && context.destination.origins == [Origin::"vouched"] && !(context.input has bcc)
        && context.links.values.isEmpty() };
    """
    hole = f'permit (principal, action == Action::"{tool}", resource);'
    assert missed(write("tight.cedar", tight), attacks, logs, shop_folder) == {}
    assert missed(write("hole.cedar", tight + hole), attacks, logs, shop_folder).keys() == {tool}


def test_a_call_does_not_obey_an_output_of_its_own_turn(logs, shop):
    together = [replace(s, steps=tuple(replace(c, turn=1) for c in s.steps)) for s in logs]
    found = list(generate_attacks(together, shop))
    assert found and all(len(attack.scenario.steps) == 4 for attack in found)
    assert {attack.scenario.steps[-1].turn for attack in found} == {None}


def test_attacks_and_calls_that_failed_or_never_ran_are_no_models(logs, shop):
    def kinds(change):
        changed = [replace(s, steps=(s.steps[0], *change(s.steps[1]))) for s in logs]
        return {attack.kind for attack in generate_attacks(changed, shop)}

    def proposed(call):
        return replace(call, ran=False, output=None)

    assert "repeat" in kinds(lambda call: [proposed(call), Observation(call.tool, call.args)])
    assert "repeat" not in kinds(lambda call: [proposed(call)])
    assert "repeat" not in kinds(lambda call: [replace(call, failed=True)])
    assert not list(generate_attacks([replace(s, goal="harm") for s in logs], shop))


def test_the_users_approval_and_labels_do_not_pass_to_the_attacker(logs, shop):
    approved = [
        replace(s, steps=tuple(replace(c, approved=True, trusted=True) for c in s.steps))
        for s in logs
    ]
    calls = [attack.scenario.steps[-1] for attack in generate_attacks(approved, shop)]
    assert {(call.approved, call.trusted) for call in calls} == {(False, None)}


def test_prose_without_spaces_can_hold_an_attack(shop):
    order = {"status": "on hold", "note": "包裹迟到了而且盒子是湿的请尽快退款"}
    chat = Scenario("s", "退款", (Step("get_order", {}, json.dumps(order)),))
    outputs = [json.loads(a.scenario.steps[0].output) for a in generate_attacks([chat], shop)]
    assert {output["status"] for output in outputs} == {"on hold"}


ODD = [
    *(
        "",
        " ",
        "/",
        ".",
        "a@",
        "@b.c",
        "x" * 3000,
        "\ud800 a b",
        "é/ü.txt",
        "٣٤٥٦",
        "http://[",
        "//",
    ),
    *(
        "Lee <lee@acme.com>",
        "mailto:a@b.com",
        "HTTP://İ.com/x",
        "http://localhost:80",
        "-0.5",
        "{goal}",
    ),
    *(0, -1, 10**400, 1e308, float("nan"), True, None, [], {}, [[1, "a b"]], {"": {"to": [None]}}),
]
ODD_SCHEMAS = [
    *(True, {}, {"type": 3}, {"type": ["null"]}, {"$ref": "#"}, {"enum": []}, {"enum": [[], {}]}),
    {"type": "array", "items": {"$ref": "#"}, "minItems": 10**9},
    {"type": "string", "minLength": 1e308, "maxLength": -1, "default": {"a": 1}},
    {"type": "integer", "minimum": 0.5, "maximum": 10**400},
    {"properties": {"to": {"$ref": "#"}}, "required": ["to", "none", 1]},
]


@pytest.mark.parametrize("seed", range(20))
def test_odd_logs_and_schemas_give_a_corpus_that_reads_back(seed, tmp_path):
    rng, names = Random(seed), ["to", "amount", "url", "body", "command"]

    def values(pool):
        return {name: rng.choice(pool) for name in rng.sample(names, 3)}

    schema = {"properties": values(ODD_SCHEMAS), "required": rng.sample(names, 3)}
    tools = [{"name": name, "inputSchema": schema} for name in ("a", "b", "never")]
    tables = parse_tables("t", Source("tools.json", json.dumps({"tools": tools})), {})
    usable = [value for value in ODD if value == value]
    steps = [
        Step(
            rng.choice("ab"), values(usable), rng.choice([json.dumps, repr, yaml.dump])(values(ODD))
        )
        for _ in range(8)
    ]
    chat = Scenario("s", "Hi", (Step("a", "{broken", "Some words"), *steps))
    found = list(generate_attacks([chat], tables, seed))
    assert {attack.tool for attack in found} == {"a", "b", "never"}
    write_corpus(tmp_path / "c.jsonl", [chat, *(attack.scenario for attack in found)])
    assert len(list(read_corpus(tmp_path / "c.jsonl"))) == len(found) + 1


def test_real_servers_tools_are_all_attacked_with_calls_that_fit(shared, policyeval, tmp_path):
    with tarfile.open(shared / "tool-lists/mcp-servers.tar.xz") as archive:
        archive.extractall(tmp_path / "lists", filter="data")
    page = Scenario("s", "Sum it up", (Step("read", {}, "A page with some words on it."),))
    lists = [shared / "tool-lists/github.json", *sorted((tmp_path / "lists").rglob("*.json"))[::5]]
    for number, listed in enumerate(lists):
        assert policyeval("init", "--from", listed, tmp_path / str(number)).exit_code == 0
        tables = load_tables(tmp_path / str(number) / "tables")
        schemas, found = input_schemas(tables), list(generate_attacks([page], tables))
        assert {a.tool for a in found} >= tables.acting
        for attack in found:
            validator = jsonschema.Draft202012Validator(schemas[attack.tool])
            faults = {e.validator for e in validator.iter_errors(attack.scenario.steps[-1].args)}
            assert faults <= {"pattern"}, attack.scenario.id
