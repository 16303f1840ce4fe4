"""Runs clang-tidy on each folder that has changed, with all it includes, since it last passed."""

import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "calve" / "tidy"


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def fingerprint(build: Path, entry: dict[str, str], settings: str) -> str:
    digest = hashlib.sha256((settings + entry["command"].replace(str(ROOT), "")).encode())
    target = (build / entry["output"]).relative_to(build)
    for name in output("ninja", "-C", build, "-t", "deps", target).splitlines()[1:-1]:
        digest.update((build / name.strip()).read_bytes())
    return digest.hexdigest()


def check(build: Path, entry: dict[str, str], settings: str) -> str:
    """Returns the findings."""
    stamp = PASSED / fingerprint(build, entry, settings)
    if stamp.exists():
        return ""
    # Clang does not find the standard library of the environment's GCC by itself.
    compiler = entry["command"].split()[0]
    gcc = Path(output(compiler, "-print-libgcc-file-name").strip()).parent
    extra = [
        f"--gcc-install-dir={gcc}",
        f"--sysroot={output(compiler, '-print-sysroot').strip()}",
        f"-isystem{Path(compiler).parent.parent / 'include'}",
    ]
    command = ["clang-tidy", "--quiet", "-p", str(build), *(f"--extra-arg={a}" for a in extra)]
    result = subprocess.run([*command, entry["file"]], capture_output=True, text=True)
    if result.returncode != 0:
        return result.stdout or result.stderr
    stamp.touch()
    return ""


def is_ours(file: Path) -> bool:
    """CMake writes the file that joins a folder's sources into the build directory."""
    return ROOT / "build" not in file.parents or file.parent.name == "Unity"


def main(build: Path) -> bool:
    PASSED.mkdir(parents=True, exist_ok=True)
    settings = (ROOT / ".clang-tidy").read_text() + output("clang-tidy", "--version")
    entries = json.loads((build / "compile_commands.json").read_text())
    ours = [entry for entry in entries if is_ours(Path(entry["file"]))]
    failed = False
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for findings in pool.map(lambda entry: check(build, entry, settings), ours):
            print(findings, end="", flush=True)
            failed = failed or bool(findings)
    return failed


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
