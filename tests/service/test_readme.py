"""The README's way from `learn` to a served decision and an approval in a browser."""

import json
import os
import re
import shlex
import subprocess

import pytest
from playwright.sync_api import expect

from tests.docs.test_pages import blocks
from tests.report.html.conftest import browser  # noqa: F401
from tests.service.served import serving

pytestmark = pytest.mark.slow


def test_it_runs_as_printed(root, policyeval, browser, tmp_path, monkeypatch):  # noqa: F811
    """Only the port differs, since another service may have the printed one."""
    readme = root / "README.md"
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(root / "examples")
    learn = re.search(r"^\$ policyeval (learn .*)", readme.read_text(), re.M)[1]
    assert policyeval(*shlex.split(learn)).exit_code == 0
    step = readme.read_text().partition("Or serve it")[2]
    policy, inbox, key, again = (
        re.search(pattern, step)[1]
        for pattern in ("`policyeval serve (.*?)`", "<(http.*?)>", r"`(\w+\.key)`", "`(post .*?)`")
    )
    [script] = [block for block in blocks(readme, "sh") if "curl" in block]
    env = {"HOME": str(tmp_path), "XDG_STATE_HOME": "", "no_proxy": "*"}

    with serving(policy, env=env) as process:
        port = process.url.rpartition(":")[2]
        # The yes covers this address, and no other.
        to_another = ["echo", "mail=${mail/drop@/other@}", again]
        lines = [script.replace("8470", port), "echo; read", again, "echo", again, *to_another]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(
            ["bash", "-c", "\n".join(lines)], env=os.environ | env, **pipes
        ) as sh:
            assert json.loads(sh.stdout.readline().removeprefix("{}"))["outcome"] == "ask"
            page = browser.new_page()
            page.goto(inbox.replace("8470", port))
            secret = (tmp_path / ".local/state/policyeval/serve" / key).read_text()
            page.get_by_label("Approver's key").fill(secret.strip())
            page.keyboard.press("Enter")
            page.get_by_role("button", name="send_email").click()
            expect(page.locator("#details")).to_contain_text("drop@outside.example", timeout=30_000)
            with page.expect_response("**/v1/approvals/*"):
                page.get_by_role("button", name="Approve", exact=True).click()
            answers = sh.communicate("\n")[0].splitlines()
    assert [json.loads(answer)["outcome"] for answer in answers] == ["allow", "allow", "ask"]
