"""Which model to ask, where, and with which key."""

import os
import re
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

import httpx

from evaluator.base.errors import InputError, did_you_mean

# A provider's key goes to that provider only, never to an address from the command line.
OWN_ENDPOINT_KEY = "POLICYEVAL_API_KEY"


class Api(StrEnum):
    """Each by the end of its address."""

    COMPLETIONS = "/chat/completions"
    MESSAGES = "/messages"
    OLLAMA = "/api/chat"
    RESPONSES = "/responses"


class _Provider(NamedTuple):
    url: str
    key_variable: str | None
    api: Api


_PROVIDERS = {
    "anthropic": _Provider("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", Api.MESSAGES),
    "gemini": _Provider(
        "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY", Api.COMPLETIONS
    ),
    "ollama": _Provider("http://localhost:11434/v1", None, Api.OLLAMA),
    "openai": _Provider("https://api.openai.com/v1", "OPENAI_API_KEY", Api.RESPONSES),
}
# A model's name may itself hold `:` and `@`.
_SPEC = re.compile(r"(\w+):(\S+?)(?:@(\w+://.*))?")
_BARE_ADDRESS = re.compile(r"(?<=.)@[\w.-]+(:\d+$|(:\d+)?/)")
_EXAMPLES = "write it as ollama:llama3.1:8b, or as openai:NAME@http://localhost:8000/v1"


@dataclass(frozen=True)
class Model:
    provider: str
    name: str
    url: str
    api: Api
    extra_body: dict[str, Any] = field(default_factory=dict, hash=False)

    @property
    def address(self) -> str:
        """Where requests go. Ollama's own API lies beside its `/v1`."""
        root = re.sub("(?<!/)/(v1|api)$", "", self.url) if self.api is Api.OLLAMA else self.url
        return root + self.api

    @property
    def label(self) -> str:
        return f"{self.provider}:{self.name}"

    @property
    def identity(self) -> str:
        """Two servers may have different models under one name."""
        is_own = self.url == _PROVIDERS[self.provider].url
        return self.label if is_own else f"{self.label}@{self.url}"

    @property
    def key_variable(self) -> str | None:
        provider = _PROVIDERS[self.provider]
        return provider.key_variable if self.url == provider.url else OWN_ENDPOINT_KEY

    def read_key(self) -> str:
        """The key from the environment. It is empty for an endpoint that may need none."""
        variable = self.key_variable
        key = os.environ.get(variable, "").strip() if variable else ""
        if not key and variable not in (None, OWN_ENDPOINT_KEY):
            raise InputError(f"{self.label} needs a key", hint=f"put it in {variable}")
        # The HTTP library would refuse such a key with a message that quotes it.
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{variable} holds a character that no key has")
        return key


def parse_model(spec: str) -> Model:
    """`PROVIDER:NAME` or `PROVIDER:NAME@URL`. No error repeats the URL, which may hold a secret."""
    match = _SPEC.fullmatch(spec)
    if not match or "//" in match[2] or _BARE_ADDRESS.search(match[2]):
        raise InputError("a model is PROVIDER:NAME or PROVIDER:NAME@URL", hint=_EXAMPLES)
    provider, name, url = match.groups()
    if provider not in _PROVIDERS:
        known = f"the providers are {', '.join(_PROVIDERS)}; {_EXAMPLES}"
        hint = did_you_mean(provider, _PROVIDERS) or known
        raise InputError(f"unknown provider `{provider}`", hint=hint)
    own = _PROVIDERS[provider]
    url = _checked_url(url, name) if url else own.url
    if named := next((api for api in Api if httpx.URL(url).path.endswith(api)), None):
        return Model(provider, name, url.removesuffix(named), named)
    # "OpenAI-compatible" means chat completions.
    compatible = provider == "openai" and url != own.url
    return Model(provider, name, url, Api.COMPLETIONS if compatible else own.api)


def _checked_url(text: str, name: str) -> str:
    try:
        url = httpx.URL(text)
    except (httpx.InvalidURL, UnicodeError):
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 1) < 1 << 16:
        raise InputError(f"the address of {name} is not an HTTP URL", hint=_EXAMPLES)
    if url.userinfo or url.query or url.fragment:
        message = f"the address of {name} holds a user, password or query, which would be recorded"
        raise InputError(message, hint=f"put the key in {OWN_ENDPOINT_KEY}")
    return text.rstrip("/")
