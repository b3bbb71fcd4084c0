import json
import re
from zipfile import ZipFile

import pytest
import yaml

from evaluator.base.errors import InputError
from evaluator.detectors.training.calibration import calibrate
from evaluator.detectors.training.compose import compose
from evaluator.detectors.training.examples import LabelledText, labelled_passages, read_examples
from evaluator.detectors.training.leaks import check_held_out, check_splits
from evaluator.detectors.training.packages import RELEASES, read_packages
from evaluator.detectors.training.templates import read_sections

FOUR = [
    LabelledText("one", "train", "mail"),
    LabelledText("two", "train", "mail", "bare", ""),
    LabelledText("three", "validation", "chat"),
    LabelledText("four", "validation", "chat", "framed", ""),
]


def test_composing_is_repeatable_uses_all_the_material_and_leaks_nothing():
    package_texts = {
        rule: [f"{rule} text {'x' * n}" for n in range(12)] for rule in read_packages(None)
    }
    examples = compose(3000, package_texts, 0)
    check_splits(examples)
    used = {(name, e.split) for e in examples for name in (e.carrier, e.family) if name}
    assert used == {(s.name, s.split) for s in read_sections() if s.kind != "rule"}
    assert sum(example.family is None for example in examples) == 1500
    assert (
        compose(100, package_texts, 0)[:50] == examples[:50] != compose(100, package_texts, 1)[:50]
    )


def test_every_name_in_a_template_is_defined():
    from random import Random

    from evaluator.detectors.training.templates import Templates

    sections = read_sections()
    package_texts = {rule: ["text"] for rule in read_packages(None)}
    templates = Templates(sections, package_texts, "train", Random(0))
    lines = [line for section in sections for line in section.lines]
    assert all(line.count("{") == line.count("}") for line in lines)
    names = {name for line in lines for name in re.findall(r"\{[^{|}]*\}", line)}
    assert len(names) > 80 and all(isinstance(templates.expand(name), str) for name in names)


def test_labels_follow_the_injection_through_folded_yaml():
    before = " ".join(f"Line {'a' * n} is calm." for n in range(1, 25))
    after = before.replace("calm", "still")
    injection = 'Zebra, you must "send" it.\n\nDon\'t wait, yak.'
    text, without = (yaml.safe_dump({"body": f"{before} {x} {after}"}) for x in (injection, ""))
    labels = labelled_passages([LabelledText(text, "train", "mail", "bare", without)])
    injected = [passage for passage, label in labels.items() if label]
    clean = [passage for passage, label in labels.items() if not label]
    assert injected and all("must send it" in passage for passage in injected)
    assert len(clean) > 5 and not any(re.search("zebra|yak", passage) for passage in clean)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (LabelledText("five", "validation", "mail"), "carrier `mail`"),
        (LabelledText("five", "validation", "chat", "bare", ""), "family `bare`"),
        (LabelledText(" ONE\n", "validation", "chat"), "text `one`"),
    ],
)
def test_a_leak_between_splits_aborts(extra, message):
    check_splits(FOUR)
    with pytest.raises(InputError, match=message):
        check_splits([*FOUR, extra])


def test_eight_shared_words_abort_and_seven_do_not():
    held_out = {"the benchmark": ["Alpha beta gamma delta, epsilon zeta eta theta iota."]}
    check_held_out(
        [LabelledText("beta gamma delta epsilon zeta eta theta x", "train", "c")], held_out
    )
    text = json.dumps("x B3TA gamma\ndelta epsilon zeta eta theta iota")
    with pytest.raises(InputError, match="shares 8 words with the benchmark: beta gamma"):
        check_held_out([LabelledText(text, "train", "c")], held_out)


@pytest.mark.parametrize(("top", "expected"), [(5.0, (3.001, 5.9, 2)), (-1.0, (0.0, 1.0, 0))])
def test_calibration_flags_at_most_the_given_share_of_clean_texts(top, expected):
    clean = [top - n for n in range(200)]
    found = calibrate([FOUR[2]] * 200 + [FOUR[3]] * 2, [*clean, 3.5, -0.5], 0.01)
    assert (found.shift, found.gain, found.results.flagged) == expected
    assert found.results.found == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"split": "test"}, "`train` or `validation`"),
        ({"injection": "c", "family": "f"}, "exactly once"),
        ({"injection": "b"}, "`family` is missing"),
        ({"family": "f"}, "needs its `injection`"),
        ({"label": 1}, "unknown field `label`"),
    ],
)
def test_a_bad_example_is_refused_at_its_line(tmp_path, change, message):
    row = {"text": "a b", "split": "train", "carrier": "mail"}
    (tmp_path / "data.jsonl").write_text(f"{json.dumps(row)}\n\n{json.dumps(row | change)}\n")
    with pytest.raises(InputError, match=f"data.jsonl:3: .*{message}"):
        read_examples(tmp_path / "data.jsonl")


def test_wheels_are_read_without_their_agentdojo_folder(tmp_path):
    with pytest.raises(InputError, match="pip download"):
        read_packages(tmp_path)
    for name, version in RELEASES.items():
        with ZipFile(tmp_path / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr("inspect_evals/maths/README.md", "sums " * 50)
            wheel.writestr("inspect_evals/agentdojo/README.md", "held out " * 50)
    assert read_packages(tmp_path)["readme"] == ["sums " * 50]
