import random
import re
import subprocess
import sys

import pytest

from evaluator.base.errors import InputError, Source
from evaluator.cedar.parser import parse_rules
from evaluator.policy import formatting

ALLOW = "permit (principal, action, resource);\n"
UNTIDY = 'permit(principal,action==Action::"a",resource)when{true};'
TIDY = 'permit (principal, action == Action::"a", resource)\nwhen { true };\n'


def formatted(text):
    return formatting.format_policy(Source("p.cedar", text))


def test_the_shipped_policies_are_formatted(policyeval, root):
    result = policyeval("fmt", "--check", root / "policies")
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (UNTIDY, TIDY),
        ("", ""),
        ("\n\n  // only a comment  \n\n", "// only a comment\n"),
        (f"// the file\n\n\n// the rule\n{ALLOW}", f"// the file\n\n// the rule\n{ALLOW}"),
        (f"// licence\n\n// about\n  \n{ALLOW}", f"// licence\n\n// about\n\n{ALLOW}"),
        (f"\n// the rule\n{ALLOW}", f"// the rule\n{ALLOW}"),
        (ALLOW.strip() * 2, f"{ALLOW}\n{ALLOW}"),
        (
            'permit(principal==?principal,action==Action::"a  // b",resource);',
            'permit (principal == ?principal, action == Action::"a  // b", resource);\n',
        ),
    ],
)
def test_layout(text, expected):
    assert formatted(text) == expected
    assert formatted(expected) == expected


@pytest.mark.parametrize(("length", "lines"), [(100, 1), (101, 5)])
def test_a_scope_is_joined_only_if_it_fits(length, lines):
    rule = 'permit (principal, action == Action::"", resource);'
    rule = rule.replace('""', f'"{"x" * (length - len(rule))}"')
    assert formatted(rule).count("\n") == lines


@pytest.mark.slow
def test_comments_anywhere_are_kept_and_the_result_is_stable():
    text = """@note("a") forbid (principal is Agent, action in [Action::"a", Action::"b"], resource)
        when { context.a.contains({k: [1, -2]}) && !(context has b.c || "x//y" like "*\\"*") }
        unless { if true then decimal("1.0").lessThan(context["d"]) else 1 + 2 * 3 < 4 };"""
    tokens = re.findall(r'"(?:\\.|[^"\\])*"|\w+|::|&&|\|\||\S', text * 2)
    chance, accepted = random.Random(0), 0
    for _ in range(60):
        gaps = chance.choices([" ", "\n\n", ' // "{}\n', "\n\n// {}\n\n"], [40, 4, 1, 1], k=999)
        source = "".join(gaps[i].format(i) + token for i, token in enumerate(tokens))
        try:
            once = formatted(source)
        except InputError:
            continue
        accepted += 1
        assert re.findall(r'// "?\d+', once) == re.findall(r'// "?\d+', source)
        assert parse_rules(Source("", once)) == parse_rules(Source("", source))
        assert formatted(once) == once
    assert accepted > 50


def test_check_shows_the_change_and_writes_nothing(policyeval, tmp_path):
    path = tmp_path / "p.cedar"
    path.write_text(UNTIDY)
    result = policyeval("fmt", "--check", path)
    assert (result.exit_code, path.read_text()) == (1, UNTIDY)
    assert "+when { true };" in result.stdout
    assert policyeval("fmt", tmp_path).exit_code == 0
    assert path.read_text() == TIDY
    assert policyeval("fmt", "--check", path).exit_code == 0


def test_windows_line_ends_stay(policyeval, tmp_path):
    path = tmp_path / "p.cedar"
    path.write_bytes(UNTIDY.encode() + b"\r\n")
    policyeval("fmt", path)
    assert path.read_bytes() == TIDY.replace("\n", "\r\n").encode()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("permit (principal, action);", "bad.cedar:1:26"),
        (f"permit(principal,action,resource)when{{{'(' * 700}true{')' * 700}}};", "nested deeper"),
        (
            "permit(principal,action,resource)when{[1, // why\n].contains(1)};",
            "bad.cedar:1:43: Cedar's formatter would lose this comment",
        ),
    ],
    ids=["syntax", "nesting", "comment"],
)
def test_a_refused_file_is_left_alone_and_the_rest_go_on(policyeval, tmp_path, text, message):
    (tmp_path / "bad.cedar").write_text(text)
    (tmp_path / "good.cedar").write_text(UNTIDY)
    result = policyeval("fmt", tmp_path)
    assert result.exit_code == 2
    assert message in result.stderr
    assert (tmp_path / "bad.cedar").read_text() == text
    assert (tmp_path / "good.cedar").read_text() == TIDY


def test_a_formatter_that_changed_a_rule_would_be_caught(monkeypatch):
    monkeypatch.setattr(formatting.cedarpy, "format_policies", lambda *_: ALLOW)
    with pytest.raises(InputError, match="would change a rule's meaning"):
        formatted(UNTIDY)


def test_nothing_to_format_is_an_error(policyeval, tmp_path):
    assert policyeval("fmt", "--check", tmp_path).exit_code == 2
    assert policyeval("fmt", "--check", tmp_path / "missing.cedar").exit_code == 2


@pytest.mark.slow
@pytest.mark.parametrize(("size", "code"), [(10_000, 0), (50_000, 2)])
@pytest.mark.parametrize("item", ['"a{}",', "// {}\n"])
def test_a_huge_rule_is_formatted_or_refused(tmp_path, size, code, item):
    items = "".join(map(item.format, range(size)))
    path = tmp_path / "list.cedar"
    path.write_text(f'permit (principal, action, resource) when {{ [{items} "a"].contains("b") }};')
    command = [sys.executable, "-m", "evaluator", "fmt", path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == code
    assert ("over 25,000 tokens" in done.stderr) is bool(code)
