"""The proxy's options, and its servers, from the command line or a file as MCP hosts write it."""

import logging
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from evaluator.base.documents import Node, read_document
from evaluator.base.errors import InputError
from evaluator.base.schemas import validate
from evaluator.base.system import STORE_VARIABLE, environment_for_others
from evaluator.base.text import printable, shorten
from evaluator.store.base import TENANT
from evaluator.trace.events import SERVER, Deployment

_HOLDERS = ("mcpServers", "servers")
_TOP_FIELDS = (*_HOLDERS, "format", "trusted_values")
_URLS = ("url", "httpUrl", "serverUrl")
_ONLY = ("tools", "includeTools", "allowedTools", "enabledTools")
_EXCEPT = ("excludeTools", "disabledTools")
_LOCAL_FIELDS = ("command", "args", "env", "cwd")
_FIELDS = (*_URLS, *_ONLY, *_EXCEPT, "headers", "type", "prefix", "disabled", "enabled")
_COMMENTS = ("_", "$", "//")
# Close enough to one of our fields to be a slip, and closer than `tags` is to `args`.
_SLIP = 0.85
_VARIABLE = re.compile(r"\$\{(?:env:)?([A-Za-z_]\w*|input:[^}]*)(?::-([^}]*))?\}")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


@dataclass(frozen=True)
class Server:
    """Either `command` or `url` is set."""

    name: str
    command: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    cwd: Path | None = None
    url: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    prefix: str = ""
    # Patterns for its own names of tools. A tool must fit each list of `only`.
    only: tuple[tuple[str, ...], ...] = ()
    hidden: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return "the server" if self.name == SERVER else f"the server `{self.name}`"

    def shows(self, tool: str) -> bool:
        def fits(patterns: tuple[str, ...]) -> bool:
            return any(tool == pattern or fnmatchcase(tool, pattern) for pattern in patterns)

        return all(map(fits, self.only)) and not fits(self.hidden)


@dataclass(frozen=True)
class Config:
    servers: tuple[Server, ...]
    trusted_values: tuple[str, ...] = ()
    path: str | None = None  # of its file, absolute


@dataclass(frozen=True)
class Options:
    """All that the user asked for."""

    policy: str
    config: Config
    deployment: Deployment
    guard: Mapping[str, Any]  # for Guard.from_file
    store: str | None = None
    tenant: str = TENANT
    conversation: str | None = None
    state: str | None = None
    forget: bool = False
    idle_seconds: float | None = None

    @property
    def is_named(self) -> bool:
        return bool(self.conversation or self.state)

    @property
    def is_shadow(self) -> bool:
        return self.guard.get("mode") == "shadow"


def one_server(target: str | Sequence[str]) -> Server:
    """A URL, or a command line, which gets our environment as if it stood in our place."""
    if not isinstance(target, str):
        return Server(SERVER, tuple(target), environment_for_others())
    if not _is_http(target):
        raise InputError("the server's URL must start with http:// or https:// and name a host")
    return Server(SERVER, url=target)


def read_config(path: str | Path) -> Config:
    document, file = read_document(path), Path(path)
    holders = [document.child(key) for key in _HOLDERS if key in document.expect(dict)]
    entries = list(_entries(document, holders))
    running = [entry for entry in entries if _is_running(entry)]
    ignored = _foreign(document, _TOP_FIELDS) if holders else []
    for entry in running:
        local = _LOCAL_FIELDS if entry.value.keys().isdisjoint(_URLS) else ()
        ignored += _foreign(entry, (*_FIELDS, *local, "description"))
    nouns = dict.fromkeys(_HOLDERS if holders else [""], "server")
    validate(document, "proxy-config", nouns)
    servers: dict[str, Server] = {}
    for entry in running:
        server = _server(entry, file)
        if servers.setdefault(server.name, server) is not server:
            raise entry.error("another server has this name")
    if not servers:
        raise (holders or [document])[0].error("the file names no server to start")
    if ignored:
        names = ", ".join(f"`{shorten(name, 40)}`" for name in dict.fromkeys(ignored))
        message = f"{path}: these fields mean nothing to the proxy: {names}"
        logging.getLogger("policyeval").warning(printable(message))
    trusted = document.texts("trusted_values") or ()
    return Config(tuple(servers.values()), trusted, os.path.abspath(path))


def _entries(document: Node, holders: list[Node]) -> Iterator[Node]:
    for holder in holders or [document]:
        for name, value in holder.expect(dict).items():
            if not isinstance(value, dict):
                continue
            if not holders and value.keys().isdisjoint(("command", *_URLS)):
                _refuse_slip(document, name, _HOLDERS)
            yield holder.child(name).entry("server")


def _is_running(entry: Node) -> bool:
    return not entry.optional("disabled", bool) and entry.optional("enabled", bool) is not False


def _foreign(node: Node, known: Collection[str]) -> list[str]:
    """The fields that only a host reads."""
    names = [name for name in node.value if name not in known and not name.startswith(_COMMENTS)]
    for name in names:
        _refuse_slip(node, name, known)
    return names


def _refuse_slip(node: Node, name: str, known: Collection[str]) -> None:
    by_folded = {each.lower(): each for each in known}
    for close in get_close_matches(name[:200].lower(), by_folded, 1, _SLIP):
        raise node.child(name).error(
            f"unknown field `{name}`", f"did you mean `{by_folded[close]}`?"
        )


def _server(entry: Node, file: Path) -> Server:
    name = str(entry.path[-1])
    if not name or not name.isprintable():
        raise entry.error("a server's name must be printable text")
    variables = _host_variables(file) | os.environ
    server = Server(
        name,
        prefix=entry.value.get("prefix") or "",
        only=tuple(names for key in _ONLY if (names := entry.texts(key)) is not None),
        hidden=tuple(name for key in _EXCEPT for name in entry.texts(key) or ()),
    )
    for key in entry.value.keys() & _URLS:
        if not _is_http(url := _expanded(entry.child(key), variables)):
            raise entry.child(key).error(f"`{key}` must start with http:// or https://")
        return replace(server, url=url, headers=_headers(entry, variables))
    if not (program := _expanded(entry.child("command"), variables)):
        raise entry.child("command").error("`command` is empty")
    listed = entry.child("args").items() if entry.value.get("args") else []
    args = [_expanded(arg, variables) for arg in listed]
    cwd = file.parent / _expanded(entry.child("cwd"), variables) if entry.value.get("cwd") else None
    if cwd and not cwd.is_dir():
        raise entry.child("cwd").error(f"there is no folder {cwd}")
    paths = (os.path.join(cwd or "", arg.removeprefix("--config=")) for arg in args)
    if "proxy" in args and any(os.path.isfile(each) and file.samefile(each) for each in paths):
        hint = "keep the servers behind the proxy in a file of their own"
        raise entry.error("it runs the proxy on this file, which would start itself forever", hint)
    env = _mapping(entry, "env", variables)
    return replace(server, command=(program, *args), env=env, cwd=cwd)


def _headers(entry: Node, variables: Mapping[str, str]) -> dict[str, str]:
    headers = _mapping(entry, "headers", variables)
    for name, value in headers.items():
        if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
            raise entry.child("headers").child(name).error("a header must be one line of ASCII")
    return {name: value.strip() for name, value in headers.items()}


def _mapping(entry: Node, key: str, variables: Mapping[str, str]) -> dict[str, str]:
    names = entry.value.get(key) or ()
    return {name: _expanded(entry.child(key).child(name), variables) for name in names}


def _host_variables(file: Path) -> dict[str, str]:
    """Those that a host takes from where its file lies."""
    folder = file.absolute().parent
    project = folder.parent if folder.name in (".vscode", ".cursor") else folder
    home = os.path.expanduser("~")
    return {"workspaceFolder": str(project), "CLAUDE_PLUGIN_ROOT": str(folder), "userHome": home}


def _expanded(node: Node, variables: Mapping[str, str]) -> str:
    """With `${NAME}` and `${NAME:-default}` replaced, so that the file need hold no secret."""

    def value(match: re.Match[str]) -> str:
        name, default = match.groups()
        if name.startswith("input:"):
            hint = "put the value in an environment variable, and write ${NAME}"
            raise node.error(f"the proxy cannot prompt for `{match[0]}`", hint)
        if name == STORE_VARIABLE:
            raise node.error(f"no server may have {name}, with which it could rewrite the history")
        if default is not None:
            return variables.get(name) or default
        if name not in variables:
            raise node.error(f"the environment variable {name} is not set")
        return variables[name]

    return _VARIABLE.sub(value, node.value)


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
