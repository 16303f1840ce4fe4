"""Gives programs private copies of the libraries that they take from a conda environment.

auditwheel would leave out libstdc++, and conda-forge's libraries need a newer one than most systems
have. A second copy in a process is only safe if it shares no symbol with the first: the loader
joins some symbols across all libraries, whatever their files are called.
"""

import os
import re
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# glibc unwinds stacks with the system's copy, and two unwinders do not mix.
FROM_THE_SYSTEM = "libgcc_s.so.1"
# Where libraries look for certificates and settings, such as odbc.ini. The first match counts.
SYSTEM_PATHS = {
    b"/ssl/cacert.pem": b"/etc/ssl/certs/ca-certificates.crt",
    b"/etc": b"/etc",
    b"/var": b"/var",
    b"": b"/usr",
}


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def _libraries_of(programs: list[Path], prefix: Path) -> dict[str, Path]:
    found = re.findall(r"\t(\S+) => (.+) \(0x", output("ldd", *programs))
    return {
        name: Path(path)
        for name, path in found
        if name != FROM_THE_SYSTEM and Path(path).resolve().is_relative_to(prefix.resolve())
    }


def _with_system_paths(library: bytes, prefix: Path) -> bytes:
    """conda wrote the prefix into C strings, and padded them with zeros."""
    start = bytes(prefix)

    def rewrite(padded: re.Match[bytes]) -> bytes:
        text = padded[0].rstrip(b"\0")
        for inside, outside in SYSTEM_PATHS.items():
            text = text.replace(start + inside, outside)
        if len(text) >= len(padded[0]):
            raise ValueError(f"there is no room for the path {text!r}")
        return text.ljust(len(padded[0]), b"\0")

    return re.sub(re.escape(start) + rb"[^\0]*\0+", rewrite, library)


def _private_name(library: str) -> str:
    return library.replace(".so", "-calve.so", 1)


def bundle(programs: list[Path], prefix: Path, folder: Path) -> None:
    """Fills `folder`, and changes `programs` in place. Those keep their names."""
    libraries = _libraries_of(programs, prefix)
    copies = {folder / _private_name(name): path for name, path in libraries.items()}
    listing = output("nm", "-D", "--defined-only", "-j", libraries["libstdc++.so.6"])
    symbols = {line.split("@")[0] for line in listing.splitlines() if line.startswith("_")}

    def adapt(file: Path) -> None:
        source = copies.get(file, file)
        file.write_bytes(_with_system_paths(source.read_bytes(), prefix))
        shutil.copymode(source, file)
        output("strip", "--strip-unneeded", file)
        changes = ["--set-soname", file.name] if file in copies else []
        for needed in libraries.keys() & output("patchelf", "--print-needed", file).split():
            changes += ["--replace-needed", needed, _private_name(needed)]
        path = "$ORIGIN/" + os.path.relpath(folder, file.parent)
        output("patchelf", "--rename-dynamic-symbols", renames.name, file)
        output("patchelf", *changes, "--force-rpath", "--set-rpath", path, file)

    with tempfile.NamedTemporaryFile("w") as renames, ThreadPoolExecutor(os.cpu_count()) as pool:
        renames.writelines(f"{symbol} {symbol}.calve\n" for symbol in sorted(symbols))
        renames.flush()
        list(pool.map(adapt, [*programs, *copies]))


def glibc_needed(files: list[Path]) -> int:
    """The N of glibc 2.N."""
    return max(map(int, re.findall(r" GLIBC_2\.(\d+)", output("objdump", "-p", *files))))
