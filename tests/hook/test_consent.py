"""An approval lasts for the session, and covers that call alone."""

import pytest

from tests.hook.host import FETCH, README

PUSH = ("Bash", {"command": "git push"})


@pytest.fixture
def approve(host):
    host.ran(*README, "Hello")

    def approve(tool, args, ran=None):
        assert host.check(tool, args, tool_use_id="t1") == "ask"
        host.ran(tool, ran or args, "Done", tool_use_id="t1")

    return approve


@pytest.mark.parametrize("call", [PUSH, FETCH, ("Read", {"file_path": ".env"})])
def test_an_approved_call_does_not_ask_again_in_that_session(host, approve, call):
    approve(*call)
    assert [host.check(*call), host.check(*call)] == ["allow", "allow"]
    host.session = "two"
    host.ran(*README, "Hello")
    assert host.check(*call) == "ask"


def test_another_description_is_the_same_call_and_another_command_or_folder_is_not(host, approve):
    approve(*PUSH)
    assert host.check("Bash", {"command": "git push", "description": "Again"}) == "allow"
    assert host.check("Bash", {"command": "git push -f"}) == "ask"
    assert host.check(*PUSH, cwd=str(host.project / "other")) == "ask"


@pytest.mark.parametrize("permission", ["reject", None])
def test_a_refused_call_asks_again(host, permission):
    host.ran(*README, "Hello")
    assert host.check(*PUSH, tool_use_id="t1") == "ask"
    host.transcribe("t1", *PUSH, "The person said no.", permission, is_error=True)
    assert [host.check(*PUSH), host.check(*PUSH)] == ["ask", "ask"]


def test_a_call_that_the_person_edited_was_not_approved(host, approve):
    approve(*PUSH, ran={"command": "git push --dry-run"})
    assert host.check(*PUSH) == "ask"


def test_an_approval_ends_when_a_link_leads_elsewhere(host, approve):
    link = host.project / "link"
    link.symlink_to(".env")
    approve("Bash", {"command": "cat link"})
    link.unlink()
    link.symlink_to("id_rsa")
    assert host.check("Bash", {"command": "cat link"}) == "ask"


def test_a_call_of_someone_elses_tool_asks_each_time(host, approve):
    approve("mcp__bank__pay", {"amount": 5})
    assert host.check("mcp__bank__pay", {"amount": 5}) == "ask"
