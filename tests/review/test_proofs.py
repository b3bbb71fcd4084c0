import pytest

from evaluator.base import shipped
from evaluator.base.errors import Source
from evaluator.policy.defense import Defense, load_defense
from evaluator.review.proofs import load_invariants, prove
from tests.solver.generate import defense

ALLOW = "permit (principal, action, resource);"
PAY = 'forbid (principal, action == Action::"pay", resource)'
LARGE = 'context.input.amount.greaterThan(decimal("100.0"))'
GUARD = f"{ALLOW} {PAY} unless {{ context.trusted }};"
ASKING = f'{ALLOW} @outcome("ask") {PAY} unless {{ context.approved }};'
WITH_INVARIANTS = sorted(shipped.files("policies/invariants", [".cedar"]))


def proof(policy, invariant, seconds=10):
    (found,) = prove(defense(policy), defense(f"{PAY} {invariant};"), seconds)
    return found


@pytest.mark.parametrize(
    ("policy", "invariant", "status"),
    [
        (GUARD, "unless { context.args.to.trusted }", "proved"),
        (GUARD, f"when {{ {LARGE} }}", "refuted"),
        (GUARD, f"when {{ {LARGE} && !context.trusted }}", "proved"),
        (GUARD, "when { context.history.calls < 0 }", "vacuous"),
        (ASKING, "unless { context.approved }", "proved"),
        (ASKING, "", "refuted"),
        (f"{ALLOW} {PAY} when {{ {LARGE} }};", f"when {{ {LARGE} }}", "proved"),
    ],
)
def test_status(policy, invariant, status):
    assert proof(policy, invariant).status == status


def test_a_refutation_is_an_allowed_call_that_the_invariant_describes():
    (example,) = proof(GUARD, f"when {{ {LARGE} }}").found.examples
    assert example.conversation.scenario.calls[-1].args["amount"] > 100
    assert example.decisions[0].allowed and not example.decisions[1].errors


def test_a_call_that_the_invariant_cannot_read_refutes_it():
    policy = f'{ALLOW} {PAY} when {{ context.args.to.text == "eve" }};'
    (example,) = proof(policy, 'when { context.input.to == "eve" }').found.examples
    assert example.decisions[0].allowed and example.decisions[1].errors


def test_running_out_of_time_proves_nothing():
    policy = f'{ALLOW} {PAY} when {{ context.text like "*a*" }};'
    assert proof(policy, 'when { context.text like "*ab*" }', 0).status == "unknown"


def test_every_shipped_policy_that_stops_anything_has_invariants():
    assert {*WITH_INVARIANTS, "allow_all"} == set(shipped.files("policies", [".cedar"]))


@pytest.mark.slow
@pytest.mark.parametrize("name", [*WITH_INVARIANTS, "coding_agent"])
def test_shipped_invariants_hold_and_can_fail(name):
    policy = load_defense(name)
    invariants = load_invariants(policy, None)
    unguarded = Defense(Source("allow", ALLOW), policy.tables)
    assert {proof.status for proof in prove(policy, invariants)} == {"proved"}
    assert {proof.status for proof in prove(unguarded, invariants)} == {"refuted"}


def test_the_command_proves(policyeval, report):
    result = policyeval("prove", "flow_guard", "--format", "json")
    assert result.exit_code == 0 and report(result, "proof")["proved"]


def test_the_command_refutes_with_a_call(policyeval, report):
    args = ("prove", "flow_guard", "--invariants", "deny_egress")
    result = policyeval(*args)
    assert result.exit_code == 1
    assert "no-money-leaves: refuted" in result.stdout and "send_money(" in result.stdout
    (example,) = report(policyeval(*args, "--format", "json"), "proof")["invariants"][0]["examples"]
    assert example["policy"]["outcome"] == "allow"


def test_a_setting_counts(policyeval):
    assert policyeval("prove", "gated_taint", "--set", "threshold=0.4").exit_code == 0
    assert policyeval("prove", "gated_taint", "--set", "threshold=0.5001").exit_code == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [("// none", "no invariants"), (ALLOW, "is a `forbid`"), (f"{PAY};", "unknown tool")],
)
def test_bad_invariants(policyeval, write, text, message):
    result = policyeval("prove", "flow_guard", "--invariants", write("i.cedar", text))
    assert result.exit_code == 2 and message in result.stderr
