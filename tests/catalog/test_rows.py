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
    shown = 1 if "history" in lake.lacks else 3
    assert append(calve, last, "--write-key", "a", table=table)["snapshots"] == shown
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
    assert [str(field.transform) for field in after.spec().fields] == ["bucket[2]"]
    for rows in (calve.scan(table=lake.table), after.scan().to_arrow()):
        assert rows.sort_by("id").to_pydict() == {"id": [10, 11], "note": ["new", "new"]}
    first = before.current_snapshot().snapshot_id
    if "history" in lake.lacks:
        calve.refuses("scan", lake.table, "--snapshot", first, saying=["only the newest"])
        return
    assert after.metadata.metadata_log[-1].metadata_file == before.metadata_location
    assert calve.ids("--snapshot", first, table=lake.table) == [0, 1, 2]


def test_nested_columns_have_the_ids_that_the_catalog_gave(calve, lake):
    query = "SELECT {'a': {'b': 10}, 'c': 20} AS s, [30] AS l, MAP {40: 50} AS m, 1 AS id, 60 AS z"
    row = {"s": {"a": {"b": 10}, "c": 20}, "l": [30], "m": [(40, 50)], "id": 1, "z": 60}
    calve.export(query, "PARTITION BY z ORDER BY id", table=lake.table)
    assert lake.peer_table().scan("z = 60").to_arrow().to_pylist() == [row]
    assert calve.scan("--filter", "s.c = 20", table=lake.table).to_pylist() == [row]


def test_a_write_key_is_known_after_other_commits(calve, lake):
    first = append(calve, [{"id": 1}], "--write-key", "k", table=lake.table)
    append(calve, [{"id": 2}], table=lake.table)
    calve.run("delete", lake.table, "--filter", "id = 2")
    again = append(calve, [{"id": 1}], "--write-key", "k", table=lake.table)
    assert (again["alreadyCommitted"], again["snapshotId"]) == (True, first["snapshotId"])
    assert lake.peer_ids() == [1]


def test_a_failed_first_write_leaves_no_rows_and_its_retry_lands_once(calve, lake):
    failing = "SELECT if(range < 300000, range, error('broken')) AS id, 1 AS v FROM range(400000)"
    calve.refuses("sql", export_statement(failing, table=lake.table), saying=["broken"])
    if "staging" in lake.lacks and lake.catalog.table_exists(lake.table):
        assert lake.peer_ids() == []
    else:
        assert not lake.catalog.table_exists(lake.table)
    retry = ("SELECT 1 AS id, 'x' AS v", "PARTITION BY v")
    assert calve.export(*retry, table=lake.table) == 1
    calve.refuses("sql", export_statement(*retry, table=lake.table), saying=["exists"])
    assert lake.peer_table().scan("v = 'x'").to_arrow().to_pylist() == [{"id": 1, "v": "x"}]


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
    theirs = lake.peer.create_table(
        lake.table, pa.schema({"id": pa.int64()}), lake.root and f"{lake.root}/t"
    )
    theirs.append(pa.table({"id": [0, 1]}))
    assert calve.ids(table=lake.table) == [0, 1]
    append(calve, [{"id": 2}, {"id": 3}], table=lake.table)
    theirs.refresh().delete("id = 2")
    assert calve.ids(table=lake.table) == lake.peer_ids() == [0, 1, 3]
