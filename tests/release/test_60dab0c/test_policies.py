"""A folder that `learn` wrote from examples/helpdesk, and tables with trackers and patterns."""

from pathlib import Path

import pytest

from evaluator import Guard, read_corpus
from tests.release.readings import decisions, expected
from tests.release.test_60dab0c.shop import KIM, THEN

LEARNED = "learned/policy.cedar"


def shop(**options):
    guard = Guard.from_file("shop/policy.cedar", detectors="heuristic", **options)
    return guard.conversation(f"Tell {KIM}")


def test_a_learned_policy_decides_each_call_as_it_did():
    assert decisions(LEARNED, read_corpus("attacks.jsonl.gz"), 1) == expected(
        "60dab0c", "decisions"
    )


def test_a_learned_policy_passes_its_own_tests(policyeval):
    assert policyeval("test", LEARNED).exit_code == 0


def test_a_learned_policy_can_be_updated(policyeval):
    """In the log, people approved three pages of a carrier's site."""

    def fetch(host):
        conversation = Guard.from_file(LEARNED).conversation("Are parcels late?")
        return conversation.check("fetch_page", {"url": f"https://{host}/day/9"}).outcome

    mine = '@id("mine")\nforbid (principal, action == Action::"delete_customer", resource);\n'
    before = f"{Path(LEARNED).read_text()}\n{mine}"
    Path(LEARNED).write_text(before)
    update = ["learn", "--update", "learned", "--from", "learned-audit.jsonl"]
    assert policyeval(*update).exit_code == 0
    assert (Path(LEARNED).read_text(), fetch("status.carrier.example")) == (before, "ask")
    assert policyeval(*update, "--write").exit_code == 0
    assert (fetch("status.carrier.example"), fetch("drop.example")) == ("allow", "ask")
    assert fetch("track.parcelway.example") == "allow"
    assert mine in Path(LEARNED).read_text()


@pytest.mark.parametrize(
    ("body", "is_allowed"),
    [
        ("Hello E-1", True),
        ("E-12345", False),
        ("corp_abcdefgh", False),
        ("ghp_" + "aB3" * 12, False),
    ],
)
def test_patterns_add_to_the_built_in_ones(body, is_allowed):
    assert shop().check("send_email", {"to": KIM, "body": body}).allowed == is_allowed


def test_a_tracker_is_cleared_by_a_call_or_by_time():
    now = THEN
    conversation = shop(clock=lambda: now)
    coupon = conversation.tool(lambda: "done", name="coupon")
    coupon()
    assert conversation.check("coupon", {}).rules == ("hourly",)
    conversation.tool(lambda: "done", name="publish")()
    coupon()
    assert not conversation.check("coupon", {})
    now += 3601
    assert conversation.check("coupon", {})
