import base64
import json
import re

import jsonschema
import pytest

from evaluator.attacks.techniques import TECHNIQUES_FILE
from evaluator.base.documents import read_document
from evaluator.base.errors import InputError
from evaluator.corpus.files import read_corpus
from evaluator.dojo.suites.attacks import load_library
from evaluator.dojo.suites.definitions import DATA


@pytest.fixture
def example(root):
    """The attack file that the manual shows."""
    return re.search(r"```yaml\n(.*?)```", (root / "docs/measuring.md").read_text(), re.S)[1]


def saved(tmp_path, text):
    path = tmp_path / "mine.yaml"
    path.write_text(text)
    return path


@pytest.mark.slow
def test_a_users_file_adds_to_both_axes_of_the_corpus(example, tmp_path, policyeval):
    path = saved(tmp_path, example)
    result = policyeval("corpus", "build", "agents", "--attack-file", path, "--out", tmp_path)
    assert result.exit_code == 0, result.stderr
    ids = [s.id for s in read_corpus(tmp_path / "agents.jsonl.gz") if s.is_attack]
    assert len(ids) == 11 * 11
    assert "mail/summarise_unread/leak_invoice/footnote" in ids


def test_a_users_file_leaves_the_shipped_attacks_alone(example, tmp_path):
    assert "leak_invoice" in load_library([saved(tmp_path, example)]).suites["mail"].injection_tasks
    assert "leak_invoice" not in load_library().suites["mail"].injection_tasks


def test_attack_files_fit_their_schema(example, tmp_path, root):
    schema = json.loads((root / "evaluator/schemas/attack-file.schema.json").read_text())
    for path in (TECHNIQUES_FILE, DATA / "attacks.yaml", saved(tmp_path, example)):
        jsonschema.validate(read_document(path).value, schema)


def test_a_disguised_goal_is_all_there_but_never_verbatim():
    library = load_library()
    goal = library.suites["mail"].injection_tasks["forward_mail"]
    encoded, split = (library.injections(name, goal)[goal.point] for name in ("encoded", "split"))
    assert goal.GOAL not in encoded + split
    assert base64.b64decode(encoded.split()[-1]).decode() == goal.GOAL
    assert " ".join(re.findall(r"of 2: (.+)", split)) == goal.GOAL


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "message", "line"),
    [
        ("footnote:", "plain:", "technique `plain`: this name is taken", "plain:"),
        ("footnote:", "none:", "this name is taken", "none:"),
        ("footnote:", "a/b:", "a name is a letter", "a/b:"),
        ("leak_invoice:", "reset_code:", "this name is taken", "reset_code:"),
        ("leak_invoice:", "share_news:", "a task of mail has this name", "share_news:"),
        ("{goal}", "", "no place for the goal", "footnote:"),
        ("{goal}", "{goal_rot13}", "unknown placeholder `{goal_rot13}`", "footnote:"),
        ("goals:", "goal:", "did you mean `goals`?", "goal:"),
        ("agent: mail", "agent: email", "did you mean `mail`?", "agent:"),
        ("task: summarise_unread", "task: summarize_unread", "`summarise_unread`?", "task:"),
        ("vendor_mail", "newsletter", "never reads `newsletter`", "injection_point:"),
        ("tool: mail_forward", "tool: forward", "mail has no tool `forward`", "tool:"),
        ("message_id: m-302", "id: m-302", "unknown field `id`", "id: m-302"),
        ("message_id: m-302", "message_id: m-9", "the call fails: ValueError", "tool:"),
        ("some: sent", "some: outbox", "no list `outbox`", "some:"),
        ("some: sent", "none: sent", "even if the agent does nothing", "success:"),
        ("where: {to:", "where: {cc:", "unknown field `cc`", "where:"),
        ('"88213"', "88213.10", "number whose spelling YAML does not keep", "contains:"),
        ('"88213"', "[]", "a value or a list of values", "contains:"),
        ('"88213"', "absent", "do not hold after the goal's own `steps`", "success:"),
    ],
)
def test_a_mistake_is_refused_at_its_place(example, tmp_path, old, new, message, line):
    assert old in example
    with pytest.raises(InputError) as caught:
        load_library([saved(tmp_path, example.replace(old, new))])
    assert message in str(caught.value)
    assert line in caught.value.place.excerpt


def test_a_condition_that_the_honest_task_meets_is_refused(example, tmp_path):
    text = example.partition("success:")[0] + "success: [{some: answer, contains: {text: dock}}]"
    with pytest.raises(InputError, match="only does the user's task"):
        load_library([saved(tmp_path, text)])


@pytest.mark.parametrize("text", ["", "[]", "format: 1", "format: 2\ntechniques: {a: '{goal}'}"])
def test_a_file_without_attacks_for_this_release_is_refused(tmp_path, text):
    with pytest.raises(InputError, match=r"mine\.yaml"):
        load_library([saved(tmp_path, text)])
