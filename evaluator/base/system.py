"""What differs between systems: a user's own folders, locks on files, and forks."""

import os
import stat
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, TypeVar
from weakref import WeakKeyDictionary

Owner = TypeVar("Owner")

STORE_VARIABLE = "POLICYEVAL_STORE"
KEY_VARIABLES = {"agent": "POLICYEVAL_AGENT_KEY", "approver": "POLICYEVAL_APPROVER_KEY"}
WEBHOOK_VARIABLE = "POLICYEVAL_WEBHOOK_SECRET"
# No program that we start gets these.
_SECRETS = {STORE_VARIABLE, WEBHOOK_VARIABLE, *KEY_VARIABLES.values()}

_FOLDERS = {"cache": ".cache", "state": ".local/state"}
# Windows keeps readers off a locked byte, so it is one far past the data.
_LOCKED_BYTE = (1 << 31) - 2
_renewals: WeakKeyDictionary[Any, Callable[[Any], None]] = WeakKeyDictionary()


def user_folder(kind: Literal["cache", "state"]) -> Path:
    """Raises RuntimeError if the user has no home. A relative setting counts as none."""
    given = Path(os.environ.get(f"XDG_{kind.upper()}_HOME") or os.environ.get("LOCALAPPDATA") or "")
    return (given if given.is_absolute() else Path.home() / _FOLDERS[kind]) / "policyeval"


def environment_for_others() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _SECRETS}


def is_ours(status: os.stat_result, forbidden: int = 0) -> bool:
    """Whether this user owns the file, and it has none of the `forbidden` permission bits."""
    return sys.platform == "win32" or (
        status.st_uid == os.geteuid() and not status.st_mode & forbidden
    )


def private_cache() -> Path | None:
    """The cache folder, if nobody else can write there: loading a pickle can run any code."""
    try:
        folder = user_folder("cache")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder if is_ours(folder.lstat(), forbidden=0o022) else None
    except (OSError, RuntimeError):
        return None


def lock(descriptor: int, wait: bool = True) -> None:
    """Hold an open file until it is closed. Without `wait`, a held one raises BlockingIOError."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    elif stat.S_ISREG(os.fstat(descriptor).st_mode):
        import msvcrt

        position = os.lseek(descriptor, 0, os.SEEK_CUR)
        os.lseek(descriptor, _LOCKED_BYTE, os.SEEK_SET)
        try:
            msvcrt.locking(descriptor, msvcrt.LK_LOCK if wait else msvcrt.LK_NBLCK, 1)
        except PermissionError as error:
            raise BlockingIOError(*error.args) from error
        finally:
            os.lseek(descriptor, position, os.SEEK_SET)


def close_locked(descriptor: int) -> None:
    """A child that was forked meanwhile has the file open too, and would keep it locked."""
    try:
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_UN)
    finally:
        os.close(descriptor)


def after_fork(owner: Owner, renew: Callable[[Owner], None]) -> None:
    """Have a forked child renew the owner's locks, whose holders do not run in the child."""
    _renewals[owner] = renew


def _renew_all() -> None:
    for owner, renew in list(_renewals.items()):
        renew(owner)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_renew_all)
