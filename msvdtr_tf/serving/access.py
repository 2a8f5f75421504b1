"""Decides who may use the server. Each router names one of these checks as a dependency."""

import hmac
import ipaddress
import socket
from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

_MEND = "To serve through a proxy or under another name, give the server a token."


async def require_access(request: Request) -> None:
    """Require the token, or if there is none, that no other site's page sent the request."""
    token = request.app.state.token
    if token is None:
        _refuse_foreign_host(request)
        _refuse_foreign_page(request)
        return
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if not (_is_same(given.strip(), token) and scheme.lower() == "bearer"):
        detail = "Send this server's token in the header 'Authorization: Bearer TOKEN'."
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


async def require_media_access(request: Request) -> None:
    """Also accept the cookie, since a page's <video> and <img> cannot send a header."""
    if (token := request.app.state.token) is not None:
        name, value = _media_cookie(token)
        if _is_same(request.cookies.get(name, ""), value):
            _refuse_foreign_page(request)
            return
    await require_access(request)


def give_media_cookie(response: Response, token: str) -> None:
    """Let a browser that has shown the token load the catalog's videos and thumbnails."""
    # Without a path, the cookie covers the request's own folder, wherever the server is mounted.
    response.set_cookie(*_media_cookie(token), path=None, httponly=True, samesite="strict")


def _media_cookie(token: str) -> tuple[str, str]:
    """The name depends on the token too, because the servers of one host share their cookies."""
    digest = hmac.digest(token.encode(), b"msvdtr-tf media", "sha256").hex()
    return f"msvdtr-{digest[:8]}", digest[8:]


def _is_same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())


def _refuse_foreign_page(request: Request) -> None:
    """A browser says which site a request comes from. Other clients say nothing, and pass."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        is_foreign = site not in ("same-origin", "none")
    else:  # browsers send that header only over TLS or to this machine
        origin = headers.get("origin")
        is_foreign = origin is not None and origin.partition("://")[2] != headers.get("host")
    if is_foreign:
        raise HTTPException(403, f"This request comes from another site's page. {_MEND}")


def _refuse_foreign_host(request: Request) -> None:
    """A site can point its own name at 127.0.0.1 (DNS rebinding), and then pass for our page."""
    local = _as_address((request.scope.get("server") or [""])[0])
    if local is None or not local.is_loopback:
        return
    host = request.headers.get("host", "localhost").lower()
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    is_ours = name in ("localhost", socket.gethostname().lower()) or name.endswith(".localhost")
    if not is_ours and _as_address(name) is None:
        raise HTTPException(403, f"This server is not called {name}. {_MEND}")


def _as_address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    with suppress(ValueError):
        return ipaddress.ip_address(name.removeprefix("::ffff:"))
    return None
