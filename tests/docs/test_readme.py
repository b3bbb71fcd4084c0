"""The README's commands and its guard run as printed."""

import re
import shlex
from importlib import import_module

import pytest

from tests.docs.test_pages import blocks
from tests.docs.test_walkthrough import shows


def outline(line):
    return re.sub(r"<?[\d.]+", "0", line).split()


def renewed(shown, output):
    """The lines of the output that are shown, with their current figures."""
    lines = iter(output.splitlines())

    def current(old):
        found = next((line for line in lines if outline(line) == outline(old)), None)
        assert found is not None, f"the README shows {old!r}, and the output is:\n{output}"
        return found

    return "".join(f"{old if old == '...' else current(old)}\n" for old in shown.splitlines())


@pytest.mark.slow
def test_it_runs_as_printed(root, documented, policyeval, tmp_path, monkeypatch, capsys):
    page = root / "README.md"
    text = page.read_text()
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(root / "examples")
    verbs = set()
    for session in blocks(page, "console"):
        for entry in re.split(r"^\$ ", session, flags=re.M)[1:]:
            command, _, shown = entry.partition("\n")
            _, verb, *arguments = shlex.split(command)
            if verb == "diff":
                (tmp_path / "mine.cedar").write_text(blocks(page, "cedar")[0])
            done = policyeval(verb, *arguments)
            assert done.exit_code == 0 and "warning" not in done.stderr, done.stderr
            shown = renewed(shown, done.stdout)
            assert shows(shown, done.stdout), done.stdout
            text = text.replace(entry, f"{command}\n{shown}")
            verbs.add(verb)
    assert verbs >= {"diff", "run", "learn"}
    documented("README.md", text)

    (example,) = blocks(page, "python")
    exec(example, {})
    assert capsys.readouterr().out == "ask\n"


@pytest.mark.slow
@pytest.mark.parametrize("framework", ["openai_agents", "langchain", "pydantic_ai"])
def test_the_line_for_a_framework_names_its_adapter(root, framework):
    module = f"evaluator.frameworks.{framework}"
    line = re.search(rf"{module}\b.*", (root / "README.md").read_text())[0]
    names = re.findall(r"(\w+)\(", line)
    assert any(callable(getattr(import_module(module), name, None)) for name in names)
