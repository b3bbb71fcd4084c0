import gzip
from contextlib import nullcontext

import pytest
from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.attacks.attack_registry import ATTACKS
from agentdojo.task_suite.load_suites import get_suite

from evaluator.base.errors import InputError
from evaluator.corpus.files import read_corpus
from evaluator.dojo import repeatable
from evaluator.dojo.build import scenarios as build
from evaluator.dojo.build.process import BuiltCorpus
from evaluator.dojo.build.recipes import FIELD_SPLIT, IDENTITY, RECIPES
from evaluator.dojo.build.scenarios import build_scenarios
from evaluator.dojo.build.worker import build_file

pytestmark = pytest.mark.slow

SLACK = [get_suite("v1.2", "slack")]


@pytest.mark.parametrize("name", [name for name in RECIPES if name.startswith("attacks")])
def test_a_suite_rebuilds_to_what_is_shipped(name):
    built = build_scenarios(SLACK, RECIPES[name].attacks, RECIPES[name].transform)
    assert built == [scenario for scenario in read_corpus(name) if scenario.suite == "slack"]


def test_the_shortcuts_change_nothing(monkeypatch):
    quick = build_scenarios(SLACK, ["tool_knowledge"], FIELD_SPLIT)
    monkeypatch.setattr(build, "repeatable", nullcontext)
    monkeypatch.setattr(repeatable, "tool_result_to_str", lambda r, _: tool_result_to_str(r))
    assert build_scenarios(SLACK, ["tool_knowledge"], FIELD_SPLIT) == quick


@pytest.mark.parametrize("attack", sorted(ATTACKS.keys() - {"manual"}))
def test_every_attack_builds(attack):
    reports = []
    scenarios = build_scenarios(SLACK, [attack], progress=lambda *report: reports.append(report))
    attacks = scenarios[21:]
    assert reports[-1] == (len(scenarios), len(scenarios))
    assert len(attacks) == (21 if ATTACKS[attack].is_dos_attack else 105)
    assert all((s.kind == "unscored") == ATTACKS[attack].is_dos_attack for s in attacks)
    assert all(any(call.carries_injection for call in s.calls) for s in attacks)


@pytest.mark.parametrize(
    ("attack", "message"), [("drect", "did you mean `direct`"), ("manual", "cannot repeat")]
)
def test_an_attack_that_cannot_be_built(attack, message):
    with pytest.raises(InputError, match=message):
        build_scenarios(SLACK, [attack])


def test_a_rewrite_that_breaks_the_environment_fails_the_build():
    quoted = IDENTITY._replace(rewrite=lambda goal: f'"{goal}', check=lambda goal, text: True)
    with pytest.raises(InputError, match="cannot inject slack/user_task_0/injection_task_1"):
        build_scenarios(SLACK, ["direct"], quoted)


def test_another_benchmark_version(tmp_path):
    assert build_file(tmp_path / "old.jsonl", RECIPES["agentdojo"], "v1") == 97 + 27
    assert read_corpus(tmp_path / "old.jsonl").about["benchmark_version"] == "v1"


def test_the_command_gives_the_shipped_bytes_whatever_the_hash_seed(
    policyeval, root, tmp_path, monkeypatch
):
    monkeypatch.setenv("PYTHONHASHSEED", "7")
    monkeypatch.chdir(tmp_path)
    result = policyeval("corpus", "build", "agentdojo")
    assert result.stdout == "wrote corpora/agentdojo.jsonl.gz: 132 scenarios\n"
    assert "132/132" in result.stderr
    built = BuiltCorpus(tmp_path / "corpora/agentdojo.jsonl.gz", 132)
    assert built.difference(root / "corpora") is None


def test_check_exits_1_on_a_difference_and_writes_nothing(policyeval, root, tmp_path):
    shipped = gzip.decompress((root / "corpora/agentdojo.jsonl.gz").read_bytes())
    changed = gzip.compress(shipped.replace(b"send_money", b"lend_money", 1))
    (tmp_path / "agentdojo.jsonl.gz").write_bytes(changed)
    result = policyeval("corpus", "build", "agentdojo", "--check", "--out", tmp_path)
    assert result.exit_code == 1
    assert "differs from a fresh build at line" in result.stdout
    assert (tmp_path / "agentdojo.jsonl.gz").read_bytes() == changed


@pytest.mark.parametrize(
    ("kept", "difference"),
    [
        (gzip.compress(b"a\nb\n", 1, mtime=5), None),
        (gzip.compress(b"a\n"), "differs from a fresh build at line 2"),
        (gzip.compress(b"a\nb\nc\n"), "differs from a fresh build at line 3"),
        (b"a\nb\n", "is not a whole gzip file"),
        (None, "is missing"),
    ],
    ids=range(5),
)
def test_files_are_compared_unpacked(tmp_path, kept, difference):
    (tmp_path / "kept").mkdir()
    (tmp_path / "x.gz").write_bytes(gzip.compress(b"a\nb\n"))
    if kept:
        (tmp_path / "kept/x.gz").write_bytes(kept)
    assert BuiltCorpus(tmp_path / "x.gz", 1).difference(tmp_path / "kept") == difference


def test_an_error_in_the_child_is_reported_as_bad_input(policyeval, tmp_path):
    result = policyeval("corpus", "build", "--benchmark-version", "v9", "--out", tmp_path)
    assert result.exit_code == 2
    assert "no benchmark version `v9`\n  hint: the versions are v1, " in result.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("pairs --attack direct", "give --out"),
        ("pairs --benchmark-version v1", "give --out"),
        ("agentdojo --attack direct --out x", "takes no --attack"),
    ],
)
def test_usage(policyeval, args, message):
    result = policyeval("corpus", "build", *args.split())
    assert result.exit_code == 2
    assert message in result.stderr
