"""The Python in the docs runs, no link is broken, and no shipped policy is left out."""

import re

import pytest

from evaluator.base import shipped
from tests.docs.test_walkthrough import BLOCK


def blocks(page, language):
    return [body for _, kind, body in BLOCK.findall(page.read_text()) if kind == language]


@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("docs/enforcing.md", "sent\nask "),
        ("docs/measuring.md", "flow_guard 243 48\nno-mail "),
    ],
)
def test_python_examples(root, capsys, page, printed):
    exec(blocks(root / page, "python")[0], {})
    assert capsys.readouterr().out.startswith(printed)


def test_every_link_within_the_project_leads_somewhere(root):
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]

    pages, linked = (
        [root / "README.md", root / "CHANGELOG.md", *(root / "docs").glob("*.md")],
        set(),
    )
    for page in pages:
        prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = (page.parent / path).resolve() if path else page
            assert target.exists(), f"{page.name} links to {path}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {path}#{anchor}"
            linked.add(target)
    assert linked >= set(pages[1:])


def test_every_shipped_policy_is_listed(root):
    listed = re.findall(r"`(\w+)`", (root / "docs/writing.md").read_text())
    assert set(shipped.files("policies", [".cedar"])) <= set(listed)
