"""Compiles the small launchers in java/ and runs JVMs that suit a small machine."""

import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from ..process import running

PREFIX = Path(__file__).parents[3] / "build" / "engines"
JAVA_HOME = PREFIX / "lib/jvm"
SPARK_JARS = PREFIX / "lib/python3.13/site-packages/pyspark/jars"
FLAGS = ["-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Djava.net.preferIPv4Stack=true"]
HADOOP_USER = "lake"
ENVIRONMENT = {"JAVA_HOME": str(JAVA_HOME), "HADOOP_USER_NAME": HADOOP_USER, "LC_ALL": "C.UTF-8"}
PATIENCE_SECONDS = 600


def jars(module: str) -> str:
    """The class path that jars/MODULE.xml describes."""
    return f"{PREFIX}/jars/{module}/*"


def java(class_path: str, heap_mb: int = 512) -> list[object]:
    return [JAVA_HOME / "bin/java", *FLAGS, f"-Xmx{heap_mb}m", "-cp", class_path]


def compiled(directory: Path, class_path: str, *names: str) -> str:
    """A class path that starts with `directory`/classes, which gets the named launchers."""
    sources = [Path(__file__).with_name("java") / f"{name}.java" for name in names]
    classes = directory / "classes"
    options = ["-proc:none", "-nowarn", "-cp", class_path, "-d", str(classes)]
    subprocess.run([JAVA_HOME / "bin/javac", *options, *sources], check=True)
    return f"{classes}:{class_path}"


def running_jvm(
    command: Sequence[object],
    directory: Path,
    ready: Callable[[], bool],
    environment: Mapping[str, str] | None = None,
) -> AbstractContextManager[subprocess.Popen[bytes]]:
    variables = {**ENVIRONMENT, **(environment or {})}
    return running(command, directory, ready, variables, patience_seconds=PATIENCE_SECONDS)
