"""Every way to write and read works in every catalog, and PyIceberg agrees."""

from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
from calve import sql
from support.appends import append
from support.command import export_statement
from support.lakes import ids_of

ROWS = """SELECT range AS id, 'k' || range % 2 AS kind, (range / 4)::DECIMAL(9, 2) AS price,
                 to_timestamp(range) AS ts FROM range({}, {})"""


def row(n):
    at = datetime.fromtimestamp(n, UTC)
    return {"id": n, "kind": f"k{n % 2}", "price": Decimal(n) / 4, "ts": at}


def test_export_append_scan_and_query(calve, lake):
    table = lake.table
    assert calve.export(ROWS.format(0, 6), "PARTITION BY kind", table=table) == 6
    calve.refuses("sql", export_statement(ROWS.format(0, 1), table=table), saying=["exists"])
    assert calve.export(ROWS.format(6, 8), table=table, ifDirExists="append") == 2
    last = [{"id": 8, "kind": "k0", "price": 2, "ts": "1970-01-01T00:00:08Z"}]
    assert append(calve, last, "--write-key", "a", table=table)["snapshots"] == 3
    assert append(calve, last, "--write-key", "a", table=table)["alreadyCommitted"]

    for rows in (calve.scan(table=table), lake.peer_table().scan().to_arrow()):
        assert rows.sort_by("id").to_pylist() == [row(n) for n in range(9)]
    assert calve.ids("--filter", "kind = 'k1' AND id > 2", table=table) == [3, 5, 7]
    query = f"SELECT kind, count(*) AS n FROM {table} GROUP BY kind ORDER BY kind"
    assert calve.rows("sql", query) == [{"kind": "k0", "n": 5}, {"kind": "k1", "n": 4}]


def test_overwrite_changes_everything_in_one_commit_and_keeps_history(calve, lake):
    calve.export(ROWS.format(0, 3), table=lake.table, ifDirExists="overwrite")
    before = lake.peer_table()
    query = "SELECT range AS id, 'new' AS note FROM range(10, 12)"
    calve.export(query, "PARTITION BY bucket(2, id)", table=lake.table, ifDirExists="overwrite")
    after = lake.peer_table()
    assert after.metadata.table_uuid == before.metadata.table_uuid
    assert after.metadata.metadata_log[-1].metadata_file == before.metadata_location
    assert [str(field.transform) for field in after.spec().fields] == ["bucket[2]"]
    for rows in (calve.scan(table=lake.table), after.scan().to_arrow()):
        assert rows.sort_by("id").to_pydict() == {"id": [10, 11], "note": ["new", "new"]}
    first = before.current_snapshot().snapshot_id
    assert calve.ids("--snapshot", first, table=lake.table) == [0, 1, 2]


def test_python(lake):
    catalog = lake.catalog
    sql(export_statement(ROWS.format(0, 3), table=lake.table), catalog=catalog)
    table = catalog.load_table(lake.table)
    table.append(pa.table({"id": [3]}))
    assert catalog.append_rows(lake.table, {"id": 4})["rowsWritten"] == 1
    assert ids_of(table.refresh()) == lake.peer_ids() == [0, 1, 2, 3, 4]
    assert table.scan("kind = 'k1'").to_arrow().to_pylist() == [row(1)]
    assert sql(f"SELECT max(id) AS m FROM {lake.table}", catalog=catalog)["m"].to_pylist() == [4]
    sql(
        export_statement("SELECT 9 AS id", table=lake.table, ifDirExists="overwrite"),
        catalog=catalog,
    )
    assert lake.peer_ids() == [9]


def test_turns_with_pyiceberg(calve, shared_lake):
    lake = shared_lake
    lake.peer.create_namespace(lake.namespace)
    theirs = lake.peer.create_table(lake.table, pa.schema({"id": pa.int64()}))
    theirs.append(pa.table({"id": [0, 1]}))
    assert calve.ids(table=lake.table) == [0, 1]
    append(calve, [{"id": 2}, {"id": 3}], table=lake.table)
    theirs.refresh().delete("id = 2")
    assert calve.ids(table=lake.table) == lake.peer_ids() == [0, 1, 3]
