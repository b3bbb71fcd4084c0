"""Tools that a provider runs itself, by the fields of a request that give them to it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

# A framework may put the provider's name in front of a field's.
_TOOLS = re.compile(r"tools|.*_(native|builtin)_tools")
_HOSTED = {
    "web_search": re.compile(r"web_search_options|search_parameters|enable_search"),
    "mcp_server": re.compile(r"mcp_servers"),
    "plugins": re.compile(r"plugins"),
    "data_sources": re.compile(r"data_sources"),
    # What the provider has stored under such a name may have tools.
    "prompt": re.compile(r"prompt"),
    "preset": re.compile(r"(openrouter_)?preset"),
    "cached_content": re.compile(r"(google_)?cached_content"),
}


def hosted_in(fields: Iterable[tuple[str, Any]]) -> Iterator[str]:
    """Their names, as `unguarded` takes them."""
    for key, value in fields:
        if value in (None, False, []):
            continue
        yield from (name for name, pattern in _HOSTED.items() if pattern.fullmatch(key))
        if _TOOLS.fullmatch(key):
            kinds = map(_kind, value if isinstance(value, Sequence) else [value])
            yield from (kind for kind in kinds if kind != "function")


def _kind(tool: object) -> str:
    """Gemini's tools have no `type`, and one key."""
    if isinstance(tool, Mapping):
        return str(tool.get("type") or tool.get("name") or next(iter(tool), ""))
    return str(getattr(tool, "type", type(tool).__name__))
