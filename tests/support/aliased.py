"""Runs functions in a process where `pyiceberg` is calve, since the tests' own has the real one."""

import inspect
import pickle
import subprocess
import sys
import textwrap

from support.command import PATIENCE_SECONDS

PROGRAM = """
import pickle, sys, calve
calve.install_as_pyiceberg()
{source}
with open("result.pickle", "wb") as file:
    pickle.dump({name}(*pickle.load(sys.stdin.buffer)), file)
"""


def run_aliased(directory, function, *arguments):
    """Only the function's text travels, so it does its own imports."""
    source = textwrap.dedent(inspect.getsource(function))
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM.format(source=source, name=function.__name__)],
        input=pickle.dumps(arguments),
        cwd=directory,
        capture_output=True,
        timeout=PATIENCE_SECONDS,
    )
    assert done.returncode == 0, done.stderr.decode()[-6000:]
    return pickle.loads((directory / "result.pickle").read_bytes())
