"""The service that one would write in Python: it syncs a spool, and appends with PyIceberg."""

import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import Queue
from typing import Any

import pyarrow as pa

from bench.peers import TABLE, pyiceberg_catalog

BATCH_ROWS = 100_000


class Service(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, directory: Path, port: int) -> None:
        self.directory, self.catalog = directory, pyiceberg_catalog(directory)
        self.lock = threading.Lock()
        self.closed: Queue[tuple[Path, list[Any]]] = Queue(maxsize=2)
        self.rows: list[Any] = []
        self.batches = self.committed = 0
        threading.Thread(target=self.deliver, daemon=True).start()
        super().__init__(("127.0.0.1", port), Handler)

    def take(self, body: bytes) -> None:
        rows = json.loads(body)
        with self.lock:
            path = self.directory / f"{self.batches}.spool"
            with path.open("ab") as spool:
                spool.write(body + b"\n")
                spool.flush()
                os.fsync(spool.fileno())
            self.rows += rows
            if len(self.rows) >= BATCH_ROWS:
                self.closed.put((path, self.rows))
                self.rows, self.batches = [], self.batches + 1

    def deliver(self) -> None:
        while True:
            path, rows = self.closed.get()
            batch = pa.Table.from_pylist(rows)
            batch = batch.set_column(0, "ts", batch["ts"].cast(pa.timestamp("us", "UTC")))
            table = self.catalog.create_table_if_not_exists(TABLE, batch.schema)
            table.append(batch, snapshot_properties={"write-key": path.stem})
            path.unlink()
            self.committed += len(rows)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Service

    def answer(self, status: int, text: str) -> None:
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def do_POST(self) -> None:
        self.server.take(self.rfile.read(int(self.headers["Content-Length"])))
        self.answer(202, "")

    def do_GET(self) -> None:
        self.answer(200, f'calve_ingest_rows_committed_total{{route="r"}} {self.server.committed}')


if __name__ == "__main__":
    Service(Path(sys.argv[1]), int(sys.argv[2])).serve_forever()
