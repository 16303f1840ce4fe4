"""--version, the examples of --help, and completion."""

import re
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from calve import __version__
from services.process import HOST, accepts_connections, free_port, running
from support.command import BINARY
from support.shells import COMPLETIONS, completed

EXAMPLES = Path(__file__).parents[2] / "examples"


def examples(calve, *command):
    """Each command that --help leads to, with the arguments of its example."""
    text = calve.run(*command, "--help").decode()
    [example] = re.findall(r"^Example:\n  calve (.*)$", text, re.M)
    yield command, shlex.split(example)
    for inner in re.findall(r"^  ([a-z-]+) ", text.partition("SUBCOMMANDS:")[2], re.M):
        if inner != "calve":
            yield from examples(calve, *command, inner)


def test_the_command_and_the_package_have_one_version(calve):
    assert re.fullmatch(r"\d+\.\d+\.\d+", __version__)
    assert calve.run("--version").decode() == f"calve {__version__}\n"


def test_every_command_has_an_example_that_works(calve):
    found = dict(examples(calve))
    assert {("scan",), ("dead-letter", "drop"), ("principal", "list")} < set(found)
    for command, words in found.items():
        assert tuple(words[: len(command)]) == command

    port = free_port()
    shutil.copy(EXAMPLES / "orders.csv", calve.directory)
    shutil.copy(EXAMPLES / "readings.jsonl", calve.directory / "rows.jsonl")
    with closing(sqlite3.connect(calve.directory / "shop.db")) as source:
        source.execute("CREATE TABLE users (id int, password text)")
    config = f"{{spool: spool, listen: '{HOST}:{port}', routes: [{{name: readings, table: a.b}}]}}"
    (calve.directory / "plant.yaml").write_text(config)
    for server, more in {"serve": [f"--listen={HOST}:{port}"], "ingest": []}.items():
        words = [BINARY, *found.pop((server,)), *more]
        with running(words, calve.directory, lambda: accepts_connections(port), calve.environment):
            pass
    for verb in ("show", "replay", "drop"):
        calve.refuses(*found.pop(("dead-letter", verb)), saying=["readings-42.1"])

    calve.run(*found.pop(("sql",)))
    words = [BINARY, *found.pop(("ui",)), f"--port={port}"]
    with running(words, calve.directory, lambda: accepts_connections(port), calve.environment):
        pass
    calve.run("alter", "shop.orders", "--tag", "before-import")
    calve.run(*found.pop(("principal",)))
    calve.refuses(*found.pop(("status",)), saying=["not running"])
    for command in ("register", "rename", "add-files"):
        calve.refuses(*found.pop((command,)), saying=["AWS"])
    last = found.pop(("drop",))
    for words in [*found.values(), last]:
        result = calve.attempt(*words)
        assert result.returncode == 0, (words, result.stderr)


def test_bash_completes(tmp_path):
    wanted = COMPLETIONS | {"scan db.t --format=cs": "scan db.t --format=csv"}
    assert completed(Path(shutil.which("bash")), wanted, tmp_path) == [*wanted.values()]


def test_another_shell_is_refused(calve):
    calve.refuses("completion", "csh", saying=["bash,zsh,fish"], status=2)


def test_wrong_usage_names_what_was_meant(calve):
    calve.refuses(saying=["name a command", "scan"], status=2)
    calve.refuses("--catalog", "scan", saying=["name a command"], status=2)
    calve.refuses("--catalog=", "ls", saying=["name a command"], status=2)
    calve.refuses("scna", "db.t", saying=["no command 'scna'", "'scan'"], status=2)
    calve.refuses("principal", saying=["subcommand"], status=2)
    calve.refuses("scan", "db.t", "id", saying=["too many arguments"], status=2)
    said = calve.refuses("principal", "list", "--stat=hunter2", saying=["'--state'"], status=2)
    assert "hunter2" not in said


def test_a_rollback_to_nowhere_is_refused_before_the_catalog_is_opened(calve):
    calve.refuses("rollback", "db.t", "--catalog=sqlite:///catalog.db", saying=["--ref"], status=2)
    assert not (calve.directory / "catalog.db").exists()


def test_catalog_options_stand_before_or_after_the_command(calve):
    uri, name = "--catalog=sqlite:///catalog.db", "name=lake"
    calve.run(uri, "--set", name, "append", "db.t", "--set", "warehouse=lake", stdin=b'{"id": 1}')
    assert calve.rows("--set", "name=other", "scan", "db.t", uri, "--set", name) == [{"id": 1}]
    assert calve.rows("ls", uri) == []


def test_an_empty_value_is_not_taken_for_a_missing_one(calve):
    calve.run("append", "db.t", stdin=b'{"id": 1}')
    calve.refuses("scan", "db.t", "--filter", "")
    calve.refuses("files", "db.t", "--filter", "")
    calve.refuses("sql", "FROM db.t", "--source", "", status=2, saying=["--source", "empty"])
    calve.refuses("drop", "db.t", "--catalog", "", status=2, saying=["--catalog", "empty"])
    calve.refuses("delete", "db.t", "--filter", "true", "--branch", "", status=2)
    calve.refuses("append", "db.t", "--catalog=sqlite:///", stdin=b'{"id": 1}', saying=["no file"])
    calve.refuses("sql", "-f", "", stdin=b"SELECT 1")
    assert calve.attempt("sql", "", stdin=b"SELECT 1").stdout == b""
