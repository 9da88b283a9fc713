"""Loaded by every command that the tests start: reaching past loopback is refused and reported."""

import os
import sys

_LOCAL = {None, "", "127.0.0.1", "::1", "localhost", os.uname().nodename}


def _refuse(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in _LOCAL:
        os.write(2, f"BLOCKED {event} {host}\n".encode())
        raise OSError(f"{host} is not loopback")


sys.addaudithook(_refuse)
