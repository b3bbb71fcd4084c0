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
_SECRET_OPTION = re.compile(rf"-[\w-]*?(?:{_SECRET})[\w-]*|-H", re.IGNORECASE)
# What may change while the server stays the same: `TOKEN=…`, a URL's password, a package's version.
_PASSING = re.compile(
    rf"(?:{_SECRET})[\w-]*\"?[=:][^&]*|(?<=://)[^/]*@|(?:@|==)(?:v?\d[\w.-]*|latest)$",
    re.IGNORECASE,
)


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
        return self._name(sorted(map(_target, self.config.servers)))

    def by_file(self) -> str | None:
        """It stays when a server is added to the file."""
        return self.config.path and self._name(self.config.path)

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


def _target(server: Server) -> list[str]:
    """Without its headers and its environment."""
    if server.url:
        return [_PASSING.sub("", server.url)]
    program, *args = server.command
    pairs = zip(["", *args], args, strict=False)
    kept = (_PASSING.sub("", arg) for before, arg in pairs if not _SECRET_OPTION.fullmatch(before))
    return [Path(program).name, *kept, os.path.abspath(server.cwd) if server.cwd else ""]
