"""Keeping the password in MLFLOW_TRACKING_URI out of messages, logs and reports."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

_URI = "MLFLOW_TRACKING_URI"
# A password may hold a slash, where it can't be taken for a port and a path.
_LOGIN = re.compile(r"(https?://)([^:/]+):((?!\d+/).+)@(.+)")
_ANY_LOGIN = re.compile(r"(?<=://)(?:[^:/\s]*:(?!\d+/)\S*|[^/\s]*)@")


@contextmanager
def login_apart() -> Iterator[None]:
    """Hand MLflow a server's login in its own variables, since its errors quote the address."""
    uri, changes = os.environ.get(_URI, ""), {}
    if login := _LOGIN.fullmatch(uri):
        scheme, user, password, server = login.groups()
        changes = {
            _URI: scheme + server,
            "MLFLOW_TRACKING_USERNAME": unquote(user),
            "MLFLOW_TRACKING_PASSWORD": unquote(password),
        }
    before = {name: os.environ[name] for name in changes if name in os.environ}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name in changes:
            del os.environ[name]
        os.environ.update(before)


def without_password(text: str) -> str:
    """For the logins that have to stay in an address, such as a database's."""
    return _ANY_LOGIN.sub("", text)
