"""What a program gives to calve.sql, and how it takes the result."""

from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import uuid4

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from calve import sql
from calve.exceptions import CalveError, InvalidError, QueryError


@pytest.mark.parametrize(
    "value",
    [
        *(None, True, 2**63 - 1, 2**70, 0.1, float("inf"), Decimal("1.50"), uuid4()),
        *("'; DROP TABLE db.t; --", "?", b"\0\xff", [1, None], {"a": "x"}),
        *(date(2026, 3, 1), datetime(2026, 3, 1, 1, 2, 3, 4), datetime(2026, 3, 1, tzinfo=UTC)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_parameter_keeps_its_value(value):
    assert sql("SELECT ? AS v", parameters=[value]).to_pylist() == [{"v": value}]
    assert sql("SELECT $v AS v", parameters={"v": value}).to_pylist() == [{"v": value}]


def test_parameters_count_through_a_script(catalog, tmp_path):
    (tmp_path / "rows.csv").write_text("id\n1\n2\n")
    script = f"""CREATE TABLE db.t AS SELECT id, ? AS s FROM '{tmp_path}/rows.csv' WHERE id < ?;
                 INSERT INTO db.t VALUES (?, '?'); UPDATE db.t SET id = id * ?;
                 FROM db.t ORDER BY id"""
    rows = sql(script, catalog=catalog, parameters=["x", 2, 7, 10])
    assert rows.to_pylist() == [{"id": 10, "s": "x"}, {"id": 70, "s": "?"}]


@pytest.mark.parametrize(
    ("statement", "parameters", "message"),
    [
        ("SELECT ?, ?", [1], r"\$2 has no value"),
        ("SELECT ?", [1, 2], r"\$2, but no statement"),
        ("SELECT $a", {"b": 1}, r"\$b, but no statement"),
        ("SELECT ?", [object()], r"\$1 cannot be used"),
    ],
)
def test_parameters_that_do_not_fit(statement, parameters, message):
    with pytest.raises(InvalidError, match=message):
        sql(statement, parameters=parameters)


@pytest.mark.parametrize("make", [pa.table, pd.DataFrame, pl.DataFrame, pl.LazyFrame])
def test_a_dataframe_goes_by_its_name(catalog, make):
    fresh = make({"id": [1, 2], "s": ["a", None]})
    sql("CREATE TABLE db.t AS FROM fresh", catalog=catalog)
    query = "SELECT count(*) AS n FROM db.t JOIN given USING (id) JOIN given again USING (id)"
    assert sql(query, catalog=catalog, tables={"given": fresh}).to_pylist() == [{"n": 2}]
    with pytest.raises(QueryError, match="fresh"):
        sql("FROM fresh", tables={})
    assert sql("WITH fresh AS (SELECT 1) FROM fresh").num_rows == 1


def test_a_failing_reader_raises_its_own_error_and_changes_nothing(catalog):
    def batches():
        yield pa.record_batch({"id": [1]})
        raise KeyError("midway")

    table = catalog.create_table("shop.t", pa.schema({"id": pa.int64()}))
    rows = pa.RecordBatchReader.from_batches(pa.schema({"id": pa.int64()}), batches())
    with pytest.raises(KeyError, match="midway"):
        sql("INSERT INTO shop.t FROM given", catalog=catalog, tables={"given": rows})
    assert table.refresh().current_snapshot() is None


def test_a_result_streams():
    with sql("FROM range(1000000000000)", stream=True) as endless:
        assert endless.read_next_batch()["range"][1].as_py() == 1
        assert sql("SELECT 1 AS beside").num_rows == 1
    failing = "SELECT if(range < 20000000, range, error('late')) FROM range(30000000)"
    reader = sql(failing, stream=True)
    with pytest.raises(CalveError, match="late"):
        reader.read_all()


@pytest.mark.parametrize(
    "script", ["FROM enable_logging()", "CREATE TABLE t (a INT)", "SET threads = 1", "USE shop"]
)
def test_a_call_leaves_nothing_to_the_next(catalog, script):
    state = """SELECT list(value), current_database() FROM duckdb_settings()
               WHERE name <> 'temp_directory'"""
    before = sql(state)
    sql(script, catalog=catalog)
    assert sql(state) == before
    assert sql("FROM duckdb_logs").num_rows == sql("FROM duckdb_tables()").num_rows == 0
