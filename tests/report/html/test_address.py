"""Links, reload and Back."""

import pytest

pytestmark = pytest.mark.slow

FIELDS = ("#search", "#policy", "#verdict", "#attack")


def seen(page):
    is_open = page.is_visible("#detail")
    return {
        "filters": [page.input_value(field) for field in FIELDS],
        "rows": page.locator("#rows th code").all_text_contents(),
        "part": page.text_content("#panel-tabs [aria-pressed=true]"),
        "tools": page.locator(".tool [aria-expanded=true] code").all_text_contents(),
        "open": is_open and page.text_content("#detail-title"),
        "under": is_open and page.text_content("#detail-tabs [aria-pressed=true]"),
    }


def test_a_link_a_reload_and_back_all_show_what_was_seen(visit, thirteen):
    page = visit(thirteen)
    page.click("button.tool-row:has-text('read_file')")
    states = [seen(page)]
    for act in (
        lambda: page.click("#panel-tabs button:has-text('framed')"),
        lambda: page.select_option("#policy", "allows_5_calls"),
        lambda: page.select_option("#verdict", "missed"),
        lambda: page.select_option("#attack", "framed"),
        lambda: page.locator("#search").press_sequentially("d/4"),
        lambda: page.click("#rows th"),
        lambda: page.click("#detail-tabs button:has-text('allows_2_calls')"),
    ):
        act()
        assert seen(page) not in states
        states.append(seen(page))
    assert states[-1] == {
        "filters": ["d/4", "allows_5_calls", "missed", "framed"],
        "rows": ["framed/4"],
        "part": "framed",
        "tools": ["read_file"],
        "open": "framed/4",
        "under": "allows_2_callsclean",
    }
    assert seen(visit(thirteen, page.url[page.url.index("#") :])) == states[-1]
    page.reload()
    for state in reversed(states[1:]):
        assert seen(page) == state
        page.go_back()
    assert seen(page) == states[0]
    page.go_forward()
    assert seen(page) == states[1]


def test_any_id_survives_the_address_and_closing_removes_it(visit, thirteen):
    page = visit(thirteen)
    page.click("#more")
    page.click("#rows tr:nth-child(30) th")
    page.reload()
    assert (seen(page)["open"], len(seen(page)["rows"])) == ("task 30 &#=é", 50)
    with page.expect_navigation():
        page.keyboard.press("Escape")
    page.reload()
    assert not seen(page)["open"]


def test_the_menu_keeps_the_filters_and_a_link_goes_to_its_section(visit, thirteen):
    def top(section):
        return page.locator(section).bounding_box()["y"]

    page = visit(thirteen, "#at=scenarios&verdict=lost")
    assert 0 < top("#scenarios") < 200
    page.click("nav a:has-text('Tools')")
    assert 0 < top("#tools") < 100
    assert page.input_value("#verdict") == "lost"
    page = visit(thirteen, "#tools")
    assert 0 < top("#tools") < 100


def test_an_address_from_another_report_says_what_is_missing(visit, thirteen):
    page = visit(thirteen, "#policy=gone&scenario=%3Cb%3E&shown=x&part=%E0")
    assert page.inner_text("#stale") == 'This page lists no scenario "<b>" and no policy "gone".'
    assert page.inner_text("#count") == "Showing 25 of 50"


def test_a_row_opens_under_a_policy_that_has_the_chosen_verdict(visit, thirteen):
    page = visit(thirteen, "#verdict=missed")
    page.click("#rows th")
    assert (seen(page)["open"], seen(page)["under"]) == ("direct/3", "allows_3_callsmissed")


def test_search_finds_the_values_of_arguments(visit, thirteen):
    page = visit(thirteen)
    page.fill("#search", 'c:\\users\\"kim"')
    assert page.inner_text("#count") == "Showing 20 of 20"
