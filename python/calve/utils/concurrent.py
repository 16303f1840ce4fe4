"""A pool of threads for callers. calve's own work runs on the core's."""

import os
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import cache

__all__ = ["ExecutorFactory"]


@cache
def _pool_of(process_id: int) -> Executor:
    return ThreadPoolExecutor(ExecutorFactory.max_workers())


class ExecutorFactory:
    @staticmethod
    def max_workers() -> int | None:
        text = os.environ.get("PYICEBERG_MAX_WORKERS")
        return None if text is None else int(text)

    @staticmethod
    def get_or_create() -> Executor:
        """A forked child has none of its parent's threads, so it gets its own."""
        return _pool_of(os.getpid())
