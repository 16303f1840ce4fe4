"""PostgreSQL, with one user whose password is checked."""

import os
import signal
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psycopg2

from .process import HOST, PREFIX, free_port, running

NOBODY = 65534
# PostgreSQL refuses root. The capability lets it reach a checkout in a private directory.
AS_NOBODY = [
    f"--reuid={NOBODY}",
    f"--regid={NOBODY}",
    "--clear-groups",
    "--securebits=+no_setuid_fixup",
    "--inh-caps=+dac_override",
    "--ambient-caps=+dac_override",
]
SETTINGS = {"wal_level": "logical", "max_replication_slots": 50, "max_wal_senders": 50}


@dataclass(frozen=True)
class Database:
    """The way to one database; `dataclasses.replace` gives a wrong password or a proxy's port."""

    port: int
    name: str = "postgres"
    user: str = "test"
    password: str = "postgres-test-secret"

    @property
    def uri(self) -> str:
        return f"postgresql://{self.user}:{self.password}@{HOST}:{self.port}/{self.name}"

    @property
    def odbc(self) -> str:
        return (
            f"Driver={PREFIX}/lib/psqlodbcw.so;Server={HOST};Port={self.port};"
            f"Database={self.name};Uid={self.user};Pwd={self.password}"
        )

    def execute(self, statement: str, parameters: Any = None) -> list[tuple[Any, ...]]:
        with closing(psycopg2.connect(self.uri)) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(statement, parameters)
            return list(cursor) if cursor.description else []

    def new_database(self) -> "Database":
        name = f"db_{uuid.uuid4().hex[:12]}"
        self.execute(f"CREATE DATABASE {name}")
        return replace(self, name=name)

    def is_ready(self) -> bool:
        try:
            return bool(self.execute("SELECT 1"))
        except psycopg2.OperationalError:
            return False


class Server:
    """A server that a test can stop, and start again on the same data and port."""

    def __init__(self, directory: Path, prefix: Path = PREFIX, **settings: object) -> None:
        self._prefix = prefix
        self.database = Database(free_port())
        self.settings = {**SETTINGS, **settings}
        self._directory = directory
        self._privileges = AS_NOBODY if os.geteuid() == 0 else []
        self._stack = ExitStack()

    def __enter__(self) -> "Server":
        data, password = self._directory / "data", self._directory / "password"
        data.mkdir(mode=0o700)
        password.write_text(self.database.password)
        if self._privileges:
            os.chown(data, NOBODY, NOBODY)
        initdb = [
            f"{self._prefix}/bin/initdb",
            f"--pgdata={data}",
            "--encoding=UTF8",
            "--no-locale",
        ]
        login = [f"--username={self.database.user}", f"--pwfile={password}", "--auth=scram-sha-256"]
        subprocess.run(
            ["setpriv", *self._privileges, *initdb, *login, "--no-sync"],
            cwd=self._directory,
            stdout=subprocess.DEVNULL,
            check=True,
        )
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def start(self) -> None:
        data = self._directory / "data"
        address = ["-h", HOST, "-p", self.database.port, "-k", ""]
        settings = [f"--{name}={value}" for name, value in self.settings.items()]
        self._process = self._stack.enter_context(
            running(
                [self._prefix / "bin/postgres", "-D", data, *address, "-F", *settings],
                self._directory,
                ready=self.database.is_ready,
                privileges=self._privileges,
                stop_signal=signal.SIGQUIT,
            )
        )

    def stop(self, crash: bool = False) -> None:
        """A fast shutdown, which waits for replication clients to confirm, or an immediate one."""
        self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
        self._process.wait(timeout=60)
        self._stack.close()

    def restart(self, crash: bool = False) -> None:
        self.stop(crash)
        self.start()


@contextmanager
def start(directory: Path, prefix: Path = PREFIX, **settings: object) -> Iterator[Database]:
    with Server(directory, prefix, **settings) as server:
        yield server.database
