"""Progress with time left: a bar on a terminal, plain lines in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

_SECONDS_BETWEEN_LINES = 15


@contextmanager
def progress(title: str, total: int, done: int = 0) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each of `total` steps."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(escape(title), total=total, completed=done)
            yield lambda: bar.advance(task)
        return

    first = done
    started = printed = time.monotonic()

    def advance() -> None:
        nonlocal done, printed
        done += 1
        now = time.monotonic()
        if now - printed >= _SECONDS_BETWEEN_LINES:
            printed = now
            left = timedelta(seconds=round((now - started) / (done - first) * (total - done)))
            print(f"{title}: {done}/{total}, {left} left", file=sys.stderr, flush=True)

    yield advance
