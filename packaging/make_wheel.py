"""Builds a wheel that needs only glibc and pyarrow. The argument is a tag, as cp311-cp311."""

import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import tomllib
from bundle import bundle, glibc_needed, output
from checkout import ENV, PACKAGES, ROOT
from licences import credit_libraries
from pyproject_metadata import StandardMetadata


def build_for(python: str) -> Path:
    """Returns a build for a Python before the stable ABI. The core comes from ccache."""
    build = ROOT / f"build/wheel{python}"
    settings = {
        "CALVE_TESTS": "OFF",
        "Python_EXECUTABLE": ROOT / f"build/python{python}/bin/python",
        "nanobind_DIR": output(ENV / "bin/python", "-m", "nanobind", "--cmake_dir").strip(),
    }
    defines = [f"-D{name}={value}" for name, value in settings.items()]
    output("cmake", "--preset", "release", "-B", build, *defines)
    subprocess.run(["cmake", "--build", build], check=True)
    return build


def describe(tree: Path, build: Path, version: str, tag: str) -> None:
    pyproject = tomllib.loads((ROOT / "pyproject.toml").read_text())
    pyproject["project"] |= {"version": version, "dynamic": []}
    info = tree / f"calve-{version}.dist-info"
    (info / "licenses").mkdir(parents=True)
    metadata = StandardMetadata.from_pyproject(pyproject, ROOT)
    (info / "METADATA").write_bytes(bytes(metadata.as_rfc822()))
    (info / "WHEEL").write_text(f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n")
    (info / "entry_points.txt").write_text("[console_scripts]\ncalve = _calve_command:main\n")
    shutil.copy(ROOT / "LICENSE", info / "licenses")
    credit_libraries({file.name for file in tree.glob("calve.libs/*")}, build, info / "licenses")


def main(abi: str, scratch: Path) -> None:
    installed, tree = scratch / "installed", scratch / "tree"
    build = ROOT / "build/release" if abi.endswith("abi3") else build_for(f"3.{abi[3:5]}")
    output("cmake", "--install", build, "--prefix", installed)
    version = output(installed / "bin/calve", "--version").split()[1]

    libraries = tree / "calve.libs"
    libraries.mkdir(parents=True)
    for file in ("bin/calve", "lib/libcalve_core.so", "lib/libcalve_duckdb.so"):
        shutil.move(installed / file, libraries)
    [package] = installed.glob("lib/python*/site-packages/calve")
    package.rename(tree / "calve")
    shutil.copy(ROOT / "packaging/_calve_command.py", tree)
    programs = [*libraries.iterdir(), *tree.glob("calve/*.so")]
    bundle(programs, ENV, libraries)

    glibc = glibc_needed([*programs, *libraries.iterdir()])
    describe(tree, build, version, f"{abi}-manylinux_2_{glibc}_{platform.machine()}")
    PACKAGES.mkdir(exist_ok=True)
    for old in PACKAGES.glob(f"*-{abi}-*.whl"):
        old.unlink()
    subprocess.run([sys.executable, "-m", "wheel", "pack", tree, "-d", PACKAGES], check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(sys.argv[1], Path(directory))
