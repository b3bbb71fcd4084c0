"""Split a command line into its simple commands, and refuse what shells disagree on."""

import re

from evaluator.shell.syntax import (
    DEPTH,
    KEYWORDS,
    Command,
    Substitution,
    UnclearCommandError,
    Word,
)

_BLANK = re.compile(r"(?>[ \t]|\\\n)*+(?:#[^\n]*+)?")
_REDIRECT = re.compile(r"&>>?|\d*+(<<<|<<-?|[<>]&|<>|>[>|]?|<)(?!\()")
_OPERATOR = re.compile(r"&&|\|[|&]?|;;?&?|[&\n)]|\Z")
_PLAIN = re.compile(r"[^ \t\n;&|()<>'\"`$\\]++")
_QUOTED = re.compile(r'[^"`$\\]++')
# These are compiled only when a command needs them.
# Other forms can run a command, or give one name the value of another.
_VARIABLE = (
    r"(?a)\$(?:([A-Za-z_]\w*+|[\d@*#?$!-])"
    r"|\{(#?\w++|[@*])(?:\[[@*\d]\])?((?::?[-+?]|[#%/^,])[^{}$`'\"\\]*+|:[\d: -]++)?\})"
)
# In arithmetic, `<<` is no here-document, `#` no comment, and quotes hide nothing.
_ARITHMETIC = r"\(\((?>[\w\s$+*/%<>=!&|;,?:-]|\([\w\s$+*/%<>=!&|-]*+\))*+\)\)"
_CASE_PATTERN = r"\s*+\(?(?>[^\s()<>;&$`'\"\\#]|[ \t]|\"[\w .-]*\"|'[\w .-]*')++\)"
_TEST_OPERATOR = r"(?:&&|\|\||[<>])(?!\()|[()|]"
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}

_Document = tuple[Command, str, bool, bool]  # the delimiter, whether it is quoted, and `<<-`


def read(text: str, is_bash: bool = True) -> list[Command]:
    # A plain `sh` finds other commands in these than bash does.
    if not is_bash and any(sign in text.replace("$((", "") for sign in ("[[", "((", "&>", "$'")):
        raise UnclearCommandError
    # Builtins such as `test` and `printf` evaluate a subscript, even one in single quotes.
    if "[$(" in text or "[`" in text or "\0" in text:
        raise UnclearCommandError
    return _Scanner(text, 0).commands()


class _Scanner:
    def __init__(self, text: str, depth: int, at: int = 0) -> None:
        if depth > DEPTH:
            raise UnclearCommandError
        self._text = text
        self._at = at
        self._depth = depth
        self._command = Command(";")
        self._documents: list[_Document] = []

    def commands(self, is_nested: bool = False) -> list[Command]:
        found = []
        while True:
            command, sign = self._command, self._simple()
            for document in self._documents if sign == "\n" else ():
                self._document(*document)
            if sign == "\n":
                self._documents = []
            if command.text or command.keywords:
                found.append(command)
                command.after = {"|&": "|"}.get(sign, sign if sign[:1] in ("&", "|") else ";")
                self._command = Command(command.after)
            if sign in (";;", ";&", ";;&"):
                self._next_case()
            elif sign in ("", ")"):
                if self._documents or is_nested != (sign == ")"):
                    raise UnclearCommandError
                return found

    def _simple(self) -> str:
        """Read one command, and give the operator that ends it."""
        command, start, end = self._command, None, 0
        while True:
            self._take(_BLANK)
            before = self._at
            if redirect := self._take(_REDIRECT):
                self._redirect(redirect[1] or ">")
            elif operator := self._take(_OPERATOR):
                command.text = "" if start is None else self._text[start:end]
                return operator[0]
            elif self._text.startswith("(", self._at):
                self._brackets()
            elif not self._add_word():
                continue
            start, end = before if start is None else start, self._at

    def _add_word(self) -> bool:
        """False for a keyword."""
        command, start = self._command, self._at
        word = self._word()
        spelled = self._text[start : self._at]
        if command.words or command.inputs or command.outputs or command.documents:
            command.words.append(word)
        elif spelled == "case":
            self._case()
        elif spelled in KEYWORDS:
            command.keywords.append(spelled)
            if spelled != "for":
                return False
            command.words.append(word)
        else:
            command.words.append(word)
            if spelled == "[[":
                self._test()
        return True

    def _case(self) -> None:
        """The word that is tested may hold substitutions. The patterns that we read hold none."""
        self._take(_BLANK)
        self._word()
        if not self._take(re.compile(r"\s+in\s")):
            raise UnclearCommandError
        self._command.keywords.append("case")
        self._next_case()

    def _next_case(self) -> None:
        if self._documents or not self._take(re.compile(rf"(?=\s*+esac\b)|{_CASE_PATTERN}")):
            raise UnclearCommandError
        self._command.keywords.append("else")

    def _test(self) -> None:
        while True:
            self._take(_BLANK)
            if not self._take(re.compile(_TEST_OPERATOR)):
                self._command.words.append(word := self._word())
                if word.bare == "]]" == str(word):
                    return

    def _brackets(self) -> None:
        words = self._command.words
        if self._text.startswith("((", self._at):
            if not self._take(re.compile(_ARITHMETIC)):
                raise UnclearCommandError
        elif words and [word.bare for word in words] != ["time"]:
            raise UnclearCommandError  # a function, an array or an extended pattern
        else:
            self._at += 1
            self._nested()

    def _redirect(self, sign: str) -> None:
        self._take(_BLANK)
        start, command = self._at, self._command
        word = self._word()
        if sign in ("<<", "<<-"):
            spelled = self._text[start : self._at]
            if "$" in spelled or "`" in spelled or "\n" in spelled:
                raise UnclearCommandError
            self._documents.append((command, str(word), spelled != word.bare, sign == "<<-"))
        elif sign == "<<<":
            command.documents.append(word)
        elif not (sign.endswith("&") and (str(word).rstrip("-") or "0").isdigit()):
            (command.inputs if sign in ("<", "<&") else command.outputs).append(word)

    def _document(
        self, command: Command, delimiter: str, is_quoted: bool, drops_tabs: bool
    ) -> None:
        tabs = "\t*" if drops_tabs else ""
        line = re.compile(f"^{tabs}{re.escape(delimiter)}", re.MULTILINE)
        end = line.search(self._text, self._at)
        # Shells differ on a line that only starts with the delimiter.
        if end is None or self._text[end.end() : end.end() + 1] not in ("", "\n"):
            raise UnclearCommandError
        body, self._at = self._text[self._at : end.start()], end.end()
        command.documents.append(word := Word())
        if is_quoted:
            word.parts.append(body)
        elif "\\\n" in body:  # joined lines could spell the delimiter
            raise UnclearCommandError
        else:
            inner = _Scanner(body, self._depth + 1)
            inner._command = command
            inner._quoted(word, closer="")

    def _word(self) -> Word:
        start, word = self._at, Word()
        while True:
            if plain := self._take(_PLAIN):
                word.parts.append(plain[0])
                word.bare += plain[0]
            elif self._skip("'"):
                word.parts.append(self._until("'"))
            elif self._skip('"') or self._skip('$"'):
                self._quoted(word, closer='"')
            elif self._skip("$'"):
                text = re.sub(r"\\([ntr])", lambda escape: _ESCAPES[escape[1]], self._until("'"))
                if "\\" in text:
                    raise UnclearCommandError
                word.parts.append(text)
            elif self._skip("<(") or self._skip(">("):
                self._nested()
                word.parts.append("/dev/fd/63")
            elif self._text.startswith(("\\", "$", "`"), self._at):
                word.parts.append(self._special(is_quoted=False))
            elif self._at == start:
                raise UnclearCommandError
            else:
                return word

    def _quoted(self, word: Word, closer: str) -> None:
        word.parts.append("")
        while self._at < len(self._text):
            if plain := self._take(_QUOTED):
                word.parts.append(plain[0])
            elif not self._skip('"'):
                word.parts.append(self._special(is_quoted=True))
            elif closer:
                return
        if closer:
            raise UnclearCommandError

    def _special(self, is_quoted: bool) -> str | Substitution:
        if self._skip("\\"):
            escaped = self._text[self._at : self._at + 1]
            self._at += len(escaped)
            stays = is_quoted and escaped not in '"`$\\\n'
            return "\\" + escaped if stays else escaped.strip("\n")
        if self._skip("`"):
            inner = self._until("`")
            if "\\" in inner:
                raise UnclearCommandError
            self._command.nested.append(_Scanner(inner, self._depth + 1).commands())
            return Substitution(f"({inner})", is_quoted)
        if self._text.startswith("$((", self._at):
            self._at += 1
            if not self._take(re.compile(_ARITHMETIC)):
                raise UnclearCommandError
            return Substitution("#")
        if self._skip("$("):
            start = self._at - 1
            self._nested()
            return Substitution(self._text[start : self._at], is_quoted)
        if variable := self._take(re.compile(_VARIABLE)):
            if self._text.startswith("\\\n", self._at):  # the name may go on in the next line
                raise UnclearCommandError
            return Substitution(variable[1] or variable[2], is_quoted, variable[3] or "")
        # The last of these could join two lines into `$(`.
        if self._text.startswith(("${", "$[", "$\\\n"), self._at):
            raise UnclearCommandError
        self._at += 1
        return "$"

    def _nested(self) -> None:
        inner = _Scanner(self._text, self._depth + 1, self._at)
        self._command.nested.append(inner.commands(is_nested=True))
        self._at = inner._at

    def _until(self, closer: str) -> str:
        end = self._text.find(closer, self._at)
        if end < 0:
            raise UnclearCommandError
        text, self._at = self._text[self._at : end], end + 1
        return text

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._text, self._at):
            self._at = match.end()
        return match

    def _skip(self, sign: str) -> bool:
        if found := self._text.startswith(sign, self._at):
            self._at += len(sign)
        return found
