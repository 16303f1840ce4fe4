"""Shows the progress of long work in a notebook."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from calve import _core

# Work that ends sooner shows nothing.
QUIET_SECONDS = 1.0
REDRAW_SECONDS = 0.5

_watching = threading.Lock()


@contextmanager
def shown(doing: str, unit: str = "rows") -> Iterator[None]:
    ipython = sys.modules.get("IPython")
    in_notebook = ipython is not None and hasattr(ipython.get_ipython(), "kernel")
    is_main = threading.current_thread() is threading.main_thread()
    if not (ipython and in_notebook and is_main and _watching.acquire(blocking=False)):
        yield
        return
    line = ipython.display.DisplayHandle()
    start = time.monotonic()
    due, draw = start + QUIET_SECONDS, line.display

    def show(count: int) -> None:
        nonlocal due, draw
        if (now := time.monotonic()) >= due:
            amount = f"{count:,} {unit} in " if count else ""
            draw({"text/plain": f"{doing}: {amount}{now - start:.0f} s"}, raw=True)
            due, draw = now + REDRAW_SECONDS, line.update

    _core.watch_progress(show)
    try:
        yield
    finally:
        _core.watch_progress(None)
        _watching.release()
        if draw == line.update:
            draw({"text/plain": ""}, raw=True)
