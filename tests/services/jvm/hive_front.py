"""Stands before the metastore, and lets a test change what each call does."""

import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Any

from hive_metastore.ThriftHiveMetastore import Processor
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.transport.TSocket import TSocket
from thrift.transport.TTransport import TBufferedTransport, TTransportException

from ..listener import Listener
from ..process import HOST
from .hive import Metastore


class HiveFront(Listener):
    def __init__(self, metastore: Metastore) -> None:
        super().__init__()
        self.uri = f"thrift://{HOST}:{self.port}"
        self.calls: list[str] = []
        # By the call's name. Each gets the real call, and then its arguments.
        self.changes: dict[str, Callable[..., Any]] = {}
        self.unknown_calls: set[str] = set()
        self._metastore = metastore

    def serve(self, client: socket.socket) -> None:
        connection = TSocket()
        connection.setHandle(client)
        protocol = TBinaryProtocol(TBufferedTransport(connection))
        with self._metastore.client() as real, suppress(TTransportException):
            handler = SimpleNamespace()
            processor = Processor(handler)
            for name in list(processor._processMap):
                setattr(handler, name, partial(self._call, name, getattr(real, name)))
                if name in self.unknown_calls:
                    del processor._processMap[name]
            while True:
                processor.process(protocol, protocol)

    def _call(self, name: str, real: Callable[..., Any], *arguments: Any) -> Any:
        self.calls.append(name)
        return self.changes[name](real, *arguments) if name in self.changes else real(*arguments)
