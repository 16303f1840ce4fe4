"""Presses Tab in real shells."""

import os
import re
import select
import subprocess

from support.command import BINARY, PATIENCE_SECONDS

# What is typed, and what Tab makes of it in a directory that holds orders.csv.
COMPLETIONS = {
    "his": "history",
    "--catalog scan his": "--catalog scan history",
    "dead-letter rep": "dead-letter replay",
    "scan db.t --fil": "scan db.t --filter",
    "scan db.t --moved --format pa": "scan db.t --moved --format parquet",
    "principal add ana --role w": "principal add ana --role writer",
    "completion z": "completion zsh",
    "append db.t ord": "append db.t orders.csv",
}
_SET_UP = {
    "bash": (["--norc"], "source <(calve completion bash)"),
    "zsh": (["-f"], "bindkey -e; autoload compinit; compinit -Du; source <(calve completion zsh)"),
}


def completed(shell, typed, directory):
    """What Tab makes of each of these arguments of calve."""
    (directory / "orders.csv").touch()
    environment = {"PATH": f"{BINARY.parent}:{os.defpath}", "HOME": directory, "TERM": "dumb"}
    place = {"cwd": directory, "env": environment}
    if shell.name == "fish":
        return [_by_fish(shell, words, place) for words in typed]

    flags, set_up = _SET_UP[shell.name]
    keyboard, terminal = os.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    with subprocess.Popen(["setsid", "--ctty", shell, *flags], **place, **streams) as process:
        try:
            _enter(keyboard, f"PS1='rea''dy>'; {set_up}", "ready>")
            # Ctrl-A goes to the start, and so turns the line into one that shows itself.
            shown = r"got calve (.*)\r\n(?s:.*)ready>"
            return [_enter(keyboard, f"calve {words}\t\1echo g''ot ", shown)[1] for words in typed]
        finally:
            process.kill()
            os.close(keyboard)
            os.close(terminal)


def _enter(keyboard, line, awaited):
    os.write(keyboard, f"{line}\n".encode())
    screen = ""
    while not (found := re.search(awaited, screen)):
        assert select.select([keyboard], [], [], PATIENCE_SECONDS)[0], screen
        screen += os.read(keyboard, 4096).decode(errors="replace")
    return found


def _by_fish(shell, words, place):
    script = f"calve completion fish | source; complete -C 'calve {words}'"
    [offer] = subprocess.check_output([shell, "-c", script], text=True, **place).splitlines()
    return " ".join([*words.split()[:-1], offer.split("\t")[0]])
