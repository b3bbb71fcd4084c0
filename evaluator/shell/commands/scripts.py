"""Whether a script for awk or sed does more than turn its input into its output."""

import re

_PATTERN = r"(?>\[\^?\]?(?>\[:\w+:\]|[^\]\n])*+\]|\\.|[^\\\n\[{end}])*+"
_SLASHED = "/" + _PATTERN.format(end="/") + "/"
_AWK_TEXT = rf'"(?>\\.|[^"\\\n])*+"|(?:^|(?<=[~(,{{}};!&|=\n]))\s*+{_SLASHED}|#[^\n]*+'
_AWK_ACTS = r"system|getline|ENVIRON|ARGV|@"
_SED_ADDRESS = rf"(?:[\d$~+]++|{_SLASHED}[IM]*+)"
_SED_STEP = (
    rf"[\s;]*+(?:{_SED_ADDRESS}(?:\s*+,\s*+{_SED_ADDRESS})?)?[\s!]*+"
    r"(?:[{}]|[dDgGhHnNpPxz=F]|[lqQ] *+\d*+|[:btT] *+\w*+|#[^\n]*+|[aic](?>\\[\s\S]|[^\\\n])*+"
    r"|[sy](?P<end>[^\w\s\\\[])(?>\[\^?\]?(?>\[:\w+:\]|[^\]\n])*+\]|\\.|(?!(?P=end))[^\\\n\[])*+(?P=end)"
    r"(?>\\[\s\S]|(?!(?P=end))[^\\\n])*+(?P=end)[gpiImM\d]*+)"
)


def awk_only_filters(script: str) -> bool:
    code = re.sub(_AWK_TEXT, " ", script)
    # A quote or a comment that is left, or a slash before one, may mean that we misread.
    is_misread = '"' in code or (code.count("/") > 1 and any(sign in script for sign in '"#'))
    if re.search(_AWK_ACTS, script) or "|" in (script if is_misread else code).replace("||", ""):
        return False
    if is_misread:
        return ">" not in script
    # Inside brackets, `>` compares.
    return not re.search(r"print[^;}]*>", re.sub(r"\([^()]*\)", "", code))


def sed_only_filters(script: str) -> bool:
    step, at = re.compile(_SED_STEP), 0
    while match := step.match(script, at):
        at = match.end()
    return not script[at:].strip("; \t\n")
