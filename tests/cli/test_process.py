"""What only a real process shows: start-up, signals, pipes, workers and limits."""

import gzip
import json
import os
import resource
import signal
import subprocess
import sys

import click
import pytest

import evaluator
from evaluator.base.parallel import Workers
from evaluator.cli.main import cli
from evaluator.corpus.files import read_corpus
from evaluator.measure.contenders import contenders
from evaluator.measure.outcomes import outcomes
from evaluator.policy.defense import load_defense

pytestmark = pytest.mark.slow

COMMAND = [sys.executable, "-m", "evaluator"]


def run(*args, **settings):
    return subprocess.run(
        [*COMMAND, *map(str, args)], capture_output=True, text=True, timeout=120, **settings
    )


def verbs(group=cli, path=()):
    yield path
    if isinstance(group, click.Group):
        for name in group.list_commands(None):
            yield from verbs(group.get_command(None, name), (*path, name))


def test_every_help_has_an_example_and_fits_80_columns(policyeval):
    for verb in verbs():
        text = policyeval(*verb, "--help").stdout
        assert "Example" in text, verb
        assert max(map(len, text.split("\n"))) <= 80, verb


@pytest.mark.parametrize(
    "command",
    [
        "sweep labels --rate",
        "check flow_guard --timeout",
        "detector report heuristic --corpus pairs --threshold",
    ],
)
def test_nan_is_in_no_range(policyeval, command):
    result = policyeval(*command.split(), "nan")
    assert result.exit_code == 2
    assert "not a number" in result.stderr


def test_every_public_name_can_be_imported():
    assert [getattr(evaluator, name).__name__ for name in evaluator.__all__] == evaluator.__all__


@pytest.mark.parametrize("args", [["--help"], ["run", "flow_guard", "--corpus=pairs"]])
def test_no_heavy_library_is_imported_before_it_is_needed(args):
    imports = run(*args, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = {line.rpartition("| ")[2].strip() for line in imports.split("\n")}
    assert "click" in imported
    assert not imported & {"torch", "agentdojo", "mcp", "distributed", "cvc5", "jinja2", "numpy"}


def test_shell_completion_offers_shipped_names():
    asked = {
        "_POLICYEVAL_COMPLETE": "bash_complete",
        "COMP_WORDS": "policyeval run flow",
        "COMP_CWORD": "2",
    }
    assert run(env=os.environ | asked).stdout == "plain,flow_guard\n"


@pytest.mark.parametrize(("no_color", "styled"), [("", True), ("1", False)])
def test_no_color(no_color, styled):
    from click.testing import CliRunner

    result = CliRunner().invoke(
        cli, ["run", "flow_guard", "--corpus=bundled"], color=True, env={"NO_COLOR": no_color}
    )
    assert ("\x1b[" in result.stdout) is styled


@pytest.mark.parametrize(
    ("args", "closed"),
    [
        ("run flow_guard --corpus=bundled", "stdout"),
        ("--help", "stdout"),
        ("detector score heuristic --corpus=bundled --out=t.json", "stderr"),
    ],
)
def test_a_closed_pipe_ends_quietly(tmp_path, args, closed):
    reading, writing = os.pipe()
    os.close(reading)
    streams = {"stderr": subprocess.PIPE, closed: writing}
    done = subprocess.run([*COMMAND, *args.split()], cwd=tmp_path, **streams)
    os.close(writing)
    assert done.returncode == 141 and not done.stderr


def test_a_fault_of_ours_is_not_a_finding():
    script = (
        "from evaluator.cli import main\n"
        "from evaluator.cli.corpus import list_\n"
        "list_.callback = lambda **_: 1 / 0\n"
        "main.main()"
    )
    done = subprocess.run([sys.executable, "-c", script, "corpus", "list"], capture_output=True)
    assert done.returncode == 2 and b"ZeroDivisionError" in done.stderr


def test_ctrl_c_is_held_while_a_worker_starts_and_then_ends_it(tmp_path):
    script = tmp_path / "work.py"
    script.write_text(
        "import signal\n"
        "from evaluator.base.parallel import Workers\n"
        "def is_held(): return signal.SIGINT in signal.pthread_sigmask(signal.SIG_BLOCK, [])\n"
        "at_start = is_held()\n"
        "def look(_): return at_start, is_held(), signal.getsignal(signal.SIGINT).name\n"
        "if __name__ == '__main__': print(*Workers(2).map(look, [0]), is_held())\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.stdout == "(True, False, 'SIG_DFL') False\n"


def test_ctrl_c_ends_quietly(tmp_path):
    os.mkfifo(corpus := tmp_path / "c.jsonl")
    process = subprocess.Popen(
        [*COMMAND, "run", "flow_guard", "--corpus", corpus],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with corpus.open("w"):  # returns once the command is reading
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=60)
    assert (process.returncode, errors) == (130, b"")


def test_jobs_give_the_same_report():
    args = [
        "run",
        "provenance_guard",
        "gated_taint",
        "--scores=heuristic",
        "--corpus=pairs",
        "--show=lost",
        "--format=json",
    ]
    alone = run(*args)
    assert json.loads(alone.stdout)["scenarios"]
    assert run(*args, "--jobs").stdout == alone.stdout


def test_a_workers_error_is_reported_like_any_other(write):
    done = run(
        "run", "flow_guard", "--jobs=2", "--corpus", write("c.jsonl", '{"format": 1}\n{"id": "a"}')
    )
    assert done.returncode == 2
    assert done.stderr.endswith("c.jsonl:2: scenario `a`: the field `prompt` is missing\n")


def test_a_cluster_that_loses_a_worker_gives_the_same_outcomes(monkeypatch):
    from distributed import Client, LocalCluster

    from evaluator.corpus import blocks

    monkeypatch.setattr(blocks, "_CHUNK_CHARACTERS", 30_000)
    entrants, corpus = contenders([load_defense("flow_guard")]), read_corpus("pairs")
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster, set_as_default=False) as client:
        pids = client.run(os.getpid)
        stream = outcomes(entrants, corpus, Workers(scheduler=cluster.scheduler_address))
        found = [next(stream)]
        os.kill(min(pids.values()), signal.SIGKILL)
        found += stream
        assert set(client.run(os.getpid).values()) != set(pids.values())
    assert found == list(outcomes(entrants, corpus))


def _bomb(line):
    return gzip.compress(line * (16 << 20)) * 200


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))
RULE = "permit (principal, action, resource) when { %s };"
HOSTILE = {
    "bomb.jsonl.gz": (lambda: _bomb(b"x"), "longer than the limit"),
    "blank.jsonl.gz": (lambda: _bomb(b"\n"), "unpacks to over"),
    "bomb.yaml.gz": (lambda: _bomb(b" "), "larger than the limit"),
    "aliases.yaml": (lambda: ALIASES, "past the size limit"),
    "deep.json": (lambda: "[" * 1_000_000, "nested deeper"),
    "wide.json.gz": (lambda: gzip.compress(b"[" + b"[]," * 20_000_000, 1), "more lists"),
    "deep.jsonl": (lambda: '{"a":' * 1_000_000, "nested deeper"),
    "deep.cedar": (lambda: RULE % ("(" * 100_000 + "true" + ")" * 100_000), "limit"),
    "long.cedar": (lambda: RULE % " && ".join(["true"] * 2000), "limit"),
    "/dev/zero": (None, "larger than the limit"),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_files_are_refused_within_a_cap_on_memory_and_time(write, name):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    content, cause = HOSTILE[name]
    path = write(name, content()) if content else name
    is_policy = name.endswith((".cedar", "zero"))
    done = run(
        "run",
        path if is_policy else "flow_guard",
        "--corpus",
        "bundled" if is_policy else path,
        preexec_fn=cap,
    )
    assert done.returncode == 2
    assert cause in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("with_errors", [False, True])
def test_output_that_is_cut_short_exits_2(tmp_path, unbuffered, with_errors):
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    env = os.environ | {"PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"}
    with open(tmp_path / "out", "wb") as out:
        done = subprocess.run(
            [*COMMAND, "run", "flow_guard", "--corpus=bundled", "--format=json"],
            stdout=out,
            stderr=out if with_errors else subprocess.PIPE,
            env=env,
            preexec_fn=fill_the_disk,
        )
    assert done.returncode == 2
    assert with_errors or done.stderr.startswith(b"error: ")


def test_a_pipe_that_closes_in_the_middle_of_a_write_exits_141():
    script = (
        "import click\n"
        "from evaluator.cli import main\n"
        "main.cli.add_command(click.Command('say', callback=lambda: click.echo('x' * 10**6)))\n"
        "main.main()"
    )
    command = [sys.executable, "-u", "-c", script, "say"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout.read(1) == b"x"
        process.stdout.close()
    assert process.returncode == 141


def test_a_closed_standard_output_exits_2():
    assert subprocess.run([*COMMAND, "--version"], preexec_fn=lambda: os.close(1)).returncode == 2
