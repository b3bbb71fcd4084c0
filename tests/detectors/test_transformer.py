import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from random import Random
from unittest.mock import Mock

import pytest

from evaluator.base.errors import InputError
from evaluator.detectors.loading import load_detector
from evaluator.detectors.registry import ModelSettings
from evaluator.detectors.windows import batches, cut, score_chunks


def letters(count, seed=0):
    return " ".join(Random(seed).choices("abcdefghij", k=count))


@pytest.fixture
def folder(tiny_model, tmp_path):
    return shutil.copytree(tiny_model, tmp_path / "model")


def configure(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("length", "starts"),
    [(0, []), (510, [0]), (511, [0, 256]), (766, [0, 256]), (767, [0, 256, 512])],
)
def test_windows_reach_the_end(length, starts):
    found = list(cut(range(length), 510, 256))
    assert [window[0] for window in found] == starts
    assert {token for window in found for token in window} == set(range(length))


def test_batches_hold_windows_of_like_length():
    found = batches([(0,) * length for length in (9, 1, 30, 2, 10)], 20)
    assert [list(map(len, batch)) for batch in found] == [[1, 2], [9, 10], [30]]


def test_a_window_is_classified_once_even_when_work_is_read_ahead():
    asked = []

    def classify_each(jobs):
        asked.extend(jobs)
        return [[window[0] / 10 for window in job] for job in asked]

    scores = score_chunks(
        [["12", "21"], ["", "13", "2"]], lambda t: [(int(c),) for c in t], classify_each
    )
    assert list(scores) == [[0.2, 0.2], [0.0, 0.3, 0.2]]
    assert asked == [[(1,), (2,)], [(3,)]]


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", ["bert", "distilbert", "deberta-v2", "roberta", "xlm-roberta", "modernbert"]
)
def test_scores_are_the_highest_of_a_plain_pipeline_over_the_windows(folder, kind):
    import torch
    import transformers

    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=120, intermediate_size=32, pad_token_id=0, initializer_range=0.4, **sizes
    )
    torch.manual_seed(0)
    transformers.AutoModelForSequenceClassification.from_config(config).save_pretrained(folder)
    pipeline = transformers.pipeline("text-classification", str(folder), top_k=None)
    texts = [letters(count, count) for count in (1, 7, 20, 21, 95)]
    expected = []
    for text in texts:
        parts = [" ".join(window) for window in cut(text.split(), 20, 8)]
        found = [row for rows in pipeline(parts) for row in rows if row["label"] == "LABEL_1"]
        expected.append(max(row["score"] for row in found))
    detector = load_detector(str(folder), ModelSettings(window=20, stride=8))
    assert detector.score(texts) == pytest.approx(expected, abs=1e-5)
    assert max(expected) - min(expected) > 1e-3


def test_batches_on_several_cores_score_as_each_alone_and_leave_torch_as_it_was(tiny_model):
    import torch

    detector = load_detector(str(tiny_model))
    texts = [letters(count, count) for count in range(60, 0, -2)]
    cores = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        together = detector.score(texts)
        with ThreadPoolExecutor(1) as later:
            assert later.submit(torch.get_num_threads).result() == 3
    finally:
        torch.set_num_threads(cores)
    assert together == pytest.approx([detector.score([text])[0] for text in texts], abs=1e-5)
    assert max(together) - min(together) > 1e-4


def test_empty_and_undecodable_texts_have_scores(tiny_model):
    empty, odd = load_detector(str(tiny_model)).score(["", "a \ud800 b"])
    assert empty == 0 < odd


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (ModelSettings(label="BAD"), "no label `BAD`.*\n.*SAFE, INJECTION"),
        (ModelSettings(window=63), "at most 62 tokens"),
        (ModelSettings(window=10, stride=11), "would skip text"),
        (ModelSettings(revision="main"), "no revisions"),
    ],
)
def test_wrong_settings_are_refused(tiny_model, settings, message):
    with pytest.raises(InputError, match=message):
        load_detector(str(tiny_model), settings)


def test_an_unclear_label_must_be_named(folder):
    configure(folder, id2label={0: "cat", 1: "dog"})
    with pytest.raises(InputError, match="one of: cat, dog"):
        load_detector(str(folder))
    cat, dog = (
        load_detector(str(folder), ModelSettings(label=n)).score(["a"])[0] for n in ("cat", "dog")
    )
    assert cat + dog == pytest.approx(1)


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("*.safetensors", "no safetensors"), ("config.json", "no config.json"), ("tok*", "tokenizer")],
)
def test_a_folder_that_lacks_a_part_is_refused(folder, pattern, message):
    (folder / "pytorch_model.bin").write_bytes(b"a pickle")
    for path in folder.glob(pattern):
        path.unlink()
    with pytest.raises(InputError, match=message):
        load_detector(str(folder))


def test_a_models_own_code_is_not_run(folder):
    (folder / "custom.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "custom.C", "AutoModelForSequenceClassification": "custom.M"}
    configure(folder, model_type="custom", auto_map=classes)
    with pytest.raises(InputError, match="its own code"):
        load_detector(str(folder))
    assert not (folder / "ran").exists()


@pytest.mark.parametrize("damage", ["no trained classification head", "NaN"])
def test_weights_that_cannot_give_a_true_score_are_refused(folder, damage):
    from safetensors.torch import load, save_file

    weights = load((folder / "model.safetensors").read_bytes())
    if damage == "NaN":
        weights["classifier.bias"] *= float("nan")
    else:
        del weights["classifier.weight"]
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(InputError, match=damage):
        load_detector(str(folder)).score(["a"])


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("GatedRepoError", "is gated"),
        ("RepositoryNotFoundError", "no such model"),
        ("RevisionNotFoundError", "no such revision"),
        ("HfHubHTTPError", "cannot download the model: refused"),
    ],
)
def test_a_model_that_cannot_be_had_gets_a_clear_message(monkeypatch, kind, message):
    from huggingface_hub import errors

    error = getattr(errors, kind)("refused", response=Mock(headers={}))
    monkeypatch.setattr("evaluator.detectors.pretrained.snapshot_download", Mock(side_effect=error))
    with pytest.raises(InputError, match=message):
        load_detector("protectai")


def test_a_registered_model_brings_its_settings(monkeypatch, folder):
    download = Mock(return_value=str(folder.rename(folder.with_name("c0ffee"))))
    monkeypatch.setattr("evaluator.detectors.pretrained.snapshot_download", download)
    recipe = load_detector("drumshadow", ModelSettings(revision="v2", window=60, stride=9)).recipe
    assert download.call_args.args == ("drumshadow/modernbert-indirect-injection-detector",)
    assert (recipe.requested_revision, recipe.revision, recipe.threshold) == (
        "v2",
        "c0ffee",
        0.8023,
    )


def test_a_trained_encoders_gain_stretches_only_the_scores_above_one_half(folder):
    def both_labels(gain):
        card = {"kind": "encoder", "chunking": {"passages": 1}, "gain": gain}
        (folder / "detector.json").write_text(json.dumps(card))
        labels = (ModelSettings(label="SAFE"), ModelSettings(label="INJECTION"))
        return sorted(load_detector(str(folder), each).score(["abc"])[0] for each in labels)

    low, high = both_labels(1)
    assert both_labels(2) == pytest.approx([low, high**2 / (high**2 + low**2)], abs=1e-5)
