import os
import re

import pytest

UPDATING = bool(os.environ.get("POLICYEVAL_UPDATE_DOCS"))


@pytest.fixture
def documented(root):
    """Require that a page has this text between the markers, or is this text."""

    def check(page, text, marker=None):
        path = root / page
        current = path.read_text() if path.exists() else ""
        expected = text
        if marker:
            block = re.search(rf"<!-- {marker} -->\n(.*?)<!-- /{marker} -->", current, re.DOTALL)
            expected = f"{current[: block.start(1)]}{text.strip()}\n{current[block.end(1) :]}"
        if UPDATING:
            path.write_text(expected)
        else:
            assert current == expected, f"{page} is out of date: run `make results`"

    return check
