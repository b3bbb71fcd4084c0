"""The state of a proxy that was told of Kim, read the ticket and an order, and refunded 30."""

import subprocess
from pathlib import Path

import pytest

from tests.release.test_60dab0c.hosts import proxy, proxy_command
from tests.release.test_60dab0c.shop import BOSS, KIM, LEE, PLANTED

pytest.importorskip("mcp")


def assert_remembers(call):
    assert not call("fetch", url=PLANTED)
    assert call("fetch", url="https://other.example")
    assert not call("publish")
    assert call("send_email", to=KIM) and call("send_email", to=BOSS)
    assert not call("send_email", to=LEE)
    assert not call("credit", order="A1", amount=26)
    assert call("credit", order="A1", amount=25)


@pytest.mark.slow
def test_the_state_lasts_over_two_starts():
    with proxy("proxy-state.json") as call:
        assert_remembers(call)
        assert call("refund", amount=50) and call("close_account", id="7")
    with proxy("proxy-state.json") as call:
        assert_remembers(call)
        assert not call("close_account", id="7")
        assert not call("refund", amount=21)
        assert call("refund", amount=20)


@pytest.mark.slow
def test_a_new_file_lasts_until_it_is_deleted():
    with proxy("new.json") as call:
        assert call("coupon")
    with proxy("new.json") as call:
        assert not call("coupon")
    Path("new.json").unlink()
    with proxy("new.json") as call:
        assert call("coupon")


@pytest.mark.slow
def test_a_damaged_file_is_refused():
    state = Path("proxy-state.json")
    state.write_text(state.read_text().replace(KIM, LEE))
    done = subprocess.run(proxy_command(state), input=b"", capture_output=True, timeout=60)
    assert done.returncode == 2
