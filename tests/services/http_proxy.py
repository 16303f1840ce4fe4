"""An HTTP proxy that records requests and misbehaves to order.

    proxy.on(lambda request: request.method == "PUT", answer(503), times=2)

Requests pass unchanged, `Host` included, so their signatures still hold.
"""

import http.client
import math
import socket
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from email.message import Message
from functools import partial
from io import BufferedReader
from urllib.parse import parse_qsl, unquote

from .listener import Listener
from .process import HOST

HOP_HEADERS = {"connection", "expect", "keep-alive", "transfer-encoding"}


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    # Hang up after so many bytes of the body.
    cut_at: int | None = None


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes
    reply: Reply | None = None

    @property
    def path(self) -> str:
        return unquote(self.target.partition("?")[0])

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.target.partition("?")[2], keep_blank_values=True))

    def __repr__(self) -> str:
        return f"<{self.method} {self.target}: {self.reply and self.reply.status}>"


Match = Callable[[Request], object]
# None drops the connection.
Forward = Callable[[Request], Reply | None]
Action = Callable[[Request, Forward], Reply | None]


def everything(request: Request) -> bool:
    return True


def answer(status: int, body: bytes = b"", headers: dict[str, str] | None = None) -> Action:
    return lambda request, forward: Reply(status, body, headers or {})


def slow_down(status: int = 503) -> Action:
    body = b"<Error><Code>SlowDown</Code><Message>Too many requests.</Message></Error>"
    return answer(status, body, {"Content-Type": "application/xml"})


def redirect(port: int, status: int = 307) -> Action:
    return lambda request, forward: Reply(
        status, headers={"Location": f"http://{HOST}:{port}{request.target.partition('?')[0]}"}
    )


def delay(seconds: float) -> Action:
    def act(request: Request, forward: Forward) -> Reply | None:
        time.sleep(seconds)
        return forward(request)

    return act


def without_header(name: str) -> Action:
    def act(request: Request, forward: Forward) -> Reply | None:
        del request.headers[name]
        return forward(request)

    return act


def drop_request(request: Request, forward: Forward) -> None:
    return None


def drop_reply(request: Request, forward: Forward) -> None:
    forward(request)


def cut_body(request: Request, forward: Forward) -> Reply | None:
    reply = forward(request)
    return reply and replace(reply, cut_at=len(reply.body) // 2)


@dataclass
class Rule:
    matches: Match
    action: Action
    times: float
    uses: int = 0


class HttpProxy(Listener):
    """Without a target it is a mock server, which answers by its rules alone."""

    def __init__(self, target_port: int | None = None) -> None:
        super().__init__()
        self.url = f"http://{HOST}:{self.port}"
        self.requests: list[Request] = []
        self._target_port = target_port
        self._rules: list[Rule] = []
        self._lock = threading.Lock()

    def on(self, matches: Match, action: Action, times: float = math.inf) -> Rule:
        """Earlier rules come first; what one forwards goes through the later ones."""
        rule = Rule(matches, action, times)
        self._rules.append(rule)
        return rule

    def hang(self, request: Request, forward: Forward) -> None:
        """An action that stays silent for as long as the proxy lives."""
        self.closed.wait()

    def lose_reply(self, matches: Match, then_go_down: bool = False) -> None:
        """Once, lets the server succeed and then drops the connection."""

        def act(request: Request, forward: Forward) -> Reply | None:
            reply = forward(request)
            with self._lock:
                # Others may have matched while this one was under way.
                if not reply or reply.status >= 300 or rule.times == 0:
                    return reply
                rule.times, self.is_down = 0, then_go_down
                self.lost_replies += 1
            return None

        rule = self.on(matches, act)

    def heal(self) -> None:
        self._rules, self.is_down = [], False

    def seen(self, matches: Match) -> list[Request]:
        return [request for request in self.requests if matches(request)]

    def serve(self, client: socket.socket) -> None:
        server = http.client.HTTPConnection(HOST, self._target_port)
        with closing(server), client.makefile("rb") as stream:
            while (request := read_request(stream, client)) and not self.is_down:
                self.requests.append(request)
                request.reply = self._apply(list(self._rules), server, request)
                if not request.reply:
                    return
                client.sendall(encode(request.reply, is_head=request.method == "HEAD"))
                if request.reply.cut_at is not None:
                    return

    def _apply(
        self, rules: list[Rule], server: http.client.HTTPConnection, request: Request
    ) -> Reply | None:
        for index, rule in enumerate(rules):
            with self._lock:
                applies = rule.uses < rule.times and bool(rule.matches(request))
                rule.uses += applies
            if applies:
                return rule.action(request, partial(self._apply, rules[index + 1 :], server))
        return send(server, request) if self._target_port else Reply(404)


def read_request(stream: BufferedReader, client: socket.socket) -> Request | None:
    words = stream.readline().decode("latin-1").split()
    if len(words) != 3:
        return None
    headers = http.client.parse_headers(stream)
    if "Expect" in headers:
        client.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
    length = int(headers.get("Content-Length", 0))
    body = read_chunks(stream) if "Transfer-Encoding" in headers else stream.read(length)
    return Request(words[0], words[1], headers, body) if len(body) >= length else None


def read_chunks(stream: BufferedReader) -> bytes:
    chunks = []
    while size := int(stream.readline().partition(b";")[0], 16):
        chunks.append(stream.read(size))
        stream.readline()
    http.client.parse_headers(stream)
    return b"".join(chunks)


def send(server: http.client.HTTPConnection, request: Request) -> Reply:
    server.putrequest(request.method, request.target, skip_host=True, skip_accept_encoding=True)
    for name, value in request.headers.items():
        if name.lower() not in HOP_HEADERS:
            server.putheader(name, value)
    if "Transfer-Encoding" in request.headers:
        server.putheader("Content-Length", str(len(request.body)))
    server.endheaders(request.body)
    reply = server.getresponse()
    headers = {name.title(): v for name, v in reply.getheaders() if name.lower() not in HOP_HEADERS}
    return Reply(reply.status, reply.read(), headers)


def encode(reply: Reply, is_head: bool) -> bytes:
    length = {"Content-Length": str(len(reply.body))}
    headers = length | reply.headers if is_head else reply.headers | length
    lines = [f"HTTP/1.1 {reply.status} {http.client.responses.get(reply.status, '')}"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    head = "\r\n".join([*lines, "", ""]).encode("latin-1")
    return head if is_head else head + reply.body[: reply.cut_at]
