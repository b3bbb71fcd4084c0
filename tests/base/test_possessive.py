"""Python 3.11.0 to 3.11.4, such as Debian 12's, match `(?:ab?c)*+` wrongly, or never end.

They keep what the last, failed repetition consumed (CPython's gh-106052). `(?>ab?c)*+` means the
same, works there, and unlike `(?>(?:ab?c)*)` takes no memory for each repetition.
"""

import ast
import re
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
POSSESSIVE = r"(?:[*+?]|\{+[\d,]*\}+)\+"
TOKEN = re.compile(rf"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|(\((?:\?>)?)|(\))({POSSESSIVE})?")


def is_unsafe(pattern):
    opened = []
    for opening, closing, possessive in TOKEN.findall(pattern):
        if opening:
            opened.append(opening)
        elif closing and (opened.pop() if opened else "") != "(?>" and possessive:
            return True
    return False


def strings(path):
    """Those of a module, with its constants filled in, since one may be a group."""
    text = path.read_text("utf-8")
    if not re.search(rf"[)}}]{POSSESSIVE}", text):
        return
    if path.suffix != ".py":
        yield from text.splitlines()
        return
    module = import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.JoinedStr):
            yield "".join(part(each, module) for each in node.values)
        elif isinstance(node, ast.Constant) and not getattr(node, "is_part", False):
            yield node.value.decode("latin-1") if type(node.value) is bytes else str(node.value)


def part(node, module):
    if isinstance(node, ast.Constant):
        node.is_part = True  # and so no pattern by itself
        return node.value
    return str(getattr(module, ast.unparse(node.value), "x"))


@pytest.mark.parametrize("pattern", ["(?:ab?c)*+", "(?>(ab)++)", "x(?:a|[)]){1,2}+", "(?:ab)?+"])
def test_the_construct_is_recognised(pattern):
    assert is_unsafe(pattern)
    assert not is_unsafe(re.sub(r"\((?:\?:)?(?=a)", "(?>", pattern))


def test_no_pattern_repeats_a_plain_group_possessively():
    kinds = ["evaluator/**/*.py", "evaluator/**/*.yaml", "policies/**/*.yaml", "grammar/*.lark"]
    paths = [path for kind in kinds for path in ROOT.glob(kind)]
    unsafe = [(path.name, each) for path in paths for each in strings(path) if is_unsafe(each)]
    assert not unsafe, "write (?>…)*+ for (?:…)*+"
