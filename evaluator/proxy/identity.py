"""What makes a proxy the same one after a restart. Only hashes of it are stored."""

import getpass
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from evaluator.base import shipped
from evaluator.base.text import sha256
from evaluator.policy.defense import policy_path
from evaluator.proxy.config import Config, Server
from evaluator.trace.events import Deployment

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


class Identity(NamedTuple):
    """Trusted values and allowed tools are no part of it, since a user edits those in mid-chat.

    The principal and the mode are: what one customer has logged in to, or what ran only because
    nothing was enforced, must not count in another proxy's favour.
    """

    policy: str
    config: Config
    deployment: Deployment
    is_shadow: bool

    def by_servers(self) -> str:
        return self._name(sorted(map(self._target, self.config.servers)))

    def by_file(self) -> list[str]:
        """These stay when a server is added to the file. The first that is known counts."""
        if not self.config.path:
            return []
        here, anywhere = self._name([self.config.path, os.getcwd()]), self._name(self.config.path)
        return [here] if any(map(_works_here, self.config.servers)) else [here, anywhere]

    def _target(self, server: Server) -> list[str]:
        """Without its headers, and the environment that it inherits."""
        if server.url:
            return [_VOLATILE.sub("", server.url)]
        folder = os.path.abspath(server.cwd) if server.cwd else ""
        program, *args = server.command
        program = _absolute(program, folder) if _RELATIVE.fullmatch(program) else Path(program).name
        variables = sorted(map("=".join, server.env.items())) if self.config.path else []
        words = (*_without_secret_options(args), *variables)
        return [program, *(_VOLATILE.sub("", _absolute(word, folder)) for word in words), folder]

    def _name(self, servers: object) -> str:
        principal = self.deployment.agent, self.deployment.attributes
        parts = [_user(), _location(self.policy), servers, principal, self.is_shadow]
        return f"{Path(self.policy).stem}-{sha256(json.dumps(parts, sort_keys=True))[:16]}"


def _user() -> str:
    """Several users may share a store."""
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return ""


def _location(policy: str) -> str:
    """Links are not followed, and a shipped policy has no folder: an update changes both."""
    path = policy_path(policy)
    return os.path.abspath(path).removeprefix(str(shipped.folder("policies")))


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
