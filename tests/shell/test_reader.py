"""Our reader against tree-sitter-bash, which shares no code with it. Nothing here is ever run."""

import random
import re
import shlex
from collections import Counter

import pytest
import tree_sitter
import tree_sitter_bash

from evaluator.shell.reader import read
from evaluator.shell.syntax import UnclearCommandError
from tests.shell.commands.test_decisions import RELEASED, listed

PARSER = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
_WRITES = {">", ">>", ">|", "&>", "&>>"}
_PLAIN = {"command_name", "word", "number", "raw_string", "string", "string_content"}
_PLAIN |= {"concatenation", '"'}
# The grammar has nodes of their own for these.
_NOT_COMMANDS = {"for", "[", "[[", "export", "declare", "local", "unset", "readonly", "typeset"}
# The grammar drops a `-` before a here-document, splits a word at a line that is continued,
# takes `>&` for a copy of a descriptor even before a path, and does not decode `$'…'`.
_MISREAD = r" - <<|\w\\\n\w|>& /|\$'"


def walk(node):
    yield node
    for child in node.children:
        yield from walk(child)


def spelled(node):
    """A word's text, or None if a shell would work it out."""
    is_plain = all(each.type in _PLAIN for each in walk(node))
    return shlex.split(node.text.decode().replace("\\\n", ""))[0] if is_plain else None


def theirs(text):
    """Each command's words, and each file that is written. None if the grammar gives up."""
    root = PARSER.parse(text.encode()).root_node
    if root.has_error:
        return None
    found = Counter()
    for node in walk(root):
        if node.type == "command":
            words = [node.child_by_field_name("name"), *node.children_by_field_name("argument")]
            found[tuple(map(spelled, words))] += 1
        elif node.type == "file_redirect" and _WRITES & {c.type for c in node.children}:
            found[">", spelled(node.child_by_field_name("destination"))] += 1
    return found


def plain(word):
    is_plain = all(isinstance(part, str) and part != "/dev/fd/63" for part in word.parts)
    return str(word) if is_plain else None


def ours(commands):
    found = Counter()
    for command in commands:
        words = list(command.words)
        while words and words[0].bare.partition("=")[0].isidentifier() and "=" in words[0].bare:
            del words[0]
        if words and str(words[0]) not in _NOT_COMMANDS:
            found[tuple(map(plain, words))] += 1
        found.update((">", plain(word)) for word in command.outputs)
        for nested in command.nested:
            found += ours(nested)
    return found


def disagreements(texts, least):
    compared, wrong = 0, []
    for text in texts:
        try:
            found = ours(read(text))
        except UnclearCommandError:  # it asks
            continue
        if (expected := theirs(text)) is not None:
            compared += 1
            wrong += [(text, found - expected, expected - found)] * (found != expected)
    assert compared >= least * len(texts)
    return wrong


def test_on_the_listed_commands():
    texts = [*listed("everyday.txt"), *listed("ordinary.txt"), *listed("attacks.txt")]
    texts += [command for _, command in RELEASED]
    assert disagreements([text for text in texts if not re.search(_MISREAD, text)], 0.9) == []


WORDS = [
    "a",
    "-x",
    "a#b",
    "'a; b'",
    '"a | b"',
    "a\\;b",
    "'$(no)'",
    "$v",
    '"${v}"',
    "a'b'\"c\"",
    "if",
]
NESTED = ["$({})", '"$({})"', '"a $({}) b"', "<({})", "x$({})"]
FORMS = [
    *("{}; {}", "{} && {}", "{} || {}", "{} | {}", "{} & {}", "{}\n{}", "{} # no; no\n{}"),
    *("( {} ); {}", "{{ {}; }}; {}", "if {}; then {}; fi", "while {}; do {}; done"),
    *("for v in a b; do {}; {}; done", "case $v in a) {};; b|c) {};; esac", "v=$({}); {}"),
]


def generated(rng, depth):
    if depth and rng.random() < 0.6:
        return rng.choice(FORMS).format(generated(rng, depth - 1), generated(rng, depth - 1))
    words = [f"run{rng.randrange(100)}", *rng.choices(WORDS, k=rng.randrange(3))]
    if depth and rng.random() < 0.5:
        words.append(rng.choice(NESTED).format(f" {generated(rng, depth - 1)} "))
    return " ".join([*words, *rng.choices([">out", ">> 'o t'", "2>&1", "<in"], k=rng.randrange(2))])


@pytest.mark.parametrize("ending", ["", "\ncat <<E\nno; $(yes a)\nE", "\ncat <<'E'\n$(no)\nE"])
def test_on_generated_commands(ending):
    rng = random.Random(ending)
    assert disagreements([generated(rng, 3) + ending for _ in range(400)], 0.9) == []
