"""Builds a wheel that needs only glibc and pyarrow. The argument is a version of Python."""

import json
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import tomllib
from bundle import bundle, glibc_needed, output
from pyproject_metadata import StandardMetadata

ROOT = Path(__file__).resolve().parent.parent
ENV = ROOT / "build/env"
PACKAGES = ROOT / "build/packages"


def compile_into(prefix: Path, python: str) -> None:
    """What `make build` has compiled comes from ccache."""
    build = ROOT / f"build/wheel{python}"
    [interpreter, *_] = [
        path
        for environment in (ENV, ROOT / f"build/python{python}")
        for path in environment.glob(f"bin/python{python}")
    ]
    settings = {
        "CALVE_TESTS": "OFF",
        "Python_EXECUTABLE": interpreter,
        "nanobind_DIR": output(ENV / "bin/python", "-m", "nanobind", "--cmake_dir").strip(),
    }
    defines = [f"-D{name}={value}" for name, value in settings.items()]
    output("cmake", "--preset", "release", "-B", build, *defines)
    subprocess.run(["cmake", "--build", build], check=True)
    output("cmake", "--install", build, "--prefix", prefix)


def describe(tree: Path, version: str, tag: str) -> None:
    pyproject = tomllib.loads((ROOT / "pyproject.toml").read_text())
    pyproject["project"] |= {"version": version, "dynamic": []}
    info = tree / f"calve-{version}.dist-info"
    (info / "licenses").mkdir(parents=True)
    metadata = StandardMetadata.from_pyproject(pyproject, ROOT)
    (info / "METADATA").write_bytes(bytes(metadata.as_rfc822()))
    (info / "WHEEL").write_text(f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n")
    (info / "entry_points.txt").write_text("[console_scripts]\ncalve = _calve_command:main\n")
    shutil.copy(ROOT / "LICENSE", info / "licenses")
    credit_libraries({file.name for file in tree.glob("calve.libs/*")}, info / "licenses")


def credit_libraries(bundled: set[str], folder: Path) -> None:
    """Copies the licences of the conda packages that these files came from."""
    wanted = {"lib/" + name.replace("-calve.so", ".so") for name in bundled}
    lines = []
    for record in sorted(ENV.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if wanted.isdisjoint(package["files"]):
            continue
        lines.append(f"{package['name']} {package['version']}: {package['license']}\n")
        texts = Path(package["extracted_package_dir"], "info/licenses")
        if texts.is_dir():
            shutil.copytree(texts, folder / package["name"])
    (folder / "BUNDLED").write_text("".join(lines))


def main(python: str, scratch: Path) -> None:
    installed, tree = scratch / "installed", scratch / "tree"
    compile_into(installed, python)
    version = output(installed / "bin/calve", "--version").split()[1]

    libraries = tree / "calve.libs"
    libraries.mkdir(parents=True)
    for file in ("bin/calve", "lib/libcalve_core.so", "lib/libcalve_duckdb.so"):
        shutil.move(installed / file, libraries)
    (installed / f"lib/python{python}/site-packages/calve").rename(tree / "calve")
    shutil.copy(ROOT / "packaging/_calve_command.py", tree)
    programs = [*libraries.iterdir(), *tree.glob("calve/*.so")]
    bundle(programs, ENV, libraries)

    abi = "cp" + python.replace(".", "")
    glibc = glibc_needed([*programs, *libraries.iterdir()])
    describe(tree, version, f"{abi}-{abi}-manylinux_2_{glibc}_{platform.machine()}")
    PACKAGES.mkdir(exist_ok=True)
    for old in PACKAGES.glob(f"*-{abi}-*.whl"):
        old.unlink()
    subprocess.run([sys.executable, "-m", "wheel", "pack", tree, "-d", PACKAGES], check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(sys.argv[1], Path(directory))
