"""Only the browser that was given the address gets an answer, and it can load nothing else."""

import secrets
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HOSTS = "127.0.0.1", "localhost"  # on any port, as through an SSH tunnel
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; worker-src blob:; "
    "style-src 'self' 'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='; "
    "object-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",  # patients' slides stay out of the browser's disk cache
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def guarded(app: ASGIApp, token: str) -> ASGIApp:
    return TrustedHostMiddleware(_TokenGuard(app, token), _HOSTS, www_redirect=False)


@dataclass(frozen=True)
class _TokenGuard:
    """The token starts every path. A cookie would go to all other servers on this machine too."""

    app: ASGIApp
    token: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        given = scope["path"].removeprefix("/").partition("/")[0]
        refusal = PlainTextResponse("Open the whole address that `steadyslide view` printed.", 403)
        is_let_in = secrets.compare_digest(given.encode(), self.token.encode())
        await (self.app if is_let_in else refusal)(scope, receive, with_headers)
