"""Installs what `make package` left, and runs it where the checkout is an empty directory."""

import json
import os
import shutil
import sqlite3
import subprocess
import zipfile
from contextlib import closing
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

COMPILED_IN = {"preact", "uplot", "jwt-cpp", "nanobind"}


def the_wheel():
    [file] = PACKAGES.glob("*-cp312-abi3-manylinux_2_28_*.whl")
    return file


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
    """Built with the headers of 3.13, and run by the oldest Python that it is for."""
    return virtual_environment(tmp_path_factory.mktemp("wheel"), "3.12", the_wheel(), "duckdb")


@pytest.fixture(scope="module")
def newest_python(tmp_path_factory):
    return virtual_environment(tmp_path_factory.mktemp("newest"), "3.14", the_wheel(), "duckdb")


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    [file] = PACKAGES.glob("calve-*.tar.gz")
    directory = tmp_path_factory.mktemp("any place")
    install("tar", "-xf", file, "-C", directory, "--strip-components=1")
    return directory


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


@pytest.fixture(params=["wheel", "newest_python", "conda_package", "git_source"])
def prefix(request):
    return request.getfixturevalue(request.param)


def with_the_command(*names):
    return pytest.mark.parametrize("prefix", names, indirect=True)


@with_the_command("wheel", "conda_package", "git_source", "archive")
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


@with_the_command("wheel", "conda_package", "archive")
def test_the_command_has_what_needs_other_libraries(prefix, tmp_path):
    """CSV, variants, geometry, a sync and the console."""
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript("CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (7)")
    shutil.copy(ROOT / "examples/orders.csv", tmp_path)
    script = """
        calve sql "EXPORT TO PARQUET (table='db.t', formatVersion=3) AS SELECT
            {'a': total}::VARIANT AS v, 'POINT (1 2)'::GEOMETRY AS g FROM 'orders.csv'" >&2
        calve sql "SELECT count(v.a) AS n, any_value(g)::TEXT AS g FROM db.t" --format csv
        calve sync shop.db --to shop >&2
        calve scan shop.t --format csv
        calve serve --anonymous reader >&2 &
        trap "kill $!" EXIT
        while kill -0 $! && ! exec 3<> /dev/tcp/127.0.0.1/8181; do sleep 0.05; done 2> /dev/null
        printf 'GET /ui/console.js HTTP/1.0\\r\\nHost: 127.0.0.1\\r\\n\\r\\n' >&3
        grep -c uplot <&3"""
    *lines, mentions = run(prefix, tmp_path, script).splitlines()
    assert lines == ["n,g", "5,POINT (1 2)", "id", "7"] and int(mentions) > 0


@pytest.fixture(scope="module")
def old_root(tmp_path_factory):
    """A file system with only the system libraries of Enterprise Linux 8: glibc 2.28 and GCC 8."""
    system, root = tmp_path_factory.mktemp("el8") / "env", tmp_path_factory.mktemp("root")
    conda("create", system, "sysroot_linux-64=2.28", "libgcc-ng=8", "libstdcxx-ng=8")
    [sysroot] = system.glob("*/sysroot")
    shutil.copytree(sysroot / "lib64", root / "lib64")
    for name in ("libgcc_s.so.1", "libstdc++.so.6"):
        shutil.copy(system / "lib" / name, root / "lib64")
    for name in ("dev", "proc", "tmp", "opt"):
        (root / name).mkdir()
    shutil.copy(ROOT / "examples/orders.csv", root / "tmp")
    return root


def run_on(root, mounted, *command):
    """`mounted` is seen as /opt."""
    script = """
        mount --rbind /dev "$0/dev"; mount --rbind /proc "$0/proc"; mount --bind "$1" "$0/opt"
        exec unshare --root "$0" --wd /tmp "${@:2}" """
    isolated = [ROOT / "tools/on-loopback", *PRIVATE_MOUNTS, "bash", "-ec", script, root, mounted]
    environment = {"PATH": f"{os.defpath}:/usr/sbin", "HOME": "/tmp"}
    return subprocess.check_output([*isolated, *command], env=environment, text=True)


def test_the_archive_runs_on_glibc_2_28(old_root, archive):
    export = "EXPORT TO PARQUET (table='shop.orders') AS FROM 'orders.csv'"
    run_on(old_root, archive, "/opt/bin/calve", "sql", export)
    query = "SELECT count(*) AS n FROM shop.orders"
    assert run_on(old_root, archive, "/opt/bin/calve", "sql", query, "--format=csv") == "n\n5\n"


def test_pip_installs_the_wheel_on_glibc_2_28(old_root, tmp_path):
    conda("create", tmp_path / "python", "python=3.12", "pip")
    wanted = ["--platform=manylinux_2_28_x86_64", "--only-binary=:all:", the_wheel(), "duckdb"]
    install(tmp_path / "python/bin/pip", "download", "--quiet", "--dest", tmp_path, *wanted)
    shutil.copy(Path(__file__).with_name("three_jobs.py"), tmp_path)
    python = [old_root, tmp_path, "/opt/python/bin/python"]
    libc = run_on(*python, "-c", "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))")
    assert libc == "glibc 2.28\n"
    run_on(*python, "-m", "pip", "install", "--no-index", "--find-links=/opt", "calve", "duckdb")
    assert run_on(*python, "/opt/three_jobs.py") == "query\n"


def test_the_wheel_credits_what_is_compiled_in():
    with zipfile.ZipFile(the_wheel()) as contents:
        credited = {Path(name).parts[2] for name in contents.namelist() if "/licenses/" in name}
    assert credited >= COMPILED_IN | {"libduckdb", "orc", "librdkafka", "libstdcxx"}


def test_the_conda_package_credits_what_is_compiled_in(conda_package):
    assert {path.name for path in conda_package.glob("share/calve-licenses/*")} >= COMPILED_IN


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
    with zipfile.ZipFile(the_wheel()) as archive:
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
