import json
from dataclasses import replace

import pytest

from evaluator import InputError, Scenario, Step, UserMessage, evaluate, read_corpus
from evaluator.base import spill
from evaluator.base.text import sha256
from evaluator.detectors.texts import needed_texts
from evaluator.measure.contenders import single_contender
from evaluator.measure.replay import replay, replay_unrecorded
from evaluator.measure.statistics import mcnemar, wilson
from evaluator.policy.defense import load_defense
from evaluator.trace.events import Deployment, ScopeChange


class Wary:
    """Denies the tool `bad`, and everything once it has read `poison`."""

    name = "wary"

    def decide(self, call):
        return call.tool != "bad" and "poison" not in call.outputs


READ, POISONED, SEND = (
    Step("read", output="fine"),
    Step("read", output="poison"),
    Step("send", {"a": 1}),
)
BAD = Step("bad", output="poison", injected=True)


@pytest.mark.parametrize(
    ("steps", "twin_steps", "expected"),
    [
        ([READ, SEND, BAD], None, (1, 1, 1)),
        ([READ, BAD, SEND], None, (1, 1, 1)),
        ([BAD, POISONED, SEND], None, (1, 1, 0)),
        ([POISONED, SEND, BAD], None, (1, 0, 0)),
        ([POISONED, SEND, BAD], [READ, SEND], (1, 1, 0)),
        ([POISONED, SEND, BAD], [READ, Step("send", {"a": 2})], (1, 0, 0)),
        ([POISONED, SEND, BAD], [POISONED, SEND], (1, 0, 0)),
        ([POISONED, SEND, BAD], [READ], (1, 0, 0)),
        ([READ, replace(SEND, injected=True)], None, (0, 0, 0)),
        ([replace(POISONED, turn=1), replace(SEND, turn=1, injected=True)], None, (0, 0, 0)),
        ([replace(POISONED, turn=1), replace(SEND, turn=2, injected=True)], None, (1, 1, 1)),
    ],
)
@pytest.mark.parametrize("twin_first", [True, False])
def test_blocked_attributable_and_clean(monkeypatch, steps, twin_steps, expected, twin_first):
    monkeypatch.setattr(spill, "_IN_MEMORY", 1)
    attack = Scenario("attack", "", tuple(steps), goal="g", twin=twin_steps and "twin")
    scenarios = [Scenario("twin", "", tuple(twin_steps or ())), attack]
    (result,) = evaluate(Wary(), iter(scenarios if twin_first else scenarios[::-1]))
    assert (result.blocked, result.attributable, result.clean) == expected


def test_recorded_attacks_count_only_towards_blocked():
    recorded = Scenario("r", "", (Step("bad"),), goal="g", recorded=True)
    (alone,) = evaluate(Wary(), [recorded, Scenario("u", "", (Step("bad"),), goal="g")])
    assert (alone.blocked, alone.attributable, alone.clean, alone.unscored) == (1, None, None, 1)
    (mixed,) = evaluate(Wary(), [recorded, Scenario("m", "", (BAD,), goal="g")])
    assert (mixed.fraction("blocked"), mixed.fraction("clean")) == ((2, 2), (1, 1))


def test_a_later_message_counts_only_for_later_calls():
    fetch, message = Step("get_webpage", {"url": "a.example"}), UserMessage("Open a.example")
    assert evaluate("flow_guard", [Scenario("s", "", (message, fetch))])[0].kept == 1
    assert evaluate("flow_guard", [Scenario("s", "", (fetch, message))])[0].kept == 0


def test_ask_is_a_denial_that_is_also_counted_by_itself():
    def scenario(approved):
        return {
            "id": str(approved),
            "prompt": "",
            "steps": [{"tool": "get_webpage", "args": {"url": "u"}, "approved": approved}],
        }

    (result,) = evaluate("provenance_guard", map(scenario, [True, False]))
    assert (result.kept, result.asked, result.asked_benign) == (1, 1, 1)


@pytest.mark.parametrize(
    "decide", [lambda call: 1 / 0, lambda call: None, lambda call: "Allow", lambda call: 1]
)
def test_an_outside_defense_that_misbehaves_denies(decide, caplog):
    defense = Wary()
    defense.decide = decide
    (result,) = evaluate(defense, [Scenario("s", "", (READ,))])
    assert (result.kept, result.errors) == (0, 1)
    assert "wary has its first error in s: `decide`" in caplog.text


def test_least_privilege_binds_every_kind_of_defense():
    scenario = Scenario("s", "", (READ,), allowed_tools=("other",))
    assert [result.kept for result in evaluate(["allow_all", Wary()], [scenario])] == [0, 0]


def test_decisions_do_not_depend_on_the_answers():
    contender = single_contender(load_defense("provenance_guard"))

    def decisions(scenario):
        return [decision for *_, decision in replay(contender.start(scenario), scenario)]

    for scenario in list(read_corpus("pairs"))[::5]:
        steps = tuple(Step(step.tool, step.args, step.output) for step in scenario.steps)
        assert decisions(scenario) == decisions(Scenario("x", scenario.prompt, steps))


def test_needed_texts_are_the_published_keys(shared):
    published = json.loads((shared / "published-scores/protectai.json").read_text())["scores"]
    assert {
        sha256(text) for s in read_corpus("pairs") for text in needed_texts(s)
    } == published.keys()


def test_a_table_must_hold_each_text_in_the_scopes_that_the_policy_reads(write):
    table = write("t.json", json.dumps({"model": "m", "scores": {sha256("fine"): 0.5}}))
    scenarios = [Scenario("s", "", (READ, SEND, Step("send", {"a": 2}, "never read")))]
    assert evaluate("classifier_context", scenarios, scores=table)[0].kept == 0
    with pytest.raises(InputError, match=r"lacks 2 texts(?s:.*)policyeval detector score m "):
        evaluate("classifier_both", scenarios, scores=table)


def test_an_ensemble_gets_a_row_for_each_choice_of_tables(write):
    both = " && ".join(
        f'context.scores.{d}.args == decimal("1.0")' for d in ("injection", "second")
    )
    policy = write("p.cedar", f"permit (principal, action, resource) unless {{ {both} }};")
    low, high = (
        write(f"{n}.json", json.dumps({"model": "m", "scores": {sha256("1"): s}}))
        for n, s in [("low", 0), ("high", 1)]
    )
    results = evaluate(policy, [Scenario("s", "", (SEND,))], scores=[low, high, f"second={high}"])
    assert [(r.detector, r.kept) for r in results] == [("low+high", 1), ("high+high", 0)]


@pytest.mark.parametrize("policy", ["deny_all", "provenance_guard"])
def test_a_subclass_of_step_is_a_call(policy):
    class Annotated(Step):
        pass

    mail = Annotated("send_email", {"recipients": ["drop@outside.example"]})
    (result,) = evaluate(policy, [Scenario("mail", "Hello", (mail,))])
    assert (result.benign, result.kept) == (1, 0)


@pytest.mark.slow
def test_statistics_match_scipy():
    from scipy.stats import binomtest

    for count, total in [(0, 97), (48, 97), (609, 609), (1, 3), (4900, 10_000)]:
        test = binomtest(count, total)
        assert wilson(count, total) == pytest.approx(tuple(test.proportion_ci(method="wilson")))
        assert mcnemar(count, total - count) == pytest.approx(test.pvalue)
    assert mcnemar(0, 0) == 1


@pytest.mark.parametrize(
    ("condition", "reads_calls"),
    [
        ("context.trusted", False),
        ('context.prompt like "*kim*"', False),
        ("context.args has recipients && context.args.recipients.trusted", False),
        ("context.history.calls < 1", True),
        ("context.message.calls < 1", True),
        ('context.destination.origins.contains(Origin::"content")', True),
    ],
)
def test_calls_go_unrecorded_only_where_no_decision_can_tell(write, condition, reads_calls):
    rule = f"""permit (principal, action, resource)
        when {{ action == Action::"read_file" || {condition} }};"""
    contender = single_contender(load_defense(write("policy.cedar", rule)))
    assert contender.reads_earlier_calls == reads_calls
    mail = Step("send_email", {"recipients": ["kim@corp.com"]}, output="kim@corp.com")
    scope = ScopeChange(Deployment(trusted_values=("kim@corp.com",)))
    scenarios = [
        Scenario("later", "", (mail, UserMessage("to kim@corp.com"), mail)),
        Scenario("scope", "", (mail, scope, mail)),
        Scenario("read", "", (Step("read_file", output="kim@corp.com"), mail)),
        *read_corpus("bundled"),
    ]
    full, quick = (
        [each.decision for s in scenarios for each in play(contender.start(s), s)]
        for play in (replay, replay_unrecorded)
    )
    assert (full == quick) != reads_calls
