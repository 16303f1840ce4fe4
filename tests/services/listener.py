"""What the proxies share: a loopback port with a thread for each connection."""

import socket
import threading
from contextlib import suppress
from typing import Any, TypeVar

from .process import HOST

Kind = TypeVar("Kind", bound="Listener")


def without_delay(connection: socket.socket) -> socket.socket:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


class Listener:
    def __init__(self) -> None:
        self._socket = socket.create_server((HOST, 0), backlog=256)
        self._clients: set[socket.socket] = set()
        self.port: int = self._socket.getsockname()[1]
        self.closed = threading.Event()
        # While down, every connection is dropped unanswered.
        self.is_down = False
        self.lost_replies = 0

    def serve(self, client: socket.socket) -> None:
        raise NotImplementedError

    def __enter__(self: Kind) -> Kind:
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: Any) -> None:
        self.closed.set()
        for connection in [self._socket, *self._clients.copy()]:
            hang_up(connection)
        self._socket.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._socket.accept()
                self._clients.add(client)
                threading.Thread(target=self._attend, args=[client], daemon=True).start()

    def _attend(self, client: socket.socket) -> None:
        with client, suppress(OSError):
            self.serve(without_delay(client))
        self._clients.discard(client)
