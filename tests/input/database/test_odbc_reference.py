"""The rules of ODBC's reference that psqlodbc is lenient about, held by a driver of our own."""

import subprocess
import sys
from datetime import datetime, time, timezone
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pytest
from support.command import export_statement
from support.sources import exported, refuses_export

DECIMAL, VARCHAR, LONG_VARCHAR, BIGINT, GUID, TIMESTAMP = 3, 12, -1, -5, -11, 93
SMALLINT, DOUBLE, BIT = 5, 8, -7
SQL_SERVER_TIME, SQL_SERVER_OFFSET = -154, -155
NO_TOTAL = -4


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    library = tmp_path_factory.mktemp("odbc") / "strict.so"
    source = Path(__file__).with_name("strict_odbc_driver.c")
    prefix = Path(sys.base_prefix)
    command = [prefix / "bin/cc", "-shared", "-fPIC", f"-I{prefix}/include", source, "-o", library]
    subprocess.run(command, check=True)
    return library


@pytest.fixture(autouse=True)
def source(calve, driver):
    calve.options = ["--source", f"odbc:Driver={driver}"]


def query(kind, size, values, scale=0, name="v"):
    return f"{kind} {size} {scale} {name} {','.join(values)}"


def test_no_row_is_skipped_between_blocks(calve):
    values = [str(i) for i in range(5000)]
    assert exported(calve, query(VARCHAR, 10, values))["v"].to_pylist() == values


@pytest.mark.parametrize(
    ("kind", "size"), [(LONG_VARCHAR, 255), (VARCHAR, 0), (VARCHAR, NO_TOTAL), (VARCHAR, 60000)]
)
def test_long_values_of_unknown_length(calve, kind, size):
    lengths = [1, 1023, 1024, 1025, 2048, 2049, 50000, 2]
    values = [("abcdefg" * length)[:length] for length in lengths]
    rows = exported(calve, query(kind, size, [*values, "null"]))
    assert rows["v"].to_pylist() == [*values, None]


def test_a_part_that_ends_before_a_surrogate_pair(calve):
    values = ["a" * length + "<>" * 3000 for length in (0, 1, 1023, 1024)]
    rows = exported(calve, query(LONG_VARCHAR, 0, values))
    assert rows["v"].to_pylist() == [value.replace("<>", "\N{ICE CUBE}") for value in values]


def test_a_value_longer_than_announced_is_not_cut(calve):
    refuses_export(calve, query(VARCHAR, 2, ["a", "b" * 100]), saying=["'v'", "longer type"])


def test_a_failed_row_in_a_block_that_succeeds(calve):
    refuses_export(calve, query(VARCHAR, 10, ["a", "b", "fail", "c"]), saying=["by zero"])


@pytest.mark.parametrize(
    ("kind", "size", "scale", "text", "expected"),
    [
        (DECIMAL, 38, 38, "-." + "9" * 38, Decimal("-0." + "9" * 38)),
        (DECIMAL, 5, -2, "1234500", 1234500),
        (DECIMAL, 0, 0, "1.5E-3", Decimal("0.0015")),
        (BIGINT, 20, 0, str(2**64 - 1), 2**64 - 1),
        (GUID, 36, 0, str(UUID(int=0xABCDEF)).upper(), UUID(int=0xABCDEF)),
        (TIMESTAMP, 16, 0, "2026-01-02 03:04", datetime(2026, 1, 2, 3, 4)),
        (SQL_SERVER_TIME, 16, 7, "01:02:03.4567890", time(1, 2, 3, 456789)),
        (
            SQL_SERVER_OFFSET,
            34,
            7,
            "2026-01-02 03:04:05.0000000 +01:00",
            datetime(2026, 1, 2, 2, 4, 5, tzinfo=timezone.utc),
        ),
    ],
)
def test_values_that_come_as_text(calve, kind, size, scale, text, expected):
    assert exported(calve, query(kind, size, [text], scale))["v"].to_pylist() == [expected]


def test_a_scale_that_the_driver_does_not_know_rounds_nothing(calve):
    refuses_export(calve, query(DECIMAL, 10, ["1.5"]), saying=["'v'", "1.5"])


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        (SMALLINT, "1700000000000", 1700000000000),
        (DOUBLE, "-1.5e+300", -1.5e300),
        (BIT, "1", True),
        (VARCHAR, "b" * 100, "b" * 100),
    ],
)
def test_sqlite_is_not_held_to_a_declared_size(calve, kind, text, expected):
    calve.environment["DBMS"] = "SQLite"
    assert exported(calve, query(kind, 2, [text, "null"]))["v"].to_pylist() == [expected, None]


@pytest.mark.parametrize(("kind", "text"), [(SMALLINT, "1.5"), (DOUBLE, "n/a"), (BIT, "7")])
def test_sqlites_value_of_another_kind_is_refused(calve, kind, text):
    calve.environment["DBMS"] = "SQLite"
    refuses_export(calve, query(kind, 2, [text]), saying=["'v'", text])


def test_a_name_is_not_cut(calve):
    assert exported(calve, query(VARCHAR, 1, ["a"], name="n" * 1023)).column_names == ["n" * 1023]
    statement = export_statement(query(VARCHAR, 1, ["a"], name="n" * 1024), table="db.u")
    calve.refuses("sql", statement, saying=["column 1", "AS"])


def test_an_open_transaction_does_not_keep_the_connection(calve):
    for _ in range(10):  # No thread may outlive the command with the connection in hand.
        calve.run("sql", "BEGIN")
        (calve.directory / "disconnected").unlink()
