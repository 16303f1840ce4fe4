"""Passes bytes on, and can lose a reply or delay a request: for PostgreSQL and Thrift."""

import re
import socket
import threading
from dataclasses import dataclass
from select import select

from .listener import Listener, without_delay
from .process import HOST


@dataclass(frozen=True)
class Exchange:
    """Patterns for a request, and for the first bytes after it that tell of its success."""

    request: bytes
    reply: bytes = b""


class TcpProxy(Listener):
    def __init__(self, target_port: int) -> None:
        super().__init__()
        self._target = (HOST, target_port)
        self._doomed: Exchange | None = None
        self._then_go_down = False
        self._held: bytes | None = None
        self._may_pass, self._was_answered = threading.Event(), threading.Event()

    def lose_reply(self, exchange: Exchange, then_go_down: bool = False) -> None:
        """Once, lets the server act and then drops the connection."""
        self._doomed, self._then_go_down = exchange, then_go_down

    def hold_request(self, pattern: bytes) -> None:
        """Keeps one request from the server until `deliver`, also if its sender leaves."""
        self._held = pattern

    def deliver(self) -> None:
        """Returns once the server has dealt with it."""
        self._may_pass.set()
        assert self._was_answered.wait(30)

    def heal(self) -> None:
        self._doomed, self.is_down = None, False

    def serve(self, client: socket.socket) -> None:
        with without_delay(socket.create_connection(self._target)) as server:
            was_asked = False
            while True:
                source = select([client, server], [], [])[0][0]
                data, doomed = source.recv(1 << 16), self._doomed
                if not data or self.is_down:
                    return
                if source is client and self._held and re.search(self._held, data):
                    self._held = None
                    self._may_pass.wait()
                    server.sendall(data)
                    server.recv(1)
                    self._was_answered.set()
                    return
                if source is client:
                    was_asked |= bool(doomed and re.search(doomed.request, data))
                    server.sendall(data)
                elif was_asked and doomed and re.search(doomed.reply, data):
                    self._doomed, self.is_down = None, self._then_go_down
                    self.lost_replies += 1
                    return
                else:
                    client.sendall(data)
