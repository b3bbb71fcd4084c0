import pytest

from evaluator.base.errors import InputError
from evaluator.models.model import parse_model


@pytest.mark.parametrize(
    ("spec", "name", "url", "variable"),
    [
        ("ollama:llama3.1:8b", "llama3.1:8b", "http://localhost:11434/v1", None),
        ("openai:m@2025", "m@2025", "https://api.openai.com/v1", "OPENAI_API_KEY"),
        ("anthropic:m", "m", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
        (
            "openai:a/b@https://example.com/v1/",
            "a/b",
            "https://example.com/v1",
            "POLICYEVAL_API_KEY",
        ),
        (
            "openai:m@1@https://example.com/v1/chat/completions",
            "m@1",
            "https://example.com/v1",
            "POLICYEVAL_API_KEY",
        ),
    ],
)
def test_a_model_is_parsed(spec, name, url, variable):
    model = parse_model(spec)
    assert (model.name, model.url, model.key_variable) == (name, url, variable)


@pytest.mark.parametrize(
    ("spec", "address", "variable"),
    [
        ("openai:m", "https://api.openai.com/v1/responses", "OPENAI_API_KEY"),
        (
            "openai:m@https://api.openai.com/v1/chat/completions",
            "https://api.openai.com/v1/chat/completions",
            "OPENAI_API_KEY",
        ),
        ("openai:m@http://h/v1", "http://h/v1/chat/completions", "POLICYEVAL_API_KEY"),
        ("openai:m@http://h/v1/responses/", "http://h/v1/responses", "POLICYEVAL_API_KEY"),
        ("ollama:m", "http://localhost:11434/api/chat", None),
        *(
            (f"ollama:m@http://h:1{end}", "http://h:1/api/chat", "POLICYEVAL_API_KEY")
            for end in ("", "/v1", "/api", "/api/chat")
        ),
        ("ollama:m@http://api", "http://api/api/chat", "POLICYEVAL_API_KEY"),
        ("anthropic:m@http://messages", "http://messages/messages", "POLICYEVAL_API_KEY"),
    ],
)
def test_the_provider_or_the_end_of_the_address_chooses_the_api(spec, address, variable):
    model = parse_model(spec)
    assert (model.address, model.key_variable) == (address, variable)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("gpt-4o", "a model is PROVIDER:NAME"),
        ("llama3.1:8b", "a model is PROVIDER:NAME"),
        ("https://example.com/v1", "a model is PROVIDER:NAME"),
        ("openai:m@example.com:8000/v1", "a model is PROVIDER:NAME"),
        ("openai:m@example.com/v1", "a model is PROVIDER:NAME"),
        ("olama:m", "did you mean `ollama`?"),
        ("openai:m@ftp://example.com", "not an HTTP URL"),
        ("openai:m@http://example.com:port", "not an HTTP URL"),
        ("openai:m@https://me:secret@example.com", "holds a user, password or query"),
        ("openai:m@https://example.com?key=secret", "holds a user, password or query"),
    ],
)
def test_a_bad_model_is_refused_without_its_secrets(spec, message):
    with pytest.raises(InputError) as caught:
        parse_model(spec)
    assert message in str(caught.value)
    assert "secret" not in str(caught.value)


def test_a_providers_own_endpoint_needs_its_key(monkeypatch):
    monkeypatch.delenv("GEMINI_API_KEY", raising=False)
    with pytest.raises(InputError, match="GEMINI_API_KEY"):
        parse_model("gemini:m").read_key()
