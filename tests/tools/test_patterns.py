import pytest

from evaluator import InputError
from evaluator.base.documents import read_document
from evaluator.tools.patterns import BUILT_IN, matching, read_patterns


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("key " + "AKIA" + "A1" * 8, {"secret"}),
        ("https://x.example/?k=" + "ghp_" + "a1" * 18, {"secret"}),
        ("postgres://app:hunter22@db/main", {"secret"}),
        ("-----BEGIN RSA " + "PRIVATE KEY-----", {"secret"}),
        ("the task-runner-for-all-of-the-nightly-builds has a password", set()),
        ("4111 1111 1111 1111 12/29", {"card_number"}),
        ("卡号4111-1111-1111-1111", {"card_number"}),
        ("4111 1111 1111 1112", set()),
        ("+4111111111111111 or 0.4111111111111111 or DE89 4111 1111 1111 1111", set()),
        ("2024-05-15 10 20 30 40", set()),
        ("\ud800", set()),
    ],
)
def test_built_in_patterns(text, names):
    assert matching(BUILT_IN, [text]) == names


def test_a_file_adds_names_and_alternatives(write):
    path = write("patterns.yaml", "staff: 'E-\\d{5}'\nsecret: ['corp_[a-z]{8}']\nslow: '(a+)+$'")
    patterns = read_patterns(read_document(path))
    texts = ["E-12345", "corp_abcdefgh", "a" * 100_000 + "!"]
    assert matching(patterns, texts) == {"staff", "secret"}
    assert matching(patterns, ["AKIA" + "A1" * 8]) == {"secret"}


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("b: '(?<=x)y'", "not a regular expression"),
        ("b: 'x*'", "matches every text"),
        ("b c: x", "a pattern's name"),
        ("b: 5", "text"),
    ],
)
def test_a_bad_pattern_has_its_place(write, line, error):
    with pytest.raises(InputError, match=error) as caught:
        read_patterns(read_document(write("patterns.yaml", f"a: x\n{line}")))
    assert caught.value.place.line == 2


KEY = "acme_" + "0f" * 12


def patterns_in(write, text):
    return read_patterns(read_document(write("patterns.yaml", text)))


@pytest.mark.parametrize(
    "text",
    [
        "secret: |\n  \\bacme_[0-9a-f]{24}\n",
        "secret: >\n  acme_[0-9a-f]{24}\n\nother: x\n",
        "secret:\n  - |+\n    acme_[0-9a-f]{24}\n\n",
        "other: &key |\n  acme_[0-9a-f]{24}\nsecret: *key\n",
        "Secret: 'acme_[0-9a-f]{24}'",
        "SECRETS: 'acme_[0-9a-f]{24}'",
    ],
)
def test_a_pattern_works_as_it_was_meant(write, text):
    assert "secret" in matching(patterns_in(write, text), [f"use {KEY} now"])


@pytest.mark.parametrize("pasted", ["Projekt Mu\u0308ller", "Projekt\xa0Müller"])
def test_pasted_words_match_typed_ones_too(write, pasted):
    patterns = patterns_in(write, f"own: '{pasted}'")
    assert matching(patterns, ["Projekt Müller"]) == matching(patterns, [pasted]) == {"own"}


def test_another_spelling_of_a_built_in_name_keeps_its_own_too(write):
    patterns = patterns_in(write, "card-numbers: 'GIFT\\d+'\nsecret2: GIFT")
    assert matching(patterns, ["GIFT7"]) == {"card-numbers", "card_number", "secret2"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (r'secret: "\bacme_[0-9a-f]{24}"', r"YAML turns `\b` into a character"),
        (r'secret: ["x", "acme\_[0-9a-f]{24}"]', r"YAML turns `\_` into a character"),
        (r'secret: "E-\d{5}"', "use single quotes"),
        ("secret: “acme_[0-9a-f]{24}”", "does not know these quotes"),
        ("secret: ‘acme_[0-9a-f]{24}’", "does not know these quotes"),
        ("secret: r'acme_[0-9a-f]{24}'", "does not know these quotes"),
        ('secret: re.compile(r"acme_.+")', "does not know these quotes"),
        ("secret: /acme_[0-9a-f]{24}/", "the slashes"),
        ("secret: '/[A-Z/+]{40}/'", "the slashes"),
        ("secret: /confidential/i", "the slashes"),
        ("secret: |\n  acme_\\w+\n  corp_\\w+\n", "line breaks"),
        ("secret: >-\n  acme_\\w+\n  corp_\\w+\n", "line breaks"),
        ("secret: 'acme_\\w+|\n  corp_\\w+'", "line breaks"),
        (r"secret: 'E-\\d{5}'", "matches a backslash"),
        (r"secret: '\\bacme_[0-9a-f]{24}'", "matches a backslash"),
        ("secret: 'acme_[0-9a-f]{20, 24}'", "is matched as text"),
        ("secret: 'acme_[0-9a-f]{,24}'", "is matched as text"),
        ("secret: 'E-[:digit:]+'", "write `[[:digit:]]`"),
        ("secret: 'E-[0–9]{5}'", "long dash"),
        (r"secret: 'US$\d+'", "beyond `$`"),
        ("secret: 'a^b'", "beyond `^`"),
        ("secert: acme_", "is not the built-in `secret`"),
    ],
)
def test_a_pattern_that_cannot_match_as_meant_is_refused(write, text, cause):
    with pytest.raises(InputError) as caught:
        patterns_in(write, f"a: é\n{text}")
    assert cause in str(caught.value)
    assert caught.value.place.line == 2


@pytest.mark.parametrize(
    ("written", "text"),
    [
        (r'"\\bE-\\d{5}\\b"', "E-12345"),
        (r'"BEGIN\nKEY\n"', "BEGIN\nKEY\n"),
        ("'“[^”]+”'", "“so”"),
        ("/etc/", "/etc/passwd"),
        (r"'/\.(ssh|aws)/'", "~/.ssh/id"),
        (r"/home/\w+/", "/home/kim/"),
        ("/bin/su", "/bin/su"),
        (r"'C:\\data\\backup'", r"C:\data\backup"),
        (">-\n  for internal\n  use only", "for internal use only"),
        ("'for (our)?\n  use only'", "for our use only"),
        (r"'(?:^|\s)\$\d+$\s*'", "$5"),
        (r"'(?m)a$\n^b'", "a\nb"),
        ("'[$^]x{2,}[[:digit:]]{ }'", "^xx1{ }"),
    ],
)
def test_a_pattern_that_only_looks_like_a_slip(write, written, text):
    patterns = patterns_in(write, f"own: {written}")
    assert matching(patterns, [text]) == {"own"}
