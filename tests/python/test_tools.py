"""dlt, pandas, Polars and Daft run unchanged on calve, and the real PyIceberg checks the result."""

from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import partial

import pyarrow as pa
import pytest
from calve import install_as_pyiceberg
from calve.exceptions import InvalidError
from calve.transforms import BucketTransform, MonthTransform
from pyiceberg.table import StaticTable
from support.aliased import run_aliased
from support.changes import COLUMNS, STYLES, frame, tuples, usual
from support.equality_deletes import delete_keys
from support.served import client_properties, fresh_name

SALES = pa.table(
    {
        "id": [1, 2, 3, 4],
        "city": ["Oslo", "a/b c", None, "Oslo"],
        "at": [datetime(2025, month, 1, tzinfo=UTC) for month in (1, 1, 2, 3)],
        "day": [date(2025, 1, 1), None, date(1969, 12, 31), date(2025, 1, 2)],
        "price": pa.array([Decimal("1.10"), Decimal("-2.25"), None, 0], pa.decimal128(9, 2)),
        "share": [0.5, None, 2.0, -1.0],
        # Daft would write nulls to a column that calve had renamed.
        "file_path": ["a", "b", "c", "d"],
    }
)


@pytest.fixture
def aliased(tmp_path):
    return partial(run_aliased, tmp_path)


def test_the_alias_gives_calves_own_classes(aliased):
    def look():
        import calve.schema
        import pyiceberg.catalog.sql
        from pyiceberg.schema import Schema

        calve.install_as_pyiceberg()
        try:
            import pyiceberg.avro  # noqa: F401
        except ModuleNotFoundError as missing:
            return Schema is calve.schema.Schema, str(missing)

    assert aliased(look) == (True, "calve does not offer pyiceberg.avro")


def test_the_alias_comes_too_late_once_pyiceberg_is_imported():
    with pytest.raises(InvalidError, match="imported already"):
        install_as_pyiceberg()


def test_dlt_appends_replaces_merges_and_partitions(aliased, tmp_path):
    def load():
        import os

        os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"
        import dlt
        from dlt.common.libs.pyiceberg import get_iceberg_tables

        lake = dlt.destinations.filesystem(os.path.abspath("lake"))
        pipeline = dlt.pipeline("shop", "state", destination=lake, dataset_name="shop")
        merge = {"disposition": "merge", "strategy": "upsert"}
        hints = {
            "appended": {"write_disposition": "append"},
            "replaced": {"write_disposition": "replace"},
            "merged": {"write_disposition": merge, "primary_key": "id"},
            "parted": {"columns": {"city": {"partition": True}}},
        }
        first = [{"id": 1, "city": "Oslo"}, {"id": 2, "city": "Rome"}]
        second = [{"id": 2, "city": "Bern", "new": 5}, {"id": 3, "city": "Oslo", "new": 6}]
        for rows in first, second:
            pipeline.run(
                [dlt.resource(rows, name=n, table_format="iceberg", **h) for n, h in hints.items()]
            )
        return {n: t.metadata_location for n, t in get_iceberg_tables(pipeline).items()}

    tables = {name: StaticTable.from_metadata(file) for name, file in aliased(load).items()}
    rows = {
        name: tuples(table.scan().to_arrow().select(["id", "city", "new"]))
        for name, table in tables.items()
    }
    first, second = [(1, "Oslo", None), (2, "Rome", None)], [(2, "Bern", 5), (3, "Oslo", 6)]
    assert rows == {
        "appended": Counter(first + second),
        "replaced": Counter(second),
        "merged": Counter(first[:1] + second),
        "parted": Counter(first + second),
    }
    partitions = [task.file.partition[0] for task in tables["parted"].scan().plan_files()]
    assert sorted(partitions) == ["Bern", "Oslo", "Oslo", "Rome"]


def test_pandas_writes_and_reads(aliased, settings, their_catalog):
    def work(settings):
        import pandas as pd

        where = {"catalog_name": "lake", "catalog_properties": settings}
        rows = pd.DataFrame({"id": [1, 2], "city": ["Oslo", None]})
        rows.assign(id=[8, 9]).to_iceberg("shop.t", **where)
        rows.to_iceberg("shop.t", **where)
        rows.assign(id=[3, 4]).to_iceberg("shop.t", append=True, **where)
        return pd.read_iceberg("shop.t", row_filter="id > 2", columns=["id"], **where)

    assert sorted(aliased(work, settings)["id"]) == [3, 4]
    written = their_catalog.load_table("shop.t").scan().to_arrow()
    assert tuples(written) == Counter([(1, "Oslo"), (2, None), (3, "Oslo"), (4, None)])


def write_with_polars(settings, name, rows):
    import polars as pl
    from pyiceberg.catalog import load_catalog

    table = load_catalog("lake", **settings).load_table(name)
    # Polars does not look at the table's credentials. Without these it would ask EC2's metadata.
    keys = {name: value for name, value in table.io.properties.items() if name.startswith("s3.")}
    needed = {"s3.access-key-id", "s3.secret-access-key", "s3.region", "s3.endpoint"}
    assert table.location().startswith("file:") or needed <= set(keys)
    pl.DataFrame(rows).write_iceberg(table, mode="append")
    pl.LazyFrame(rows[:2]).sink_iceberg(table, mode="overwrite", storage_options=keys)
    pl.LazyFrame(rows[2:]).sink_iceberg(table, mode="append", storage_options=keys)
    read = pl.scan_iceberg(table.refresh(), storage_options=keys)
    return read.collect().to_arrow(), read.filter(pl.col("city") == "Oslo").collect().to_arrow()


def write_with_daft(settings, name, rows):
    import daft
    from pyiceberg.catalog import load_catalog

    table = load_catalog("lake", **settings).load_table(name)
    daft.from_arrow(rows).write_iceberg(table)
    daft.from_arrow(rows[:2]).write_iceberg(table, mode="overwrite")
    daft.from_arrow(rows[2:]).write_iceberg(table)
    read = daft.read_iceberg(table.refresh())
    return read.to_arrow(), read.where(daft.col("city") == "Oslo").to_arrow()


@pytest.mark.parametrize("is_partitioned", [False, True])
@pytest.mark.parametrize("write", [write_with_polars, write_with_daft])
def test_a_frame_library_writes_and_reads(
    aliased, settings, catalog, their_catalog, write, is_partitioned
):
    table = catalog.create_table("shop.t", SALES.schema)
    if is_partitioned:
        spec = table.update_spec().add_identity("city").add_field("at", MonthTransform())
        spec.add_field("id", BucketTransform(4)).commit()
    everything, in_oslo = aliased(write, settings, "shop.t", SALES)
    assert tuples(everything) == tuples(SALES)
    assert sorted(in_oslo["id"].to_pylist()) == [1, 4]
    for reader in table.refresh(), their_catalog.load_table("shop.t"):
        assert tuples(reader.scan().to_arrow()) == tuples(SALES)
        for test in "id = 2", "city = 'a/b c'", "price < 0", "day IS NULL":
            assert reader.scan(test).to_arrow()["id"].to_pylist() == [2]


def test_polars_changes_some_rows(aliased, settings, catalog, their_catalog):
    def work(settings):
        import polars as pl
        from pyiceberg.catalog import load_catalog

        lake = load_catalog("lake", **settings)
        table = lake.load_table("shop.t")
        new = pl.LazyFrame({"id": [10], "city": ["Oslo"]})
        new.sink_iceberg(table, mode="overwrite", overwrite_filter=pl.col("id") == 1)
        pl.delete_iceberg(table, pl.col("id") == 3)
        new = pl.LazyFrame({"id": [11], "city": ["Bern"]})
        new.sink_iceberg(table, mode="overwrite", partition_overwrite="dynamic")
        sql = pl.SQLContext()
        sql.register_catalog("lake", lake)
        sql.execute("UPDATE lake.shop.t SET id = id + 100 WHERE id > 3 AND id < 5")
        sql.execute("CREATE TABLE lake.shop.u AS SELECT * FROM lake.shop.t WHERE id = 11")

    rows = pa.table({"id": range(1, 8), "city": [*["Oslo"] * 4, "Bern", "Bern", "Rome"]})
    table = catalog.create_table("shop.t", rows.schema)
    table.update_spec().add_identity("city").commit()
    table.append(rows)
    aliased(work, settings)
    expected = [(2, "Oslo"), (104, "Oslo"), (10, "Oslo"), (11, "Bern"), (7, "Rome")]
    assert tuples(their_catalog.load_table("shop.t").scan().to_arrow()) == Counter(expected)
    assert tuples(their_catalog.load_table("shop.u").scan().to_arrow()) == Counter([(11, "Bern")])


def test_polars_loses_a_race_to_create_a_table(aliased, settings, catalog, their_catalog):
    def work(settings):
        import polars as pl
        from pyiceberg.catalog import load_catalog

        lake = load_catalog("lake", **settings)

        def create_first(frame):
            lake.create_table("shop.u", frame.to_arrow().schema).append(frame.head(1).to_arrow())
            return frame

        sql = pl.SQLContext(t=pl.LazyFrame({"id": [1, 2]}).map_batches(create_first))
        sql.register_catalog("lake", lake)
        try:
            sql.execute("CREATE TABLE lake.shop.u AS SELECT * FROM t")
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        return "created"

    catalog.create_namespace_if_not_exists("shop")
    assert "already exists" in aliased(work, settings)
    assert tuples(their_catalog.load_table("shop.u").scan().to_arrow()) == Counter([(1,)])


def test_polars_adds_a_column_in_an_overwrite(aliased, settings, catalog, their_catalog):
    def work(settings):
        import polars as pl
        from pyiceberg.catalog import load_catalog

        table = load_catalog("lake", **settings).load_table("shop.t")
        pl.LazyFrame({"id": [10], "city": ["Oslo"]}).sink_iceberg(
            table, mode="overwrite", overwrite_filter=pl.col("id") == 1, schema_mode="merge"
        )

    rows = pa.table({"id": [1, 2]})
    catalog.create_table("shop.t", rows.schema).append(rows)
    aliased(work, settings)
    found = tuples(their_catalog.load_table("shop.t").scan().to_arrow())
    assert found == Counter([(2, None), (10, "Oslo")])


@pytest.mark.parametrize("write", [write_with_polars, write_with_daft])
def test_a_frame_library_uses_vended_credentials(aliased, s3_api, write):
    from calve.catalog import load_catalog

    settings = client_properties(s3_api.server.uri, s3_api.server.add(fresh_name(), "writer"))
    name = f"{s3_api.namespace}.t"
    load_catalog("lake", **settings).create_table(name, SALES.schema)
    assert tuples(aliased(write, settings, name, SALES)[0]) == tuples(SALES)


def test_no_reader_shows_a_deleted_row(aliased, settings, catalog, their_catalog):
    def read(settings, names):
        import daft
        import polars as pl
        from pyiceberg.catalog import load_catalog

        catalog, results = load_catalog("lake", **settings), {}
        for name in names:
            table = catalog.load_table(name)
            results["polars", name] = pl.scan_iceberg(table).collect()["id"].to_list()
            try:
                results["daft", name] = daft.read_iceberg(table).to_pydict()["id"]
            except Exception as error:
                results["daft", name] = str(error)
        return results

    names = []
    for style in "position-deletes", "deletion-vectors", "equality-deletes":
        names.append(f"shop.{style}")
        table = catalog.create_table(names[-1], COLUMNS, properties=STYLES.get(style, {}))
        table.append(frame(usual(range(4))))
        if style in STYLES:
            table.delete("id = 2")
        else:
            delete_keys(their_catalog.load_table(names[-1]), pa.table({"id": [2]}))
    results = aliased(read, settings, names)

    # Daft takes every delete file for a Parquet file of positions, and fails on the others.
    assert all(isinstance(results.pop(("daft", name)), str) for name in names[1:])
    assert list(map(sorted, results.values())) == [[0, 1, 3]] * 4
