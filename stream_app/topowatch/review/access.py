"""Who may see and change the review, and what a browser lets other sites do with it."""

import hmac
from urllib.parse import urlsplit

from aiohttp import web

from topowatch.review.decisions import Refused
from topowatch.review.settings import TOKEN_NEEDED, WebSettings, is_loopback

SESSION_COOKIE = "topowatch_session"
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:;"
        " form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # with no-referrer, browsers would send our own forms as Origin: null
    "Cache-Control": "no-store",
}


class Access:
    def __init__(self, settings: WebSettings) -> None:
        self._lacks_token = settings.lacks_token
        self._token = settings.token.get_secret_value() if settings.token else None
        # A browser keeps this in place of the token, which may also be in use elsewhere.
        self.session = hmac.new(_bytes(self._token or ""), b"session", "sha256").hexdigest()

    def check_site(self, request: web.Request) -> None:
        if self._lacks_token:
            raise Refused(
                f"The review is off, as other machines can reach this address: {TOKEN_NEEDED}.", 403
            )
        # Another site can point its own name at 127.0.0.1. With a token it would still lack the cookie.
        if self._token is None and not is_loopback(_split(f"//{request.host}")[0]):
            raise Refused(f"Open this as localhost or 127.0.0.1. For any other name, {TOKEN_NEEDED}.", 403)
        is_link = request.method in ("GET", "HEAD") and request.headers.get("Sec-Fetch-Dest") == "document"
        if _is_from_another_site(request) and not is_link:
            raise Refused("Requests from another site's page are refused.", 403)

    def check_token(self, request: web.Request) -> None:
        scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
        has_session = _equal(request.cookies.get(SESSION_COOKIE, ""), self.session)
        if not (self.is_token(bearer if scheme.lower() == "bearer" else "") or has_session):
            raise Refused("This needs the token, as in Authorization: Bearer TOKEN.", 401)

    def is_token(self, given: str) -> bool:
        return self._token is None or _equal(given, self._token)


def _is_from_another_site(request: web.Request) -> bool:
    # Browsers send Sec-Fetch-Site only to loopback and over TLS; it is right even behind a proxy.
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is not None and _split(origin)[1] != request.host


def _split(url: str) -> tuple[str, str]:
    """The host name, and the host with its port."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return "", ""
    return parts.hostname or "", parts.netloc


def _equal(given: str, secret: str) -> bool:
    return hmac.compare_digest(_bytes(given), _bytes(secret))


def _bytes(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
