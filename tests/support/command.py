"""Runs the command line as a user does, and looks at what it left."""

import json
import os
import re
import resource
import subprocess
import sys
import time
from pathlib import Path

import pyarrow as pa
from calve.catalog import load_catalog
from pyiceberg.table import StaticTable

BINARY = Path(sys.executable).with_name("calve")
PATIENCE_SECONDS = 120


def export_statement(query, over="", table="db.t", **parameters):
    pairs = ", ".join(f"{name}={value!r}" for name, value in {"table": table, **parameters}.items())
    return f"EXPORT TO PARQUET ({pairs}) {over and f'OVER ({over})'} AS {query}"


class Calve:
    def __init__(self, directory):
        self.directory = directory
        self.warehouse = directory / "warehouse"
        self.scratch = directory / "scratch"
        self.scratch.mkdir()
        self.options = []
        self.environment = os.environ | {"HOME": str(directory), "TMPDIR": str(self.scratch)}

    def start(self, *arguments, limits=None, **streams):
        def set_limits():
            for kind, most in limits.items():
                resource.setrlimit(kind, (most, most))

        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen(
            [BINARY, *map(str, arguments), *self.options],
            cwd=self.directory,
            env=self.environment,
            preexec_fn=set_limits if limits else None,
            **(pipes | streams),
        )

    def attempt(self, *arguments, stdin=b"", limits=None):
        with self.start(*arguments, limits=limits) as process:
            try:
                output, errors = process.communicate(stdin, timeout=PATIENCE_SECONDS)
            finally:
                process.kill()
        errors = errors.decode(errors="replace")
        return subprocess.CompletedProcess(arguments, process.returncode, output, errors)

    def run(self, *arguments, **options):
        """The output of a command that must succeed in silence."""
        result = self.attempt(*arguments, **options)
        assert (result.returncode, result.stderr) == (0, ""), result.stderr
        return result.stdout

    def roll_back(self, *arguments):
        """The snapshot that `calve rollback` says is now current."""
        result = self.attempt("rollback", *arguments)
        said = re.fullmatch(r"calve: the current snapshot is now (-?\d+)\n", result.stderr)
        assert result.returncode == 0, result.stderr
        assert said, result.stderr
        return int(said[1])

    def refuses(self, *arguments, saying=(), status=1, **options):
        """The one-line message of a command that must fail with all the given words."""
        result = self.attempt(*arguments, **options)
        assert result.returncode == status, result.stderr
        assert result.stderr.count("\n") == 1
        for words in saying:
            assert words in result.stderr
        return result.stderr

    def peak_bytes(self, *arguments):
        """The most memory that a command takes. getrusage would count this process's too."""
        peak_kib = 0
        with self.start(*arguments) as process:
            while process.poll() is None:
                with open(f"/proc/{process.pid}/status") as status:
                    peaks = [int(line.split()[1]) for line in status if line.startswith("VmHWM")]
                peak_kib = max([peak_kib, *peaks])
                time.sleep(0.02)
            assert process.returncode == 0, process.stderr.read()
        return peak_kib * 1024

    def rows(self, *arguments, **options):
        lines = self.run(*arguments, "--format", "jsonl", **options).splitlines()
        return [json.loads(line) for line in lines]

    def export(self, *arguments, **parameters):
        """The row count of an export; see `export_statement`."""
        [answer] = self.rows("sql", stdin=export_statement(*arguments, **parameters).encode())
        return answer["Rows Exported"]

    def scan(self, *arguments, table="db.t"):
        stream = self.run("scan", table, *arguments, "--format", "arrow")
        rows = pa.ipc.open_stream(stream).read_all()
        rows.validate(full=True)
        return rows

    def ids(self, *arguments, table="db.t"):
        return sorted(row["id"] for row in self.rows("scan", table, "--select", "id", *arguments))

    def location(self, table="db.t"):
        return self.warehouse.joinpath(*table.split("."))

    def metadata_file(self, table="db.t"):
        versions = self.location(table).glob("metadata/v*.metadata.json")
        return max(versions, key=lambda path: int(path.name[1:].split(".")[0]))

    def metadata(self, table="db.t"):
        return json.loads(self.metadata_file(table).read_text())

    def data_files(self, table="db.t"):
        return sorted(self.location(table).rglob("*.parquet"))

    def table(self, table="db.t"):
        """The table in calve's own Python package."""
        return load_catalog("c", type="filesystem", warehouse=str(self.warehouse)).load_table(table)

    def pyiceberg(self, table="db.t"):
        return StaticTable.from_metadata(str(self.metadata_file(table)))
