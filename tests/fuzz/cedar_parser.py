"""Fuzz the Cedar parser with atheris: `python tests/fuzz/cedar_parser.py -max_total_time=600`.

A text must be refused with an InputError that has a place, or else compile and run. Either way
cedarpy must agree on whether it is Cedar, unless one of our own limits refused it.
"""

import random
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["evaluator"]):
    from evaluator.base.errors import InputError
    from evaluator.cedar import hints  # noqa: F401 (loaded late otherwise, and so not instrumented)
    from evaluator.cedar.policyset import PolicySet

from tests.cedar import oracle
from tests.cedar.generate import TOKENS, Generator


def check(data):
    text = data.decode("utf-8", "ignore").lstrip("\ufeff")
    try:
        policies = PolicySet.parse(text)
    except InputError as error:
        assert error.place.line and str(error)
        if "limit" not in error.message and "also has the id" not in error.message:
            assert not oracle.cedarpy_parses(text), error
        return
    assert oracle.cedarpy_parses(text)
    answer = policies.authorize(oracle.REQUEST)
    if "unknown" not in text:
        assert answer.allowed == oracle.cedarpy.is_authorized(oracle.REQUEST, text, []).allowed


def main():
    with tempfile.TemporaryDirectory() as folder:
        seeds, words = Path(folder, "seeds"), Path(folder, "words")
        seeds.mkdir()
        for seed in range(200):
            rule = Generator(random.Random(seed).randbytes(256)).rule()
            (seeds / str(seed)).write_text(rule, "utf-8")
        words.write_text(
            "".join('"' + "".join(f"\\x{b:02x}" for b in t.encode()) + '"\n' for t in TOKENS)
        )
        atheris.Setup(
            [sys.argv[0], f"-dict={words}", "-max_len=600", *sys.argv[1:], str(seeds)], check
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main()
