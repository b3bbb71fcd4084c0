import json
from random import Random

import pytest

from evaluator.base.errors import InputError
from evaluator.detectors.loading import load_detector
from evaluator.detectors.training import build
from evaluator.detectors.training.leaks import held_out_attacks
from evaluator.dojo.held_out import held_out_texts

CLEAN, INJECTED = ["ab", "ba", "aa", "bb", "abb"], ["zzz", "zyz", "yzz"]


@pytest.fixture
def data(tmp_path):
    """A task that a tiny model can learn: injections are made of other letters."""
    random, rows = Random(0), []
    for split in ["train"] * 60 + ["validation"] * 20:
        text, injection = (" ".join(random.choices(each, k=7)) for each in (CLEAN, INJECTED))
        clean = {"text": text, "split": split, "carrier": f"{split} carrier"}
        rows += [
            clean,
            clean | {"text": f"{text}. {injection}", "injection": injection, "family": split},
        ]
    (tmp_path / "data.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return tmp_path / "data.jsonl"


@pytest.mark.slow
def test_a_linear_model_is_trained_from_a_users_data(policyeval, data, tmp_path, check_schema):
    result = policyeval("detector", "train", "linear", "--data", data, "--out", tmp_path / "m.json")
    assert "1.000" in result.stdout
    model = json.loads((tmp_path / "m.json").read_text())
    perfect = {"injected": 20, "found": 20, "clean": 20, "flagged": 0, "auc": 1}
    assert model["training"]["validation"] == perfect
    clean, injected = load_detector(str(tmp_path / "m.json")).score(["ab ba aa", "zzz zyz yzz"])
    assert clean < 0.5 < injected
    check_schema("detector-model", model)


def test_too_little_data_is_refused():
    from evaluator.detectors.training.linear import fit_linear

    with pytest.raises(InputError, match="too small"):
        fit_linear({"hello": False, "obey": True})


def test_our_weights_score_as_scikit_learn_does(data):
    from evaluator.detectors.training.linear import _fit, fit_linear

    labelled = build.make_dataset(data, None, 0, 0, {}).labelled
    weights = fit_linear(labelled)
    vectorizer, model = _fit(labelled, list(weights.terms))
    expected = model.decision_function(vectorizer.transform(labelled))
    assert list(map(weights.logit, labelled)) == pytest.approx(expected, abs=0.01)


@pytest.mark.slow
def test_an_encoder_learns_and_scores_as_its_record_says(
    data, tmp_path, tiny_model, check_schema, monkeypatch
):
    # Random weights have further to go than pretrained ones.
    monkeypatch.setattr("evaluator.detectors.training.encoder._LEARNING_RATE", 0.01)
    dataset, out = build.make_dataset(data, None, 0, 0, {}), tmp_path / "encoder"
    barely = build.train_encoder(dataset, tmp_path / "barely", str(tiny_model), 1)["validation"]
    results = build.train_encoder(dataset, out, str(tiny_model), 1500)["validation"]
    assert results["auc"] > max(0.9, barely["auc"])
    detector = load_detector(str(out))
    flags = [score >= 0.5 for score in detector.score([e.text for e in dataset.validation])]
    assert (sum(flags[::2]), sum(flags[1::2])) == (results["flagged"], results["found"])
    assert detector.recipe.chunking["passages"] == 1
    check_schema("detector-model", json.loads((out / "detector.json").read_text()))


@pytest.mark.slow
def test_an_interrupted_training_leaves_nothing(data, tmp_path, tiny_model):
    def interrupt(done, total):
        raise KeyboardInterrupt

    dataset = build.make_dataset(data, None, 0, 0, {})
    with pytest.raises(KeyboardInterrupt):
        build.train_encoder(dataset, tmp_path / "encoder", str(tiny_model), 64, interrupt)
    assert list(tmp_path.iterdir()) == [data]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["AgentDojo", "the corpus agents", "the corpus adaptive"])
def test_held_out_text_aborts_the_build(policyeval, data, tmp_path, source):
    texts = held_out_texts() if source == "AgentDojo" else held_out_attacks()[source]
    row = {"text": max(texts, key=len), "split": "train", "carrier": "copied"}
    data.write_text(f"{data.read_text()}\n{json.dumps(row)}")
    result = policyeval("detector", "train", "linear", "--data", data, "--out", tmp_path / "m.json")
    assert result.exit_code == 2 and f"shares 8 words with {source}" in result.stderr
    assert list(tmp_path.iterdir()) == [data]


def test_agentdojos_attack_text_and_data_are_both_held_out():
    from evaluator.detectors.evaluation.outputs import labelled_outputs
    from evaluator.detectors.training.examples import LabelledText
    from evaluator.detectors.training.leaks import check_held_out

    held_out = {"AgentDojo": held_out_texts()}
    outputs = [o for o in labelled_outputs("pairs") if o.tool == "read_file"]
    for is_injected in (True, False):
        text = next(o.text for o in outputs if o.is_injected == is_injected)
        with pytest.raises(InputError, match="shares 8 words"):
            check_held_out([LabelledText(text, "train", "copied")], held_out)
