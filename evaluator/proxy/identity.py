"""What makes a proxy the same one after a restart. Only hashes of it are stored.

Trusted values and allowed tools are no part of it, since a user edits those in mid-chat. The
principal and the mode are: what one customer has logged in to, or what ran only because nothing was
enforced, must not count in another proxy's favour.
"""

import getpass
import json
import os
import re
from contextlib import suppress
from pathlib import Path

from evaluator.base import shipped
from evaluator.base.text import sha256
from evaluator.policy.defense import policy_path
from evaluator.proxy.config import Options, Server

_SECRET = r"key|token|secret|pass|auth|cred|header|bearer|cookie"
_SECRET_OPTION = re.compile(rf"-(?!-no-)[\w-]*?(?:{_SECRET})[\w-]*|-H", re.IGNORECASE)
# What may change while the server stays the same: `TOKEN=…`, a URL's password, a package's version.
_VOLATILE = re.compile(
    rf"(?:{_SECRET})[\w-]*\"?[=:][^&]*|(?<=://)[^/]*@|(?:@|==)(?:v?\d[\w.-]*|latest)$",
    re.IGNORECASE,
)
# By its spelling alone: a file that comes or goes must not make it another server.
_FILE = r"\w[\w./\\-]*\.(?:py|[cm]?[jt]s|sh|jar|db|sqlite3?|json|ya?ml|toml)"
_RELATIVE = re.compile(rf"(-[\w-]+=)?(\.\.?(?:[/\\].*)?|{_FILE})")


def name_by_servers(options: Options) -> str:
    has_file = bool(options.config.path)
    return _name(options, sorted(_target(server, has_file) for server in options.config.servers))


def names_by_file(options: Options) -> list[str]:
    """These stay when a server is added to the file. The first that is known counts."""
    if not (path := options.config.path):
        return []
    here, anywhere = _name(options, [path, os.getcwd()]), _name(options, path)
    return [here] if any(map(_works_here, options.config.servers)) else [here, anywhere]


def _target(server: Server, has_own_env: bool) -> list[str]:
    """Without its headers, and the environment that it inherits."""
    if server.url:
        return [_VOLATILE.sub("", server.url)]
    folder = os.path.abspath(server.cwd) if server.cwd else ""
    program, *args = server.command
    program = _absolute(program, folder) if _RELATIVE.fullmatch(program) else Path(program).name
    variables = sorted(map("=".join, server.env.items())) if has_own_env else []
    words = (*_without_secret_options(args), *variables)
    return [program, *(_VOLATILE.sub("", _absolute(word, folder)) for word in words), folder]


def _name(options: Options, servers: object) -> str:
    # Links are not followed, and a shipped policy has no folder: an update changes both.
    path = os.path.abspath(policy_path(options.policy))
    location = path.removeprefix(str(shipped.folder("policies")))
    principal = options.deployment.agent, options.deployment.attributes
    parts = [_user(), location, servers, principal, options.is_shadow]
    return f"{Path(options.policy).stem}-{sha256(json.dumps(parts, sort_keys=True))[:16]}"


def _user() -> str:
    """Several users may share a store."""
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return ""


def _without_secret_options(args: list[str]) -> list[str]:
    pairs = zip(["", *args], args, strict=False)
    return [arg for before, arg in pairs if not _SECRET_OPTION.fullmatch(before)]


def _absolute(word: str, folder: str) -> str:
    if not (relative := _RELATIVE.fullmatch(word)):
        return word
    return (relative[1] or "") + os.path.abspath(os.path.join(folder, relative[2]))


def _works_here(server: Server) -> bool:
    """Whether the proxy's working folder says which project the server is for."""
    return not server.cwd and any(map(_RELATIVE.fullmatch, server.command))
