"""Azurite: Azure's Blob service, without a hierarchical namespace."""

import hmac
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

from .process import HOST, PREFIX, accepts_connections, free_port, running

SECRET = b"azurite-test-secret"


class Azurite:
    account = "testacct"
    key = b64encode(SECRET).decode()

    def __init__(self, port: int) -> None:
        self.port = port

    def sas_token(self, permissions: str = "rwdlac", expiry: str = "2099-01-01T00:00:00Z") -> str:
        """A shared access signature for the whole account."""
        fields = {"sp": permissions, "ss": "b", "srt": "sco", "se": expiry, "sv": "2019-12-12"}
        signed = "\n".join([self.account, permissions, "b\nsco\n", expiry, "\n", fields["sv"], ""])
        signature = b64encode(hmac.digest(SECRET, signed.encode(), "sha256")).decode()
        return urlencode(fields | {"sig": signature})


@contextmanager
def start(directory: Path) -> Iterator[Azurite]:
    server = Azurite(free_port())
    command = [PREFIX / "bin/node", PREFIX / "bin/azurite-blob"]
    address = ["--blobHost", HOST, "--blobPort", server.port, "--blobKeepAliveTimeout", 600]
    flags = ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent"]
    with running(
        [*command, *address, *flags],
        directory,
        ready=lambda: accepts_connections(server.port),
        environment={"AZURITE_ACCOUNTS": f"{server.account}:{server.key}"},
    ):
        yield server
