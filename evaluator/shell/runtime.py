"""The files that decide which code the hook's next process runs."""

import os
import sys

import evaluator

_ON_START = ("sitecustomize", "usercustomize")


def runtime(project: str) -> tuple[list[str], list[str]]:
    """Those that count whole, and folders on the import path that also hold the user's own work."""
    scripts = os.path.dirname(sys.executable)
    whole = [os.path.dirname(evaluator.__file__), sys.executable, sys.argv[0]]
    whole += [os.path.join(folder, "pyvenv.cfg") for folder in (sys.prefix, scripts)]
    # The user's site folder is on the path only once it exists.
    site = sys.modules.get("site")
    if site and site.ENABLE_USER_SITE:
        whole.append(site.getusersitepackages())
    if sys.pycache_prefix:
        whole.append(sys.pycache_prefix)
    libraries = tuple(
        os.path.join(os.path.realpath(prefix), "lib").lower()
        for prefix in (sys.prefix, sys.base_prefix)
    )
    shared = []
    for number, folder in enumerate(map(os.path.realpath, sys.path)):
        is_related = is_within(folder, project) or is_within(project, folder)
        is_library = folder.lower().startswith(libraries) or folder.endswith("-packages")
        # The first is the folder of the command, which other programs share.
        if is_library or (number and not is_related):
            whole.append(folder)
        else:
            shared.append(folder)
    return list(filter(None, whole)), shared


def is_imported(path: str) -> bool:
    """Whether a file at this path, from a folder on the import path, may load into the hook."""
    first, _, rest = path.removeprefix(f"__pycache__{os.sep}").partition(os.sep)
    name, _, extension = first.partition(".")
    is_module = extension.rpartition(".")[2] in ("py", "pyc", "pyd", "so")
    is_package = not extension and "__init__." in rest
    is_known = name in sys.modules or name in sys.stdlib_module_names or name in _ON_START
    return is_known and (is_module or is_package)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)
