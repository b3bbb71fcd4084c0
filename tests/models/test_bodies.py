"""`--extra-body`."""

import pytest

from evaluator.base.errors import InputError
from evaluator.models.bodies import merge_patch, with_extra_bodies
from evaluator.models.model import parse_model

MODELS = [parse_model(spec) for spec in ("openai:a", "ollama:b:8b", "ollama:c")]


def test_fields_go_to_all_models_or_a_providers_or_one():
    specs = ['{"a": {"x": 1}}', 'ollama={"a": {"y": "={"}}', ' ollama:b:8b = {"a": {"x": null}}\n']
    assert [model.extra_body["a"] for model in with_extra_bodies(MODELS, specs)] == [
        {"x": 1},
        {"x": None, "y": "={"},
        {"x": 1, "y": "={"},
    ]


def test_objects_are_joined_and_null_removes_a_field():
    ours = {"options": {"num_ctx": 1, "seed": 2}, "store": False, "stop": ["a"]}
    patch = {"options": {"num_ctx": None, "top_k": 3}, "store": None, "stop": ["b"]}
    assert merge_patch(ours, patch) == {"options": {"seed": 2, "top_k": 3}, "stop": ["b"]}
    assert ours["options"] == {"num_ctx": 1, "seed": 2}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("seed=1", "takes a JSON object"),
        ('[{"seed": 1}]', "takes a JSON object"),
        ("{seed: 1}", "invalid JSON"),
        ('{"seed": 1, "seed": 2}', "stands twice"),
        ('{"top_p": NaN}', "a number that JSON does not have"),
        ('{"tools": null}', "cannot set `tools`"),
        ('{"stream": true}', "cannot set `stream`"),
        ('ollama:b:8={"seed": 1}', "did you mean `ollama:b:8b`?"),
        ('gemini={"seed": 1}', "the models are openai:a"),
    ],
)
def test_a_bad_body_is_refused(spec, message):
    with pytest.raises(InputError) as caught:
        with_extra_bodies(MODELS, [spec])
    assert message in str(caught.value)
