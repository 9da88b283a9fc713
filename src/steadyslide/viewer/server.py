"""Serving the viewer on loopback, until it is interrupted."""

import errno
import secrets
import socket
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Thread

from steadyslide.core.errors import SteadyslideError
from steadyslide.viewer.library import Library

STATIC = Path(__file__).with_name("static")
LOOPBACK = "127.0.0.1"

# A browser keeps unsaved strokes by port, so the next viewer should have the same one.
_USUAL_PORTS = range(8417, 8437)


def serve(
    library: Library, port: int | None, announce: Callable[[str], None], browse: bool
) -> None:
    if not (STATIC / "vendor" / "openseadragon.min.js").exists():
        raise SteadyslideError(
            f"{STATIC / 'vendor'} lacks OpenSeadragon, which is fetched when Steadyslide is "
            "installed. Install it again: in a clone, with `make install`."
        )
    token = secrets.token_urlsafe(24)
    with _listening(port) as listener, suppress(KeyboardInterrupt):
        announce(address := f"http://{LOOPBACK}:{listener.getsockname()[1]}/{token}/")
        if browse:  # it starts while the server is imported
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        import uvicorn

        from steadyslide.viewer.routes import application

        config = uvicorn.Config(
            application(library, token, STATIC),
            http="h11",
            loop="asyncio",
            ws="none",
            lifespan="off",
            log_level="warning",
            proxy_headers=False,
            timeout_keep_alive=600,
        )
        uvicorn.Server(config).run([listener])


def _listening(port: int | None) -> socket.socket:
    for candidate in (*_USUAL_PORTS, 0) if port is None else [port]:
        try:
            listener = socket.create_server((LOOPBACK, candidate))
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
        else:
            # Connections inherit it. Without it, each answer waits 40 ms for the browser's ACK.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    raise SteadyslideError(f"Port {port} is in use. Choose another with --port.")
