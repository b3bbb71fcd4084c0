"""The README does what it says, the Python in the docs runs, and no link is broken."""

import re
import shlex

import pytest

from tests.docs.test_walkthrough import BLOCK, shows


def blocks(page, language):
    return [body for _, kind, body in BLOCK.findall(page.read_text()) if kind == language]


def test_the_readme_gives_the_outputs_that_it_shows(root, policyeval, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.cedar").write_text(blocks(root / "README.md", "cedar")[0])
    sessions = blocks(root / "README.md", "console")
    assert len(sessions) == 2
    for session in sessions:
        command, _, shown = session.partition("\n")
        output = policyeval(*shlex.split(command)[2:]).stdout
        assert shows(shown, output), output


@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("README.md", "False ask ('foreign-destination',)\n"),
        ("docs/deployment.md", "sent\nask The target of this call"),
        ("docs/corpora.md", "flow_guard 243 48\nno-mail "),
    ],
)
def test_python_examples(root, capsys, page, printed):
    (example,) = blocks(root / page, "python")
    exec(example, {})
    assert capsys.readouterr().out.startswith(printed)


def test_every_link_within_the_project_leads_somewhere(root):
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]

    pages, linked = [root / "README.md", *(root / "docs").glob("*.md")], set()
    for page in pages:
        prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = (page.parent / path).resolve() if path else page
            assert target.exists(), f"{page.name} links to {path}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {path}#{anchor}"
            linked.add(target)
    assert linked >= set(pages[1:])
