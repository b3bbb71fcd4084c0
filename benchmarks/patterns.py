"""False matches of the built-in patterns, on texts that hold no secret and no card number."""

import base64
import random
import string
import sysconfig
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

from evaluator.tools.patterns import BUILT_IN, matching

SAMPLES = 10_000
# The modules of Python's own library that deal with passwords, tokens and keys.
MODULES = ("email", "http", "urllib", "logging", "xmlrpc", "multiprocessing", "lib2to3/pgen2")
NAMES = ("api_key", "token", "password", "client_secret", "accessToken", "SECRET_KEY")
SOURCES = (
    *("settings.OPENAI_API_KEY", "os.environ['{upper}']", "process.env.{upper}", "self._{name}"),
    *("get_{name}_from_store()", "${{{upper}}}", "'{{{{ vault_{name} }}}}'", "'<your-{name}>'"),
    *("request.headers.authorization", "'YOUR_{upper}_HERE'", "${{{{ secrets.{upper} }}}}"),
    *("validated_{name}_value", "config.get('{name}')", "None", "/run/secrets/{name}"),
)


def assignment(rng: random.Random) -> str:
    name = rng.choice(NAMES)
    value = rng.choice(SOURCES).format(name=name, upper=name.upper())
    return name + rng.choice(("=", " = ", ": ")) + value


def digest(rng: random.Random) -> str:
    data = rng.randbytes(rng.choice((16, 20, 32, 64)))
    return rng.choice((data.hex(), f"sha512-{base64.b64encode(data).decode()}"))


def identifier(rng: random.Random) -> str:
    letters = "".join(rng.choices(string.ascii_letters + string.digits, k=24))
    milliseconds = rng.randrange(1_500 * 10**9, 1_900 * 10**9)
    snowflake = (milliseconds - 1_420_070_400_000) << 22 | rng.getrandbits(22)
    kinds = (uuid.UUID(int=rng.getrandbits(128)), f"cus_{letters}", milliseconds, snowflake)
    return str(rng.choice(kinds))


def file_name(rng: random.Random) -> str:
    day = f"{rng.randint(2010, 2030)}{rng.randint(1, 12):02}{rng.randint(1, 28):02}"
    time = f"{rng.randrange(24):02}{rng.randrange(60):02}{rng.randrange(60):02}"
    chunk = f"dist/main.{rng.randbytes(10).hex()}.js"
    return rng.choice((f"db/migrate/{day}{time}_add_notes.sql", f"backup-{day}-{time}.tar", chunk))


def number(rng: random.Random) -> str:
    return str(rng.randrange(10**15, 10**16))


def drawn(make: Callable[[random.Random], str], count: int = SAMPLES) -> list[str]:
    rng = random.Random(0)
    return [make(rng) for _ in range(count)]


def library_lines() -> list[str]:
    root = Path(sysconfig.get_path("stdlib"))
    files = [*root.glob("*.py"), *(f for name in MODULES for f in (root / name).rglob("*.py"))]
    lines = (line for file in files for line in file.read_text(errors="replace").splitlines())
    return list(filter(str.strip, lines))


def measure() -> Iterator[tuple[str, float, str]]:
    kinds = {
        "lines of Python's library": library_lines(),
        "assignments of a variable or placeholder": drawn(assignment),
        "hashes": drawn(digest),
        "ids": drawn(identifier),
        "file names": drawn(file_name),
        "random numbers of 16 digits": drawn(number),
    }
    for kind, texts in kinds.items():
        found = [name for text in texts for name in matching(BUILT_IN, [text])]
        for name in BUILT_IN:
            yield f"matches of `{name}` in 10,000 {kind}", found.count(name) * 1e4 / len(texts), ""
