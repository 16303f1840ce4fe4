"""Installs what `make package` left, and runs it where the checkout is an empty directory."""

import json
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from support.certificates import self_signed
from support.shells import COMPLETIONS, completed

ROOT = Path(__file__).parents[2]
PACKAGES = ROOT / "build/packages"
CONDA = os.environ["CALVE_CONDA"]
# As on a machine that has only the manual's prerequisites.
PLAIN_PATH = f"{Path(CONDA).parent}:{os.defpath}"
PRIVATE_MOUNTS = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]


def install(*command):
    subprocess.run(command, check=True, env=os.environ | {"PATH": PLAIN_PATH})


def conda(verb, prefix, *packages):
    channels = ["--override-channels", "--channel", "conda-forge"]
    install(CONDA, verb, "--quiet", "--yes", "--prefix", prefix, *channels, *packages)


def virtual_environment(directory, python, *packages):
    conda("create", directory / "python", f"python={python}")
    install(directory / "python/bin/python", "-m", "venv", directory / "venv")
    install(directory / "venv/bin/pip", "install", "--quiet", *packages)
    return directory / "venv"


def run(prefix, directory, script):
    hidden = f'set -euo pipefail; mount -t tmpfs none "$0"; {script}'
    command = [ROOT / "tools/on-loopback", *PRIVATE_MOUNTS, "bash", "-c", hidden, ROOT]
    environment = {"PATH": f"{prefix}/bin:{os.defpath}:/usr/sbin", "HOME": directory}
    return subprocess.check_output(command, cwd=directory, env=environment, text=True)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    [file] = PACKAGES.glob("*-cp313-*.whl")
    return virtual_environment(tmp_path_factory.mktemp("wheel"), "3.13", file, "duckdb")


@pytest.fixture(scope="module")
def conda_package(tmp_path_factory):
    [index] = PACKAGES.glob("conda/linux-*/repodata.json")
    [(name, record)] = json.loads(index.read_text())["packages.conda"].items()
    prefix = tmp_path_factory.mktemp("conda") / "env"
    conda("create", prefix, *record["depends"], "pip")
    conda("install", prefix, index.with_name(name))
    install(prefix / "bin/python", "-m", "pip", "install", "--quiet", "duckdb")
    return prefix


@pytest.fixture(scope="module")
def git_source(tmp_path_factory):
    """The last commit, with the oldest Python and pyarrow that calve supports."""
    packages = [f"git+file://{ROOT}", "pyarrow==18.0.0", "duckdb"]
    return virtual_environment(tmp_path_factory.mktemp("git"), "3.10", *packages)


@pytest.fixture(params=["wheel", "conda_package", "git_source"])
def prefix(request):
    return request.getfixturevalue(request.param)


def test_the_command_does_the_three_jobs(prefix, tmp_path):
    script = """
        calve sql "EXPORT TO PARQUET (table='db.t') AS SELECT range AS id FROM range(5)" >&2
        echo '{"id": 9}' | calve append db.t >&2
        calve scan db.t --filter 'id > 2' --format csv | sort
        calve scan db.t --wrong || echo $?
        calve sql 'FROM range(1000000)' 2>&1 | head -0 || echo $?"""
    assert run(prefix, tmp_path, script).split() == ["3", "4", "9", "id", "2", "141"]


@pytest.mark.parametrize("first", ["", "duckdb pyarrow.parquet pyarrow.dataset ssl sqlite3"])
def test_python_does_the_three_jobs(prefix, tmp_path, first):
    shutil.copy(Path(__file__).with_name("three_jobs.py"), tmp_path)
    assert run(prefix, tmp_path, f"python three_jobs.py {first}") == "query\n"


def test_the_wheel_works_beside_a_global_libstdcxx(wheel, tmp_path):
    shutil.copy(Path(__file__).with_name("three_jobs.py"), tmp_path)
    assert run(wheel, tmp_path, "LD_PRELOAD=libstdc++.so.6 python three_jobs.py") == "query\n"


@pytest.mark.parametrize("file", ["certs/ca-certificates.crt", "ca-bundle.pem"])
def test_the_wheel_trusts_the_systems_authorities(wheel, tmp_path, file):
    certificate, key = self_signed(tmp_path)
    script = f"""
        mount -t tmpfs none /etc/ssl; mkdir /etc/ssl/certs; cp {certificate} /etc/ssl/{file}
        echo '{{"id": 9}}' | calve append db.t >&2
        calve serve --anonymous reader --tls-cert {certificate} --tls-key {key} >&2 &
        trap "kill $!" EXIT
        while kill -0 $! && ! (: < /dev/tcp/127.0.0.1/8181) 2> /dev/null; do sleep 0.05; done
        calve --catalog https://127.0.0.1:8181 scan db.t --format csv"""
    assert run(wheel, tmp_path, script) == "id\n9\n"


def test_the_wheels_libraries_look_for_nothing_in_the_checkout():
    with zipfile.ZipFile(next(PACKAGES.glob("*-cp313-*.whl"))) as archive:
        libraries = [name for name in archive.namelist() if name.startswith("calve.libs/lib")]
        assert "calve.libs/libduckdb-calve.so" in libraries
        assert [name for name in libraries if bytes(ROOT) in archive.read(name)] == []


def test_a_cpp_program_does_the_three_jobs(conda_package, tmp_path):
    conda("create", tmp_path / "tools", "gxx=14", "cmake", "ninja")
    shutil.copytree(ROOT / "examples/cpp", tmp_path / "source")
    script = f"""
        cmake -G Ninja -S source -B built -DCMAKE_PREFIX_PATH={conda_package} >&2
        cmake --build built >&2
        built/three_jobs"""
    assert run(tmp_path / "tools", tmp_path, script) == "appended\nreplayed\n3 rows\n"


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_the_other_shells_complete(shell, tmp_path):
    found = completed(ROOT / "build/packaging/bin" / shell, COMPLETIONS, tmp_path)
    assert found == [*COMPLETIONS.values()]
