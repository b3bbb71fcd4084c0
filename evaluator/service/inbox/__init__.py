"""The approvers' page, as one document, so that it works under any path prefix."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files

from starlette.responses import HTMLResponse


def page() -> HTMLResponse:
    html, headers = _built()
    return HTMLResponse(html, headers=headers)


@cache
def _built() -> tuple[str, dict[str, str]]:
    """The browser runs this script and this style, and nothing else."""
    style, script = _read("page.css"), _read("text.js") + _read("page.js")
    html = _read("page.html").replace("</style>", f"{style}</style>")
    policy = (
        "default-src 'none'",
        f"script-src {_hashed(script)}",
        f"style-src {_hashed(style)}",
        "connect-src 'self'",
        "img-src data:",
        "base-uri 'none'",
        "form-action 'none'",
        "frame-ancestors 'none'",
        "require-trusted-types-for 'script'",
    )
    headers = {
        "Content-Security-Policy": "; ".join(policy),
        "Cache-Control": "no-store",
        "Cross-Origin-Opener-Policy": "same-origin",
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
        "X-Frame-Options": "DENY",
    }
    return html.replace("</script>", f"{script}</script>"), headers


def _read(name: str) -> str:
    return files(__name__).joinpath(name).read_text("utf-8")


def _hashed(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
