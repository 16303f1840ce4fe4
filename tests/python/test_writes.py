"""Creating tables, appending to them, and SQL."""

import io
import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, time
from uuid import UUID

import calve
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from calve.catalog import load_catalog
from calve.exceptions import CalveError, QueryError
from calve.expressions import GreaterThan, LessThan
from calve.schema import Schema
from calve.types import LongType, NestedField, UUIDType

NEW = {"city": ["Oslo", None], "id": [300, 301]}

SOURCES = {
    "table": lambda: pa.table(NEW),
    "batch": lambda: pa.record_batch(NEW),
    "generator": lambda: pa.RecordBatchReader.from_batches(
        pa.table(NEW).schema, (batch for batch in pa.table(NEW).to_batches(1))
    ),
    "pandas": lambda: pd.DataFrame(NEW, index=[7, 3]),
    "pandas with a named index": lambda: pd.DataFrame(NEW).set_index("id"),
    "polars": lambda: pl.DataFrame(NEW),
    "duckdb": lambda: duckdb.connect().from_arrow(pa.table(NEW)),
}


@pytest.mark.parametrize("source", SOURCES)
def test_append_takes_any_stream(source, orders, their_catalog):
    orders.append(SOURCES[source](), snapshot_properties={"from": source})
    for table in (orders, their_catalog.load_table("shop.orders")):
        assert table.scan("id >= 300").to_arrow().to_pydict() == NEW
        assert table.current_snapshot().summary["from"] == source


@pytest.mark.parametrize("is_partitioned", [False, True])
def test_a_slice_of_structs_leaves_out_the_rest(orders, their_catalog, is_partitioned):
    if is_partitioned:
        orders.update_spec().add_identity("city").commit()
    longer = pa.table({"city": [*NEW["city"], *"abc"], "id": range(300, 305)})
    orders.append(longer.to_struct_array().slice(0, 2))
    written = their_catalog.load_table("shop.orders").scan("id >= 300").to_arrow()
    assert written.sort_by("id").to_pydict() == NEW


def test_what_lies_under_a_null_struct_is_neither_judged_nor_shown(catalog, their_catalog):
    def kind(key, code):
        inner = pa.struct([pa.field("key", key, False), pa.field("code", code, False)])
        return pa.struct([pa.field("inner", inner, False), pa.field("n", pa.int64(), False)])

    table = catalog.create_table("shop.t", pa.schema({"s": kind(pa.uuid(), pa.binary(2))}))
    given = {"inner": {"key": str(UUID(int=7)), "code": b"ab"}, "n": 5}
    structs = pa.array([given, None, given], kind(pa.string(), pa.binary()))
    table.append(pa.table({"s": structs.slice(1)}))
    expected = [None, {"inner": {"key": UUID(int=7), "code": b"ab"}, "n": 5}]
    assert their_catalog.load_table("shop.t").scan().to_arrow()["s"].to_pylist() == expected

    file = io.BytesIO()
    pq.write_table(table.scan().to_arrow(), file)
    assert pq.read_table(file)["s"].to_pylist() == expected
    assert table.scan("s.n < 5").to_arrow().num_rows == 0
    assert calve.sql("SELECT s.n FROM shop.t", catalog=catalog)["n"].to_pylist() == [None, 5]
    assert table.scan().to_duckdb("t").sql("SELECT s.n FROM t").fetchall() == [(None,), (5,)]


def test_a_table_takes_its_own_scan(orders):
    orders.append(orders.scan())
    orders.append(orders.scan().to_arrow_batch_reader())
    assert orders.scan().count() == 1200


def test_a_failing_source_raises_its_own_error_and_adds_nothing(orders):
    def batches():
        yield pa.record_batch(NEW)
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        orders.append(pa.RecordBatchReader.from_batches(pa.table(NEW).schema, batches()))
    assert orders.refresh().scan().count() == 300


def test_threads_append_at_once(catalog, orders):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: catalog.load_table("shop.orders").append(pa.table(NEW)), range(8)))
    assert orders.refresh().scan().count() == 316


def test_a_handle_does_not_reach_a_later_table_of_its_name(catalog, orders):
    catalog.drop_table("shop.orders")
    later = catalog.create_table("shop.orders", orders.schema())
    with pytest.raises(CalveError, match=r"shop\.orders"):
        orders.append(pa.table(NEW))
    with pytest.raises(ValueError, match="another table"):
        orders.refresh()
    assert later.refresh().snapshots() == []


def test_create_if_not_exists_keeps_what_is_there(catalog, orders):
    catalog.create_namespace_if_not_exists("shop")
    assert catalog.create_table_if_not_exists("shop.orders", pa.schema({"a": pa.int8()})) == orders


def test_a_reserved_name_stays_as_it_is(tmp_path):
    catalog = load_catalog("files", type="filesystem", warehouse=tmp_path)
    schema = Schema(NestedField(1, "pos", LongType(), required=True), identifier_field_ids=[1])
    catalog.create_table("a.b", schema).append(pa.table({"pos": [1]}))
    table = calve.open_table(tmp_path / "a" / "b")
    assert table.scan().to_arrow().to_pylist() == [{"pos": 1}]
    assert table.schema().identifier_field_names() == {"pos"}
    with pytest.raises(NotImplementedError, match="read-only"):
        table.append(pa.table({"pos": [2]}))


def test_sql_gives_the_rows_of_the_last_statement(catalog, orders):
    script = """
        EXPORT TO PARQUET (table = 'shop.few') AS SELECT * FROM shop.orders WHERE id < 5;
        SELECT max(id) AS last FROM shop.few JOIN shop.orders USING (id)"""
    assert calve.sql(script, catalog=catalog).to_pylist() == [{"last": 4}]
    with pytest.raises(QueryError, match="nome"):
        calve.sql("SELECT nome FROM shop.few", catalog=catalog)


def test_a_value_of_another_kind_deletes_nothing(catalog):
    rows = pa.table({"id": [1], "at": [datetime(2026, 3, 1, 8)], "clock": [time(8)]})
    table = catalog.create_table("shop.t", rows.schema)
    table.append(rows)
    for column, value in [("id", float("nan")), ("at", time(7)), ("clock", datetime(2026, 1, 1))]:
        for comparison in (LessThan, GreaterThan):
            with pytest.raises(ValueError, match="cannot compare"):
                table.delete(comparison(column, value))
    assert table.scan(GreaterThan("clock", time(7, 59, 59, 999999))).count() == 1


def test_an_empty_source_is_not_taken_for_none():
    with pytest.raises(ValueError, match="empty"):
        calve.sql("SELECT 1", source="")


def test_sql_takes_a_source_and_a_directory(tmp_path):
    with duckdb.connect(tmp_path / "in.duckdb") as source:
        source.sql("CREATE TABLE t AS FROM range(3)")
    export = "EXPORT TO PARQUET (table = 'a.b') AS SELECT * FROM t"
    answer = calve.sql(export, tmp_path / "in.duckdb", str(tmp_path / "lake"))
    assert answer.to_pylist() == [{"Rows Exported": 3}]
    assert calve.open_table(tmp_path / "lake/a/b").scan().count() == 3


def test_warnings_are_logged(tmp_path, caplog):
    catalog = load_catalog("files", type="filesystem", warehouse=tmp_path)
    table = catalog.create_table("a.b", pa.table(NEW).schema)
    hint = tmp_path / "a/b/metadata/version-hint.text"
    hint.unlink()
    hint.mkdir()
    table.append(pa.table(NEW))
    assert [(record.name, record.levelno) for record in caplog.records] == [
        ("calve", logging.WARNING)
    ]
    assert "version-hint" in caplog.text


def test_a_duckdb_relation_arrives_unchanged_or_not_at_all(catalog):
    table = catalog.create_table("shop.t", Schema(NestedField(1, "v", UUIDType())))
    given = "f79c3e09-677c-4bbd-a479-3f349cb785e7"
    table.append(duckdb.sql(f"SELECT unnest(['{given}', NULL])::UUID AS v"))
    for value in ["1::UHUGEINT", "[TIMETZ '10:00:00+05']", "'no uuid'"]:
        with pytest.raises(ValueError, match="'v'"):
            table.append(duckdb.sql(f"SELECT {value} AS v"))
    assert [str(v) for v in table.scan().to_arrow()["v"].to_pylist()] == [given, "None"]
