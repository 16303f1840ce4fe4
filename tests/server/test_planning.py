"""Scans that the server plans."""

import shutil
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from random import Random

import pyarrow as pa
import pytest
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record
from support.engines import SparkEngine
from support.equality_deletes import delete_keys
from support.served import set_properties

FILTERS = [
    "id >= 17 AND id < 30",
    "name = 'b' OR id = 3",
    "name != 'a'",
    "NOT (name IN ('a', 'b') AND id > 20)",
    "name IS NULL",
    "name LIKE 'c%'",
    "day >= '2026-01-03'",
    "at < '2026-01-02T05:00:00+00:00'",
    "price > 20.25",
    "ratio > 0.5",
    "ratio IS NAN",
]


@pytest.fixture
def api(calve, serve):
    api = serve("--warehouse", "lake", "--anonymous", "writer").in_new("db")
    calve.options = ["--catalog", api.server.uri]
    return api


def peer(api, mode="client"):
    return RestCatalog("c", uri=api.server.uri, **{"scan-planning-mode": mode})


def fill(api):
    random, start = Random(5), datetime(2026, 1, 1, tzinfo=UTC)
    rows = pa.Table.from_pylist(
        [
            {
                "id": id,
                "name": random.choice(["a", "b", "cc", None]),
                "day": date(2026, 1, 1 + id // 12),
                "at": start + timedelta(hours=id),
                "price": Decimal(id) + Decimal("0.25"),
                "ratio": random.choice([random.random(), float("nan"), None]),
            }
            for id in range(60)
        ]
    )
    table = peer(api).create_table("db.t", rows.schema)
    with table.update_spec() as spec:
        spec.add_identity("name").add_identity("day")
    for first in range(0, 60, 20):
        table.append(rows.slice(first, 20))
    return table


def plan(api, name="t", status=None, **request):
    request = {key.replace("_", "-"): value for key, value in request.items()}
    return api.call("POST", f"~/tables/{name}/plan", request, status)


def paths(page):
    return [task["data-file"]["file-path"] for task in page["file-scan-tasks"]]


def test_pyiceberg_reads_the_same_rows(calve, api):
    first = fill(api).snapshots()[0].snapshot_id
    calve.run("alter", "db.t", "--property", "write.delete.mode=merge-on-read")
    calve.run("sql", "DELETE FROM db.t WHERE id % 7 = 0")
    own, served = (peer(api, mode).load_table("db.t") for mode in ("client", "server"))
    assert any(task.delete_files for task in served.scan().plan_files())
    for text in FILTERS:
        for options in {}, {"snapshot_id": first}:
            ids = [t.scan(text, **options).to_arrow()["id"].to_pylist() for t in (own, served)]
            assert sorted(ids[0]) == sorted(ids[1]), text
    for text in "id = 3", "day = '2026-01-02'", "at < '2026-01-01T03:00:00+00:00'", "price < 2.00":
        assert len(served.scan(text).plan_files()) == len(own.scan(text).plan_files())
        assert len(own.scan(text).plan_files()) < len(own.scan().plan_files()) / 2
    assert "/plan" in api.server.log()


def test_a_filter_keeps_every_file_that_a_client_may_want(api):
    fill(api)
    everything = paths(plan(api))
    unequal = paths(
        plan(api, filter={"type": "not-in", "term": "name", "values": ["a", "b", "cc"]})
    )
    assert unequal == paths(plan(api, filter={"type": "is-null", "term": "name"})) != []
    bucket = {"type": "transform", "transform": "bucket[4]", "term": "id"}
    for term, value in (bucket, 1), ("id", 0.5):
        assert paths(plan(api, filter={"type": "lt", "term": term, "value": value})) == everything
    shouted = {"type": "eq", "term": "ID", "value": 3}
    assert len(paths(plan(api, filter=shouted, case_sensitive=False))) < len(everything)
    plan(api, filter=shouted, status=400)
    plan(api, filter={"type": "and"}, status=400)
    plan(api, snapshot_id=1, status=400)


def test_incremental_scans_and_statistics(api):
    ids = [snapshot.snapshot_id for snapshot in fill(api).snapshots()]
    page = plan(api, start_snapshot_id=ids[0], end_snapshot_id=ids[1], stats_fields=["id"])
    files = [task["data-file"] for task in page["file-scan-tasks"]]
    assert sum(file["value-counts"]["values"][0] for file in files) == 20
    lowest = min(bytes.fromhex(file["lower-bounds"]["values"][0]) for file in files)
    assert lowest == (20).to_bytes(8, "little")
    plan(api, start_snapshot_id=ids[1], end_snapshot_id=ids[0], status=400)


def test_pages_come_from_any_server_until_the_plan_is_cancelled(api, serve):
    table = peer(api).create_table("db.t", pa.schema([("id", pa.int64())]))
    assert paths(plan(api)) == []
    expected = [f"{table.location()}/data/{number}.parquet" for number in range(4500)]
    with table.transaction() as change, change.update_snapshot().fast_append() as append:
        for path in expected:
            file = {"file_path": path, "record_count": 1, "file_size_in_bytes": 9}
            kind = {"content": DataFileContent.DATA, "file_format": FileFormat.PARQUET}
            append.append_data_file(DataFile.from_args(partition=Record(), **file, **kind))
    assert len(peer(api, "server").load_table("db.t").scan().plan_files()) == 4500

    def fetch(caller, page, name="t", status=None):
        body = {"plan-task": page["plan-tasks"][0]}
        return caller.call("POST", f"~/tables/{name}/tasks", body, status)

    first = plan(api)
    table.delete()
    other = serve("--warehouse", "lake", "--anonymous", "reader", directory=api.server.directory)
    second = fetch(api, first)
    third = fetch(other, second)
    assert paths(first) + paths(second) + paths(third) == expected
    assert (fetch(api, first), "plan-tasks" in third) == (second, False)
    address = f"~/tables/t/plan/{first['plan-id']}"
    assert paths(api.call("GET", address)) == paths(first)
    api.create("u")
    fetch(api, first, "u", 404)
    other.call("DELETE", address)
    assert fetch(api, first, status=404)["type"] == "NoSuchPlanTaskException"
    assert api.call("GET", address, status=404)["type"] == "NoSuchPlanIdException"


def test_the_server_reads_no_other_tables_files_for_a_limited_principal(calve, api):
    calve.export("SELECT 1 AS id", table="secret.t")
    calve.export("SELECT 2 AS id")
    [foreign] = api.within("secret").metadata()["snapshots"]
    [own] = api.metadata()["snapshots"]
    shutil.copy(*(each["manifest-list"].removeprefix("file://") for each in (foreign, own)))
    limited = api.as_new("writer", "db")
    limited.commit(set_properties(a="b"))
    plan(limited, status=403)
    limited.call("GET", "/ui/api/~/tables/t/rows", status=403)
    limited.call("POST", "/ui/api/~/tables/t/maintain", {"preview": False}, status=403)


@pytest.mark.jvm
@pytest.mark.parametrize("version", [2, 3])
def test_spark_reads_the_same_rows(calve, api, spark, version):
    fill(api)
    keyed = peer(api).create_table("db.keyed", pa.schema([("id", pa.int64())]))
    keyed.append(pa.table({"id": [1, 2, 3]}))
    delete_keys(keyed, pa.table({"id": [2]}))
    calve.run("alter", "db.t", "--format-version", version)
    calve.run("alter", "db.t", "--property", "write.delete.mode=merge-on-read")
    calve.run("sql", "DELETE FROM db.t WHERE id % 7 = 0")
    own, served = (
        SparkEngine(spark, {"type": "rest", "uri": api.server.uri, "scan-planning-mode": mode})
        for mode in ("client", "server")
    )
    assert served.ids() == calve.ids() == [id for id in range(60) if id % 7]
    for text in [*FILTERS[:-1], "isnan(ratio)", "NOT name <=> 'a'"]:
        condition = "WHERE " + text.replace("at <", "`at` <")
        assert served.ids(condition) == own.ids(condition), text
    assert served.ids(table="keyed") == [1, 3]
    assert "/plan" in api.server.log()
