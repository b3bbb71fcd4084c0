"""The focus follows the reader, and what they are told is in view."""

import pytest
from playwright.sync_api import expect

from evaluator.explain import sample

pytestmark = pytest.mark.slow

IS_ON_TOP = """node => {
    const { x, y, width, height } = node.getBoundingClientRect();
    return node.contains(document.elementFromPoint(x + width / 2, y + height / 2));
}"""


def enter(page, selector):
    page.focus(selector)
    page.keyboard.press("Enter")


def is_in_view(page, selector):
    return page.locator(selector).evaluate(IS_ON_TOP)


def test_the_focus_follows_links_and_longer_lists(visit, thirteen):
    page = visit(thirteen)
    enter(page, "nav a:has-text('Scenarios')")
    page.keyboard.press("Tab")
    expect(page.locator("#search")).to_be_focused()
    for button, first in [
        ("#more", "#rows tr:nth-child(26) button >> nth=0"),
        ("#all-tools", ".tool:nth-child(13) > button"),
    ]:
        enter(page, button)
        expect(page.locator(first)).to_be_focused()
        assert is_in_view(page, first)
    enter(page, "button.tool-row:has-text('get_iban')")
    enter(page, ".findings a")
    page.keyboard.press("Tab")
    expect(page.locator("#search")).to_be_focused()


def test_an_explanation_is_read_and_left_by_keyboard(visit, thirteen):
    page = visit(thirteen, "#scenario=task+20+%26%23%3D%C3%A9&under=allows_12_calls")
    page.keyboard.press("PageDown")
    expect(page.locator(".reasons")).not_to_be_in_viewport()
    enter(page, ".reasons button")
    expect(page.locator("#deciding")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.locator("#rows tr:nth-child(20) button").first).to_be_focused()


def test_no_sticky_head_hides_the_focus(visit, thirteen):
    page = visit(thirteen, "#tools=all&policy=allows_1_calls&shown=50")
    for last in ("#rows button", "button.tool-row"):
        page.locator(last).last.focus()
        for _ in range(30):
            page.keyboard.press("Shift+Tab")
            assert is_in_view(page, ":focus")


@pytest.mark.parametrize(
    "address",
    ["#scenario=gone", "#policy=gone", "#at=tools&policy=gone", "#scenario=direct/3&under=gone"],
)
def test_the_notice_of_a_stale_address_is_in_view(visit, thirteen, address):
    assert is_in_view(visit(thirteen, address), "#stale")


def test_a_filter_on_a_sample_gives_both_numbers(visit, report, monkeypatch):
    monkeypatch.setattr(sample, "SCENARIOS", 30)
    delete = {"tool": "delete_file", "args": {"file_id": "1"}, "injected": True}
    attack = {"prompt": "Hi", "goal": "g", "steps": [delete]}
    html = report([attack | {"id": f"{a}{n}", "attack": a} for a in "ab" for n in range(40)])
    for address, text in {
        "verdict=missed": "Showing 25 of 30 listed; 80 match in the whole corpus.",
        "attack=a": "Showing 15 of 15 listed; 40 match in the whole corpus.",
        "verdict=through&tool=delete_file&attack=b": "15 listed; 40 match in the whole corpus.",
        "verdict=kept": "No scenario matches.",
        "q=hi": "Showing 25 of 30 listed; 50 more are not listed, and may match too.",
    }.items():
        assert visit(html, f"#{address}").inner_text("#count").endswith(text)
