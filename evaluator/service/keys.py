"""Who may do what. Only a key's SHA-256 is kept: a key is random, so it needs no salt."""

import json
import os
import re
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Literal, NamedTuple, TypeAlias

from evaluator.base.documents import parse_document
from evaluator.base.errors import InputError, Place, Source
from evaluator.base.files import read_source, write_text
from evaluator.base.schemas import validate
from evaluator.base.system import KEY_VARIABLES, is_ours
from evaluator.base.text import sha256

Role = Literal["agent", "approver"]
ROLES: tuple[Role, ...] = ("agent", "approver")
_SECRET = re.compile(rf"pe_(?:{'|'.join(ROLES)})_[\w-]*")
_EMPTY_LIST = re.compile(r"^[ \t]*\[\s*\][ \t]*", re.M)
_SHORTEST = 16  # for a service that other machines can reach


class Key(NamedTuple):
    name: str
    role: Role
    tenant: str


Keys: TypeAlias = dict[str, Key]  # by hash


def key_hash(secret: str) -> str:
    return f"sha256:{sha256(secret)}"


def new_secret(role: Role) -> str:
    return f"pe_{role}_{secrets.token_urlsafe(32)}"


def read_keys(path: str | Path, tenant: str) -> Keys:
    """`tenant` is for the entries that name none."""
    return _parse_keys(read_source(path), tenant)


def _parse_keys(source: Source, tenant: str) -> Keys:
    keys: Keys = {}
    try:
        document = parse_document(source)
        if document.value is None:  # the last key has been revoked
            return keys
        validate(document, "keys", {"[]": "key"})
        for number, entry in enumerate(document.value):
            if (digest := entry["hash"].lower()) in keys:
                raise document.child(number).error(f"`{keys[digest].name}` has the same key")
            keys[digest] = Key(entry["name"], entry["role"], entry.get("tenant", tenant))
    except InputError as error:  # the line may hold a key in place of its hash
        place = error.place and error.place._replace(excerpt=None)
        raise InputError(_SECRET.sub("(a key)", error.message), place, error.hint) from None
    return keys


def add_key(path: Path, name: str, role: Role, tenant: str | None) -> str:
    """Gives the key. The file keeps its comments."""
    secret = new_secret(role)
    fields = {"name": name, "role": role, "tenant": tenant, "hash": key_hash(secret)}
    lines = (
        f"{n}: {json.dumps(v, ensure_ascii=False)}\n" for n, v in fields.items() if v is not None
    )
    before = read_source(path) if path.exists() else Source(str(path), "")
    _parse_keys(before, "")
    kept = _EMPTY_LIST.sub("", before.text).rstrip("\n")
    text = f"{kept}\n- {'  '.join(lines)}".lstrip("\n")
    try:
        _parse_keys(Source(str(path), text), "")
    except InputError:
        hint = "it must be YAML in which each entry starts a line with `- `"
        raise InputError("no key can be added to this file", Place(str(path)), hint) from None
    write_text(path, text)
    return secret


def own_keys(folder: Path, tenant: str, is_local: bool) -> tuple[Keys, dict[Role, str]]:
    """One for each role, from the environment or else a private file. Also where each is."""
    keys: Keys = {}
    places: dict[Role, str] = {}
    for role in ROLES:
        if (secret := os.environ.get(KEY_VARIABLES[role])) is not None:
            places[role] = KEY_VARIABLES[role]
        else:
            places[role] = str(folder / f"{role}.key")
            secret = _kept_secret(Path(places[role]), role)
        _check(secret := secret.strip(), Place(places[role]), is_local)
        if key_hash(secret) in keys:
            raise InputError("the agent must not have the approver's key", Place(places[role]))
        keys[key_hash(secret)] = Key(role, role, tenant)
    return keys, places


def _check(secret: str, place: Place, is_local: bool) -> None:
    if not re.fullmatch(r"[!-~]+", secret):
        raise InputError("a key is ASCII text without spaces, and not empty", place)
    if len(secret) < _SHORTEST and not is_local:
        raise InputError(f"beyond loopback a key has at least {_SHORTEST} characters", place)


def _kept_secret(path: Path, role: Role) -> str:
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with NamedTemporaryFile("w", dir=path.parent) as draft:
            print(new_secret(role), file=draft, flush=True)
            with suppress(FileExistsError):  # replicas that start together get the same
                os.link(draft.name, path)
    if not is_ours(path.stat(), forbidden=0o077):
        hint = "delete it to get a new key, or make it yours alone with chmod 600"
        raise InputError("others can read this key", Place(str(path)), hint)
    return read_source(path).text
