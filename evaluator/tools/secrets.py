"""The built-in pattern `secret`: tokens of a known shape, and values that a name announces."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

_NO_LETTER_BEFORE = r"(?:^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-Fa-f]{2})"
_TOKENS = (
    r"(?:AKIA|ASIA|ABIA)[A-Z0-9]{16}|(?:ABSK|bedrock-api-key-)[A-Za-z0-9+/]{100,}",  # AWS
    r"AIza[\w-]{35}|GOCSPX-[\w-]{28}|ya29\.[\w.-]{30,}",  # Google
    r"[\w~.]{3}\dQ~[\w~.-]{31,}",  # Microsoft Entra
    r"gh[pousr]_[A-Za-z0-9]{30,}|ghs_\d+_[\w.-]{36,}|github_pat_\w{30,}",
    r"gl(?:pat|oas|dt|rt|rtr|cbt|ptt|ft|imt|agent|wt|soat|ffct)-[\w-]{20,}",  # GitLab
    r"AT(?:ATT|CTT)3[\w-]{50,}",  # Atlassian
    r"sk-(?:[a-z]+\d*-){0,2}[\w-]*[A-Za-z0-9]{20,}|sk-(?:proj|ant|svcacct|admin)-[\w-]{20,}",
    r"(?:gsk_|xai-|pplx-|r8_|hf_)[A-Za-z0-9]{30,}|lsv2_(?:pt|sk)_\w{32,}",  # models' providers
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9+/]{24,}",  # Stripe
    r"shp(?:at|ca|pa|ss)_[A-Za-z0-9]{32}|sq0(?:atp|csp)-[\w-]{22,}",  # Shopify, Square
    r"(?:xox[abceprs]|xwfp)-[A-Za-z0-9-]{10,}|xapp-\d-[A-Za-z0-9-]{20,}",  # Slack
    r"hooks\.slack\.com/services/T\w+/B\w+/\w{20,}|discord(?:app)?\.com/api/webhooks/\d+/[\w-]{60,}",
    r"(?:bot)?\d{8,10}:AA[\w-]{33}",  # Telegram
    r"SG\.[\w-]{20,}\.[\w-]{20,}|[0-9a-f]{32}-us\d{1,2}\b",  # SendGrid, Mailchimp
    r"npm_[A-Za-z0-9]{30,}|pypi-AgE[\w-]{30,}|rubygems_[0-9a-f]{48}|dckr_[po]at_[\w-]{24,}",
    r"hv[sbr]\.[\w-]{24,}|[A-Za-z0-9]{14}\.atlasv1\.[\w-]{60,}",  # Vault, Terraform
    r"dp\.(?:pt|st|sa|ct)\.[\w.-]{40,}|ops_eyJ[\w+/]{50,}",  # Doppler, 1Password
    r"do[opr]_v1_[A-Za-z0-9]{64}|dapi[0-9a-f]{32}",  # DigitalOcean, Databricks
    r"sbp_[A-Za-z0-9]{40}|sb_secret_[\w-]{22,}|pscale_(?:tkn|pw|oauth)_[\w.-]{32,}",  # databases
    r"glsa_\w{32,}|glc_[A-Za-z0-9+/]{32,}|sntry[su]_[\w+/]{50,}",  # Grafana, Sentry
    r"(?:lin_api|ntn)_[A-Za-z0-9]{40,}|PMAK-[0-9a-f]{24}-[0-9a-f]{34}",  # Linear, Notion, Postman
    r"AGE-SECRET-KEY-1[A-Z0-9]{58}",
    r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}",  # JSON Web Tokens
)
# In each alternative, the one group that captures is the secret itself.
_SHAPES = (
    f"{_NO_LETTER_BEFORE}({'|'.join(_TOKENS)})"
    r"|(-----BEGIN [A-Z ]*PRIVATE KEY)"
    r"|[?&]sig=([A-Za-z0-9%+/]{43,})"  # Azure's shared access signatures
)
_IN_URL = r"://[^\s:/@]*:([^\s/@]{3,}(?:@[\w!$%*+.=^~-]+)*)@"

_PASSWORD = r"pass(?:word|wd|phrase)|[_.-]pass|[_;] ?pwd"
_KEY = (
    r"(?:api|secret|access|private|account|auth|app|master|signing|encryption|subscription)"
    r"[_ -]?keys?|secret_key_base|token|secret(?:[_-]?(?:string|value))?|credentials?"
    r"|_auth|authorization|client-key-data|(?-i:_KEY)"
)
_NAME = rf"(?:{_PASSWORD}|{_KEY})(?:[_-](?:prod|production|live|staging|dev|test|\d))?"
_QUOTE = r"""\\*["']"""
_SEPARATORS = (
    rf"(?:{_QUOTE})?,?\s+(?:{_QUOTE})?value(?:{_QUOTE})?[:=] *",  # a `name`, and then its `value`
    r": [|>]-?\r?\n +",  # a block in YAML
    r'":\r?\n\s*',  # JSON, with the value on the next line
    r">",  # XML
    rf"(?:{_QUOTE}|\*\*)?\]?[ \t]*(?::[ \t]*\w+ =|:=|=>|:\*\* |[:=])[ \t]*(?:\[\s*)?",
)
_GAP = r"(?:\s|\\[nrt])+"
_NETRC_VALUE = rf"{_GAP}[^\s\\]+(?:\\+[^\s\\]+)?"
# An entry has few words, or the search for each later name would read on to the end of the text.
_NETRC = (
    rf"(?:machine|default{_GAP}login){_NETRC_VALUE}"
    rf"(?:{_GAP}(?:login|account|port){_NETRC_VALUE}){{0,3}}{_GAP}password{_GAP}"
)
# A name and what leads from it to its value, as in code, a setting, a header or an option.
_ANNOUNCEMENT = (
    rf"(?i){_NAME}(?:{'|'.join(_SEPARATORS)})"
    rf"(?:(?:{_QUOTE})?(?:basic|bearer|token|bot|apikey) +)?|--[a-z-]*{_NAME} +|bearer +"
    r"| (?:-u|--user) +[\w.@-]+:"  # as curl takes a login
    f"|{_NETRC}"
)
# A header or an option of curl's, with all its cookies. Only those that keep a login are secrets.
_COOKIES = (
    rf"(?i)(?:cookies?(?:{_QUOTE})?\]?[ \t]*[:=]|--cookie | -b )[ \t[]*(?:{_QUOTE})?"
    r"""(?:=\\*"[^"\n]*"|[^\n"'])+"""
)
_SESSION_COOKIE = re.compile(r"(?i)(?:sess|sid|auth|token|jwt|login|logged|remember)[\w.-]{0,60}=")
_SECRETS_NAME = re.compile(f"(?i)(?:{_NAME}|cookies?)$")
_IS_CHOSEN = re.compile(f"(?i){_PASSWORD}|secret")  # by a person, so it may be made of words
_MAY_BE_SHORT = re.compile(f"(?i){_PASSWORD}|basic +$")
# Tokens that mark a place in a list, and keys that open nothing.
_HARMLESS_NAME = re.compile(
    r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
    r"(?i:(?:next|prev)?(?:page|next|continuation|pagination|cursor|sync)[_-]?token"
    r"|(?:pub|public|publishable|site|cache|idempotency|partition|sort|object)_key)"
)
_SHORTEST_PASSWORD, _SHORTEST_KEY = 8, 16
# So much of a value is looked at, which keeps the time linear.
_LONGEST, _LONGEST_NAME = 200, 80
_VALUE = re.compile(
    r"""\\*+(["'`])(?P<quoted>(?>(?!\1)[!-\[\]-~À-ž])++)(?:(?P<rest>[^"'`\n]*+)(?=\1))?"""
    r"""|(?P<bare>[\wÀ-ž!#$%*+./:=?@^|~-]++)""",
    re.ASCII,
)

_BLANK = re.compile(r"(?i)x{8}|\*{3}|\.{3}|(?<![a-z])(?:your|redacted|placeholder)[_ -]")
_PLACEHOLDER = re.compile(
    r"[$#%]?\{[{\w ].*|\$\(.*|<[\w -]+>?|\[\w+\]?|%(?:s|\(\w+\)s|\w+%)"
    r"|\$(?:[A-Z_][A-Z\d_]*|[a-z_]+)"
    r"|\$env:\w+|[A-Z][A-Z\d]*(?:_[A-Z]+\d{0,2})+|(?:\w+://|arn:).*|0x[0-9a-fA-F]{40}|[=?].*"
    r"|(?i:x+|pass(?:word|wd)?|[a-z_]*password\d|pwd|change[_-]?me|redacted|placeholder)"
)
_WORD = re.compile(
    r"(?:[a-zß-ž]{1,16}|[A-Z]{1,16}|[a-z]{0,16}(?>[A-Z][a-z]{2,15})++)\d{0,3}"
    r"|[a-z]{1,8}\d{1,2}[a-z]{4,12}"  # as in `b64encode`
    r"|[A-Za-z\d]*(?:Token|Key|Secret|Password|Credentials?)(?:[A-Z][a-z]+)*"
)
_LATER_WORD = re.compile(r"(?<= )[A-Za-z\d]{8,}+!?(?!\S)")
_ABOUT_SECRETS = re.compile(r"(?i)passw|pwd|secret|token|key|credential")


def find_secrets(text: str) -> Iterator[tuple[int, int]]:
    """Where each starts, and how far it was read. The words that announce it are left out."""
    # One byte for each character, so that the positions hold.
    data = text.encode("ascii", "replace")
    anything, shapes, in_url, announcement, cookies = _searches()
    if not anything.search(data):
        return
    for match in shapes.finditer(data):
        start, end = match.span(match.lastindex)
        if not _BLANK.search(text, start, min(end, start + _SHORTEST_KEY + _SHORTEST_PASSWORD)):
            yield start, end
    for match in in_url.finditer(data):
        if not _is_placeholder(text[match.start(1) : match.end(1)][:_LONGEST]):
            yield match.span(1)
    names = [match.span() for match in announcement.finditer(data)]
    for header in cookies.finditer(data):
        names += (name.span() for name in _SESSION_COOKIE.finditer(text, *header.span()))
    reached = 0
    for start, end in sorted(names):
        if end >= reached and (span := _announced(text, start, end)):
            reached = span[1]  # a name inside a secret announces nothing new
            yield span


def with_name(name: str, value: object) -> str:
    """A field of an object, as a text would give it."""
    quote = "'" if '"' in str(value) else '"'
    return f"{name[-_LONGEST:]}: {quote}{value}{quote}"


def has_secret(text: str, name: str = "") -> bool:
    """`name` is the key under which the text stands in an object."""
    if any(find_secrets(text)):
        return True
    return _ends_in_name(name[-_SHORTEST_KEY * 2 :]) and any(find_secrets(with_name(name, text)))


@lru_cache(maxsize=1024)
def _ends_in_name(ending: str) -> bool:
    return _SECRETS_NAME.search(ending) is not None


@cache
def _searches() -> list[Any]:
    import re2

    parts = (_SHAPES, _IN_URL, _ANNOUNCEMENT, _COOKIES)
    return [re2.compile(each.encode()) for each in ("|".join(f"(?:{p})" for p in parts), *parts)]


def _announced(text: str, start: int, end: int) -> tuple[int, int] | None:
    """The secret after the name between `start` and `end`."""
    found = _VALUE.match(text, end, end + _LONGEST)
    if not found or _is_harmless_name(text, start, end):
        return None
    name, kind = text[start:end][:_LONGEST], "quoted" if found["quoted"] else "bare"
    is_called = kind == "bare" and text.startswith(("(", "["), found.end())
    value, later = found[kind].rstrip(".:"), _LATER_WORD.findall(found["rest"] or "")
    # A password may have spaces, but so has the label of its field.
    is_spaced = _MAY_BE_SHORT.search(name) and not all(map(_is_words, later))
    if is_spaced or _is_secret(name, value, is_called):
        return found.start(kind), found.end()
    return None


def _is_harmless_name(text: str, start: int, end: int) -> bool:
    names = _HARMLESS_NAME.finditer(text, max(start - _SHORTEST_KEY, 0), end)
    return any(name.start() < start < name.end() for name in names)


def _is_secret(name: str, value: str, is_called: bool) -> bool:
    shortest = _SHORTEST_PASSWORD if _MAY_BE_SHORT.search(name) else _SHORTEST_KEY
    if len(value) < shortest or _is_placeholder(value):
        return False
    may_be_words = _IS_CHOSEN.search(name) and not is_called
    return not _is_words(value) or bool(may_be_words and _is_phrase(value))


def _is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(value) or _BLANK.search(value))


def _is_words(value: str) -> bool:
    """As a variable's name or a path is, and a random key is not."""
    if len(value) > _LONGEST_NAME:
        return False
    return all(map(_WORD.fullmatch, filter(None, re.split(r"[_./:~$@?*-]|!$", value))))


def _is_phrase(words: str) -> bool:
    """Words that can be a password: they do not read as the name of one, or of its place."""
    if re.search(r"[a-z]\.[A-Za-z_]|::|/|^[_$@]", words):
        return False
    if re.search(r"\d|!$|\w[$@]\w", words):
        return True
    is_a_name = _ABOUT_SECRETS.search(words) and "-" not in words
    return len(words) >= _SHORTEST_KEY and not is_a_name
