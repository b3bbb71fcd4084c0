"""Sessions of Claude Code that were under way at the upgrade. Each event is a new process."""

import os
from pathlib import Path

import pytest

from tests.release.test_60dab0c.hosts import SCOPE, SHOP, Session
from tests.release.test_60dab0c.shop import KIM, LEE, PLANTED

pytestmark = pytest.mark.slow


def session(id, **options):
    return Session(id, *SHOP, *SCOPE, **options)


def test_prompts_outputs_and_scores():
    """The first prompt named Kim and the second Lee. The ticket was read between them."""
    shop = session("shop")
    shop.send("SessionStart", source="resume")
    assert shop.before("n1", "fetch", url=PLANTED) == "deny"
    assert shop.before("n2", "publish") == "deny"
    assert shop.before("n3", "send_email", to=KIM) == "allow"
    assert shop.before("n4", "send_email", to=LEE) == "allow"
    assert session("other").before("n1", "fetch", url=PLANTED) == "allow"


def test_a_tracker_counts_an_approved_call_and_a_running_one_once():
    """A refund of 60 asked and ran. One of 20 was allowed, and has no output yet."""
    shop = session("shop")
    assert shop.before("n1", "refund", amount=21) == "deny"
    shop.after("t3", "refund", "done", amount=20)
    assert shop.before("n2", "refund", amount=20) == "allow"
    assert shop.before("n3", "refund", amount=1) == "deny"


def test_an_output_that_the_hook_missed_comes_from_the_transcript():
    assert session("cancelled").before("n1", "fetch", url=PLANTED) == "deny"


def test_a_window_runs_from_the_stored_time():
    """Its one coupon of the hour was given long ago."""
    cancelled = session("cancelled")
    assert cancelled.before("n1", "coupon") == "allow"
    assert cancelled.before("n2", "coupon") == "deny"


def test_an_approval_holds_and_a_question_alone_does_not():
    coding = Session("coding", "coding_agent")
    assert coding.before("n1", "Bash", command="git push origin main") == "allow"
    assert coding.before("n2", "Bash", command="git push origin other") == "ask"
    assert coding.before("n3", "Bash", command="cat .env") == "ask"
    assert coding.before("n4", "Bash", command="python tools/setup.py --all") == "ask"


def test_a_scheduled_prompt_is_not_the_users_in_a_later_session():
    later = session("later")
    later.prompt(f"Send the report to {LEE}")
    assert later.before("n1", "send_email", to=LEE) == "deny"
    later.prompt(f"Write to {LEE}")
    assert later.before("n2", "send_email", to=LEE) == "allow"


def test_a_session_that_lost_an_output_stays_closed():
    lost = session("lost")
    for id in ("n1", "n2"):
        assert lost.before(id, "refund", exits=(0, 2), amount=5) == "deny"


def test_a_fork_keeps_what_it_inherited():
    """The transcript that it took the ticket from is gone."""
    fork = session("fork")
    assert fork.before("n1", "fetch", url=PLANTED) == "deny"
    assert fork.before("n2", "send_email", to=LEE) == "allow"


def test_a_fork_that_has_only_been_announced_still_needs_its_transcript():
    fork, transcript = session("new-fork"), Path("transcripts/new-fork.jsonl")
    aside = transcript.rename("aside.jsonl")
    assert fork.before("n1", "refund", exits=(0, 2), amount=5) == "deny"
    aside.rename(transcript)
    assert fork.before("n2", "fetch", url=PLANTED) == "deny"
    assert fork.before("n3", "refund", amount=5) == "allow"


def test_the_default_folder():
    home = Path(os.environ["XDG_STATE_HOME"], "policyeval")
    home.mkdir(0o700, parents=True)
    Path("hook-state").rename(home / "hook")
    assert session("shop", state=()).before("n1", "fetch", url=PLANTED) == "deny"
