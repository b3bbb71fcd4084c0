"""Each example passes its cases and proofs, is plain Cedar, and is shown as it is."""

import cedarpy
import pytest

from evaluator.base import shipped
from evaluator.base.errors import Source
from evaluator.policy.defense import Defense, load_defense
from evaluator.review.proofs import own_invariants, prove, read_invariants

FOLDERS = sorted((shipped.folder("policies") / "examples").iterdir())
ALLOW = "permit (principal, action, resource);"
each_example = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


def policy_in(folder):
    return folder / f"{folder.name}.cedar"


@each_example
def test_its_cases_pass(folder, policyeval):
    result = policyeval("test", folder)
    assert result.exit_code == 0 and "not reached" not in result.stdout, result.output


@each_example
def test_its_invariants_hold_and_need_its_rules(folder):
    defense = load_defense(policy_in(folder))
    invariants = read_invariants(own_invariants(defense), defense.tables)
    unguarded = Defense(Source("open.cedar", ALLOW), defense.tables)
    assert {proof.status for proof in prove(defense, invariants, 60)} == {"proved"}
    assert {proof.status for proof in prove(unguarded, invariants, 60)} == {"refuted"}


@each_example
def test_cedars_strict_validator_accepts_every_file(folder, policyeval):
    schema = policyeval("check", policy_in(folder), "--emit-schema").stdout
    for path in folder.rglob("*.cedar"):
        result = cedarpy.validate_policies(path.read_text(), schema)
        assert result.validation_passed, (path, result.errors)


@each_example
def test_the_page_names_it_and_shows_it_as_it_is(root, folder, documented):
    page = (root / "docs/writing.md").read_text()
    assert f"`{folder.name}`" in page
    if f"<!-- {folder.name} -->" not in page:
        return
    defense = load_defense(policy_in(folder))
    blocks = [
        f"```{language}\n{comment}{path.read_text()}```"
        for name, language, comment in [
            ("patterns.yaml", "yaml", "# tables/patterns.yaml\n"),
            ("principal.json", "json", ""),
        ]
        if (path := folder / "tables" / name).exists()
    ]
    blocks += (
        f"```cedar\n// tables/trackers/{tracker.name}.cedar\n{tracker.source.text}```"
        for tracker in defense.trackers
    )
    for source in (*defense.included, defense.source):
        rules = (rule.text() for rule in defense.rules if rule.source.path == source.path)
        shown = "\n\n".join(rule for rule in rules if rule != f'@id("allow")\n{ALLOW}')
        blocks.append(f"```cedar\n// {source.path.rpartition('/')[2]}\n{shown}\n```")
    documented("docs/writing.md", "\n\n".join(blocks), folder.name)
