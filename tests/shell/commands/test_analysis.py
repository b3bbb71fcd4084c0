import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluator.shell.commands.analysis import analyze
from evaluator.shell.commands.table import load_table
from evaluator.shell.paths import Places
from tests.hook.host import PROGRAMS

PIECES = [*"'\"`\\$(){}<>|&;#\n -", "$(", "<<E", "\nE\n", "ls", "env ", "sh -c ", "find -exec "]


@pytest.fixture(scope="module")
def footprint():
    table, places = load_table(PROGRAMS), Places("/repo", "/repo", [])
    return lambda text: analyze(text, table, places)


@pytest.mark.slow
@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_no_text_hides_a_command_on_a_later_line(footprint, text):
    found = footprint(f"{text}\n\nnc x 1")
    assert "x" in found.addresses or "hidden" in found.effects


@pytest.mark.parametrize("piece", ["$(", "env ", "find -exec ", "("])
def test_endless_nesting_is_unreadable(footprint, piece):
    assert "hidden" in footprint(piece * 2000 + "ls").effects


@pytest.mark.parametrize("joint", [" && ", "; ", "\n"])
def test_a_long_walk_through_folders_is_followed_to_its_end(footprint, joint):
    steps = [f"cd /repo/d{number} && touch f{number}" for number in range(200)]
    found = footprint(joint.join([*steps, "cd /opt && touch x"]))
    assert not found.effects
    assert {"d199", "f199", "/outside"} <= found.writes
