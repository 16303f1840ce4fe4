"""`calve sql` on a terminal."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time
from contextlib import contextmanager

from support.command import BINARY

WIDTH, HEIGHT = 80, 24
UP, CTRL_C, CTRL_D = "\x1b[A", "\x03", "\x04"


class Terminal:
    def __init__(self, keyboard):
        self.keyboard = keyboard

    def type(self, keys, until="calve> "):
        """Returns what appears until the screen ends with the given text."""
        os.write(self.keyboard, keys.encode())
        shown, deadline = b"", time.monotonic() + 60
        while not shown.endswith(until.encode()):
            assert time.monotonic() < deadline, shown
            if select.select([self.keyboard], [], [], 0.1)[0]:
                shown += os.read(self.keyboard, 65536)
        # The editor takes over the terminal just after it has drawn its prompt.
        while until.endswith("> ") and termios.tcgetattr(self.keyboard)[3] & termios.ICANON:
            assert time.monotonic() < deadline
        return shown.decode().replace("\r", "")


@contextmanager
def prompt(calve):
    keyboard, screen = pty.openpty()
    fcntl.ioctl(screen, termios.TIOCSWINSZ, struct.pack("4H", HEIGHT, WIDTH, 0, 0))
    with subprocess.Popen(
        [BINARY, "sql"],
        cwd=calve.directory,
        env=calve.environment | {"TERM": "xterm", "LC_ALL": "C"},
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        **dict.fromkeys(["stdin", "stdout", "stderr"], screen),
    ) as process:
        try:
            terminal = Terminal(keyboard)
            terminal.type("")
            yield terminal
            os.write(keyboard, CTRL_D.encode())
            assert process.wait(timeout=60) == 0
        finally:
            process.kill()
            os.close(keyboard)
            os.close(screen)


def test_a_statement_spans_lines_and_is_timed(calve):
    with prompt(calve) as terminal:
        terminal.type("CREATE TABLE db.t AS SELECT 'é;\n", until="...> ")
        terminal.type("\tx' AS s\n", until="...> ")
        assert " s)\n" in terminal.type(";\n")
        assert "calve: " in terminal.type("FROM db.nothing;\n")
    assert calve.rows("scan", "db.t") == [{"s": "é;\n\tx"}]


def test_history_outlasts_the_prompt_and_keeps_no_secret(calve):
    with prompt(calve) as terminal:
        terminal.type("SELECT 40 + 2;\n")
        terminal.type("CREATE SECRET (TYPE http, BEARER_TOKEN 'hunter2');\n")
        terminal.type("SELECT 'postgresql://ann:hunter2@localhost/db';\n")
        terminal.type("SELECT 'https://localhost/a.csv?sig=hunter2';\n")
    history = calve.directory / ".calve_history"
    assert "hunter2" not in history.read_text()
    assert history.stat().st_mode & 0o077 == 0
    with prompt(calve) as terminal:
        assert " 42\n" in terminal.type(f"{UP}\n")


def test_tab_completes_tables_and_columns(calve):
    calve.export('SELECT 4711 AS amount, 1 AS "unit price"', table="shop.orders")
    with prompt(calve) as terminal:
        terminal.type("FROM sh\t", until="rders")
        terminal.type(" o SELECT o.am\t", until="ount")
        terminal.type(' + "un\t', until='price"')
        assert " 4712\n" in terminal.type(";\n")


def test_a_result_fits_the_screen(calve):
    wide = ", ".join(f"repeat('日本', 50) AS c{n}" for n in range(9))
    with prompt(calve) as terminal:
        shown = terminal.type(f"SELECT range, {wide} FROM range(1000000000000);\n")
    result = shown[shown.index(" range |") :].splitlines()
    assert len(result) <= HEIGHT
    assert max(len(line) + line.count("日") + line.count("本") for line in result) <= WIDTH
    assert "the first 18 rows and 4 of 10 columns" in shown


def test_ctrl_c_stops_only_the_query_or_the_line(calve):
    with prompt(calve) as terminal:
        terminal.type("CREATE TABLE kept AS SELECT 4711 AS a;\n")
        for _ in range(2):
            terminal.type("CREATE TABLE db.t AS FROM range(1000000000000);\n", until=" s")
            assert "interrupted" in terminal.type(CTRL_C)
        terminal.type("SELECT 'half\n", until="...> ")
        terminal.type(CTRL_C)
        assert "4711" in terminal.type("FROM kept;\n")
    assert calve.data_files() == []


def test_a_transaction_spans_prompts(calve):
    calve.export("SELECT 1 AS id")
    with prompt(calve) as terminal:
        terminal.type("BEGIN; INSERT INTO db.t VALUES (2);\n", until="calve*> ")
        terminal.type("FROM range(1000000);\n", until="calve*> ")
        assert calve.ids() == [1]
        terminal.type("COMMIT;\n")
        terminal.type("BEGIN; UPDATE db.t SET id = -id;\n", until="calve*> ")
        calve.run("sql", "DELETE FROM db.t WHERE id = 1")
        assert "nothing was committed" in terminal.type("COMMIT;\n")
        terminal.type("BEGIN; DELETE FROM db.t;\n", until="calve*> ")
    assert calve.ids() == [2]
