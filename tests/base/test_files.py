import gzip

import pytest

from evaluator.base import limits
from evaluator.base.errors import InputError, Source
from evaluator.base.files import read_lines, read_source, replacing, write_text
from evaluator.base.jsontext import parse_json_line
from evaluator.base.parallel import read_ahead

TEXT = "a: é\n\nb: 2\n"
SAVED_AS = {
    "bom": TEXT.encode("utf-8-sig"),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "utf-16": TEXT.encode("utf-16"),
    "utf-16-be without a bom": TEXT.encode("utf-16-be"),
    "utf-32": TEXT.encode("utf-32"),
    "gzip": gzip.compress(TEXT.encode()),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(write, form):
    path = write("file", SAVED_AS[form])
    assert read_source(path).text == TEXT
    assert list(read_lines(path)) == [(1, "a: é\n"), (3, "b: 2\n")]


def test_another_encoding_is_refused_at_its_place(write):
    with pytest.raises(InputError, match=r"file:2:4: this is not valid UTF-8"):
        read_source(write("file", "a: 1\nb: é".encode("cp1252")))


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"x" * 5000, "line is longer"), (b"\n" * 500_000, "unpacks to over")],
    ids=["one line", "blank lines"],
)
def test_a_gzip_bomb_is_refused(write, monkeypatch, content, cause):
    monkeypatch.setattr(limits, "LINE_BYTES", 1000)
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 1000)
    path = write("bomb.gz", gzip.compress(content))
    with pytest.raises(InputError, match=cause):
        list(read_lines(path))
    with pytest.raises(InputError, match="larger than the limit"):
        read_source(path, limit=1000)


def test_a_cut_gzip_file_is_named(write):
    with pytest.raises(InputError, match="gzip file is damaged"):
        list(read_lines(write("cut.gz", gzip.compress(b"line\n" * 100)[:-12])))


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(write, tmp_path):
    path = write("file", "old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_a_rewritten_file_keeps_its_mode(write):
    path = write("file", "old")
    path.chmod(0o600)
    write_text(path, "new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_an_error_shows_the_line_a_caret_and_the_hint_without_control_characters():
    source = Source("p.cedar", "first\n\x1b[2J bad word\n")
    error = InputError("no \x07", source.place(11, 14), "try this")
    assert str(error).split("\n") == [
        "p.cedar:2:6: no \\x07",
        "    \\x1b[2J bad word",
        "            ^^^",
        "  hint: try this",
    ]


def test_files_that_were_joined_keep_no_bom_between_them(write):
    path = write("joined.jsonl", "1\n".encode("utf-8-sig") * 2 + "".encode("utf-8-sig"))
    assert list(read_lines(path)) == [(1, "1\n"), (2, "1\n")]


@pytest.mark.parametrize("count", [0, 1, 64, 130])
def test_reading_ahead_gives_every_item_before_an_error(count):
    def items():
        yield from range(count)
        raise InputError("bad")

    seen = []
    with pytest.raises(InputError):
        seen.extend(read_ahead(items()))
    assert seen == list(range(count)) == list(read_ahead(range(count)))


def test_a_stray_byte_far_into_a_line_has_its_column():
    with pytest.raises(InputError) as raised:
        parse_json_line(f'"{"é" * 100_000}\udcff"\n', "a.jsonl", 3)
    assert str(raised.value.place) == "a.jsonl:3:100002"
