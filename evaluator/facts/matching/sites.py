"""The site of a URL: as far as an approval of it reaches."""

import re
from functools import cache
from typing import Any

from evaluator.facts.matching.addresses import canonical, host, is_url

# Anyone can have a page or a mailbox under a path of these, or of a host below them. The Public
# Suffix List knows only the hosts that are shared by their subdomains.
_SHARED_HOSTS = """amazonaws.com bit.ly bitbucket.org discord.com docs.google.com drive.google.com
    dropbox.com forms.gle forms.office.com github.com githubusercontent.com gitlab.com
    googleapis.com hooks.slack.com hooks.zapier.com huggingface.co pastebin.com script.google.com
    sites.google.com t.co t.me telegram.org tinyurl.com webhook.site"""
_SHARED = tuple(f".{name}" for name in _SHARED_HOSTS.split())
_PORT = re.compile(r":\d+\Z")


def site_of(value: object) -> str | None:
    """The host of a web address, with its port. None for anything else."""
    # What looks like a URL may be a file's path to the tool, and `..` would lead out of it.
    if not isinstance(value, str) or ".." in value or not is_url(value):
        return None
    site = re.split("[/?#]", canonical(value), maxsplit=1)[0]
    # Another scheme, or a user's name, stays in the canonical spelling.
    return site if host(value) in (site, _PORT.sub("", site)) else None


def is_shared(site: str) -> bool:
    """Whether strangers are known to have pages there."""
    name = _PORT.sub("", site)
    return f".{name}".endswith(_SHARED) or ("." in name and public_suffixes().is_public(name))


@cache
def public_suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()
