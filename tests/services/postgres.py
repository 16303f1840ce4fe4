"""PostgreSQL, with one user whose password is checked."""

import os
import signal
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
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


@contextmanager
def start(directory: Path) -> Iterator[Database]:
    server = Database(free_port())
    data, password = directory / "data", directory / "password"
    data.mkdir(mode=0o700)
    password.write_text(server.password)
    privileges = AS_NOBODY if os.geteuid() == 0 else []
    if privileges:
        os.chown(data, NOBODY, NOBODY)
    initdb = [f"{PREFIX}/bin/initdb", f"--pgdata={data}", "--encoding=UTF8", "--no-locale"]
    login = [f"--username={server.user}", f"--pwfile={password}", "--auth=scram-sha-256"]
    subprocess.run(
        ["setpriv", *privileges, *initdb, *login, "--no-sync"],
        cwd=directory,
        stdout=subprocess.DEVNULL,
        check=True,
    )
    with running(
        [PREFIX / "bin/postgres", "-D", data, "-h", HOST, "-p", server.port, "-k", "", "-F"],
        directory,
        ready=server.is_ready,
        privileges=privileges,
        stop_signal=signal.SIGQUIT,
    ):
        yield server
