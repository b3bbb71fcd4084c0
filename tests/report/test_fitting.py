import pytest
from click.testing import CliRunner

from evaluator.cli.main import cli
from evaluator.report.fitting import lay_out

ROWS = [["goal", "calls made", "tools"], ["mail/goal_1", "1200", "read_mail, send_mail"]]
FIGURES = [False, True, False]


@pytest.mark.parametrize(
    ("room", "lines"),
    [
        (None, ["goal         calls made  tools", "mail/goal_1        1200  read_mail, send_mail"]),
        (
            30,
            [
                "goal         calls  tools",
                "              made",
                "mail/goal_1   1200  read_mail,",
                "                    send_mail",
            ],
        ),
    ],
)
def test_cells_wrap_at_spaces_and_from_the_right(room, lines):
    assert "\n".join(lay_out(ROWS, FIGURES, room)).splitlines() == lines


def test_a_table_that_cannot_fit_keeps_a_row_on_a_line():
    assert lay_out(ROWS, FIGURES, 10) == lay_out(ROWS, FIGURES, None)


@pytest.mark.slow
@pytest.mark.parametrize(
    "args",
    [
        "run provenance_guard --corpus pairs --show lost",
        "run classifier_context --corpus pairs --scores linear --by attack",
        "diff deny_egress flow_guard --corpus pairs",
        "detector report linear --corpus pairs",
        "detector drop heuristic",
        "reach flow_guard",
        "corpus list",
    ],
)
def test_reports_fit_an_80_column_terminal_and_lose_nothing(monkeypatch, args):
    piped = CliRunner().invoke(cli, args.split()).stdout
    monkeypatch.setattr("evaluator.report.tables.terminal_width", lambda: 80)
    fitted = CliRunner().invoke(cli, args.split()).stdout
    assert 0 < max(map(len, fitted.splitlines())) <= 80
    assert sorted("".join(fitted.split())) == sorted("".join(piped.split()))
