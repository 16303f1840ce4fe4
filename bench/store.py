"""MinIO, made as slow to answer as a distant S3."""

import re
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from select import select
from tempfile import TemporaryDirectory

from tests.services import minio
from tests.services.listener import Listener, without_delay
from tests.services.process import HOST

DELAY_SECONDS = 0.02
REQUEST_START = re.compile(rb"(GET|HEAD|PUT|POST|DELETE) /")


class DelayProxy(Listener):
    """Counts and delays requests. It parses nothing, since it shares the contenders' cores."""

    def __init__(self, target_port: int) -> None:
        super().__init__()
        self.requests = 0
        self._target = (HOST, target_port)
        self._lock = threading.Lock()

    def serve(self, client: socket.socket) -> None:
        buffer = memoryview(bytearray(1 << 18))
        with without_delay(socket.create_connection(self._target)) as server:
            while True:
                source = select([client, server], [], [])[0][0]
                data = buffer[: source.recv_into(buffer)]
                if not data:
                    return
                if source is client and REQUEST_START.match(data):
                    with self._lock:
                        self.requests += 1
                    time.sleep(DELAY_SECONDS)
                (server if source is client else client).sendall(data)


@dataclass(frozen=True)
class DistantBucket:
    name: str
    properties: dict[str, str]
    proxy: DelayProxy


@dataclass(frozen=True)
class Store:
    minio: minio.Minio

    def nearby_warehouse(self) -> dict[str, str]:
        return self.minio.properties | {"warehouse": f"s3://{self.minio.new_bucket()}"}

    @contextmanager
    def distant_bucket(self) -> Iterator[DistantBucket]:
        name = self.minio.new_bucket()
        with DelayProxy(self.minio.port) as proxy:
            place = {"warehouse": f"s3://{name}", "s3.endpoint": f"http://{HOST}:{proxy.port}"}
            yield DistantBucket(name, self.minio.properties | place, proxy)

    def file_sizes(self, bucket: str) -> dict[str, int]:
        pages = self.minio.s3.get_paginator("list_objects_v2").paginate(Bucket=bucket)
        entries = [entry for page in pages for entry in page.get("Contents", [])]
        return {f"s3://{bucket}/{entry['Key']}": entry["Size"] for entry in entries}


@contextmanager
def start_store(root: Path) -> Iterator[Store]:
    root.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=root) as directory, minio.start(Path(directory)) as server:
        yield Store(server)
