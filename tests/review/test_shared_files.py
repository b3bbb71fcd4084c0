"""Trackers, patterns, attributes and included files show under the policies that read them."""

import json

import pytest

from tests.policy.shop import ALLOW, Shop, on
from tests.review.test_revisions import commit, git

PAID = f'@sum("input.amount") @within("24h")\npermit {on("pay")};'
ROLE = '{"properties": {"role": {"type": "string"}}, "required": ["role"]}'
WITH_TEAM = ROLE.replace("}}", '}, "team": {"type": "string"}}')
BASE = f'@id("few") forbid {on("mail")} when {{ context.history.calls > 3 }};'
POLICIES = {
    "payer": f'forbid {on("pay")} when {{ context.past.paid.sum.greaterThan(decimal("9.0")) }};',
    "staff": f'forbid {on("mail")} when {{ context.matches.contains("staff") }};',
    "keys": f'forbid {on("mail")} when {{ context.matches.contains("secret") }};',
    "admin": f'forbid {on("deploy")} unless {{ principal.role == "admin" }};',
    "mailer": f'@include("../shared/base.cedar") forbid {on("deploy")};',
}


@pytest.fixture
def repository(elsewhere, write):
    files = {"patterns.yaml": "staff: 'E-\\d{5}'", "principal.json": ROLE}
    Shop(lambda name, text: write(f"a/{name}", text)).policy("", files, paid=PAID).unlink()
    for name, rule in POLICIES.items():
        write(f"a/{name}.cedar", ALLOW + rule)
    write("shared/base.cedar", BASE)
    git("init", "-q")
    commit()


CHANGES = [
    ("a/tables/trackers/paid.cedar", PAID.replace("24h", "1h"), "payer", '@within("1h")'),
    ("a/tables/patterns.yaml", "staff: 'E-\\d{6}'", "staff", r"pattern staff: added E-\d{6}"),
    ("a/tables/principal.json", WITH_TEAM, "admin", "team?: String"),
    ("shared/base.cedar", BASE.replace("3", "9"), "mailer", "changed: few, in shared/base.cedar"),
]


@pytest.mark.parametrize(("path", "text", "reader", "shown"), CHANGES)
def test_a_change_shows_under_its_readers(repository, write, policyeval, path, text, reader, shown):
    write(path, text)
    result = policyeval("diff", "--base", "HEAD", path, "--format", "markdown")
    titles = [line for line in result.stdout.splitlines() if line.startswith("### ")]
    assert [title.partition(":")[0] for title in titles] == [f"### a/{reader}.cedar"]
    assert shown in policyeval("diff", "--base", "HEAD", ".").stdout


def test_json_says_who_reads_a_tracker(repository, write, policyeval, report):
    write(*CHANGES[0][:2])
    result = policyeval("diff", "--base", "HEAD", ".", "--format=json", "--fail-on=looser")
    policies = {each["path"]: each for each in report(result, "diff")["policies"]}
    assert [path for path, each in policies.items() if each["tables"][0]["read"]] == [
        "a/payer.cedar"
    ]
    assert policies["a/payer.cedar"]["tables"][0]["removed"] == [PAID]
    assert result.exit_code == 1


def test_a_tracker_that_nobody_reads_is_told_once(repository, write, policyeval):
    write("a/tables/trackers/edits.cedar", f"permit {on('edit')};")
    shown = policyeval("diff", "--base", "HEAD", ".").stdout
    assert shown.count("tracker edits: changed, but not read by this policy") == 1


def test_a_fragment_is_checked_within_its_includers(repository, write, policyeval):
    def checked(*paths):
        body = json.loads(policyeval("check", *paths, "--format", "json").stdout)
        return body["files"], {finding["code"] for finding in body["findings"]}

    files, codes = checked("a/mailer.cedar", "shared")
    assert files == ["a/mailer.cedar"] and "invalid" not in codes
    write("shared/base.cedar", BASE.replace("calls", "cals"))
    assert "invalid" in checked("a/mailer.cedar", "shared")[1]


def test_an_included_policy_that_can_serve_alone_is_compared_too(repository, write, policyeval):
    write("a/both.cedar", f'@include("keys.cedar") @id("no") forbid {on("edit")};')
    commit()
    write("a/keys.cedar", ALLOW)
    result = policyeval("diff", "--base", "HEAD", "a/keys.cedar", "--format", "json")
    paths = [each["path"] for each in json.loads(result.stdout)["policies"]]
    assert paths == ["a/both.cedar", "a/keys.cedar"]
