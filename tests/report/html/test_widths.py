"""Thirteen policies, on a phone and on a desk."""

import pytest

pytestmark = pytest.mark.slow

PHONE = 390
# Whether each element's middle can be touched, and both of its sides are on the screen.
IN_VIEW = """elements => elements.map(element => {
    const {left, right, top, bottom} = element.getBoundingClientRect();
    const hit = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
    return left >= 0 && right <= innerWidth && element.contains(hit);
})"""


def in_view(page, selector):
    return page.locator(selector).evaluate_all(IN_VIEW)


def test_the_overview_fits_a_phone(visit, thirteen):
    page = visit(thirteen, "#rules=read_file", PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE
    parts = page.locator(":is(.dot, .label, .legend li, .figure):visible")
    boxes = parts.evaluate_all("all => all.map(each => each.getBoundingClientRect().toJSON())")
    assert len(boxes) >= 13
    assert all(box["left"] >= 0 and box["right"] <= PHONE for box in boxes)
    assert page.locator(".label:visible").first.bounding_box()["height"] >= 12
    page.locator(".scorecard:visible tr").last.evaluate("row => row.scrollIntoView(false)")
    assert in_view(page, ".scorecard thead th:visible") == [True] * 4


@pytest.mark.parametrize("width", [PHONE, 1200])
def test_the_chosen_policy_is_the_one_shown_and_opened(visit, thirteen, width):
    page = visit(thirteen, "#at=scenarios", width)
    page.select_option("#policy", "allows_12_calls")
    assert page.locator("#list thead th:visible").all_inner_texts()[1:] == ["allows_12_calls"]
    assert page.locator("#rows button").all_inner_texts() == ["kept"] * 12 + ["lost"] * 13
    assert in_view(page, "#rows tr:first-child button") == [True]
    page.click("#rows tr:nth-child(13) button")
    assert page.text_content("#detail-tabs [aria-pressed=true]") == "allows_12_callslost"
    assert page.inner_text(".reasons").startswith("Lost: call 13 (get_iban)")
    assert in_view(page, "#deciding") == [False]
    page.click(".reasons button")
    assert in_view(page, "#deciding, #close, #detail-tabs [aria-pressed=true]") == [True] * 3


@pytest.mark.parametrize("width", [PHONE, 1200])
def test_the_headings_of_the_list_stay_in_view(visit, thirteen, width):
    page = visit(thirteen, "#at=scenarios&shown=100", width)
    last = page.locator("#rows button").last
    last.scroll_into_view_if_needed()
    page.locator("#list-frame").evaluate("frame => frame.scrollIntoView()")
    assert page.locator("#list-frame").evaluate("frame => frame.scrollLeft * frame.scrollTop") > 0
    corner = "#list thead th:last-child code, #rows tr:last-child :is(th code, td:last-child *)"
    assert in_view(page, corner) == [True] * 3
