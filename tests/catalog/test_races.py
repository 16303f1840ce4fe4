"""Writers that race lose and double nothing."""

import json
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
from services.http_proxy import Reply, answer
from support.appends import append, attempt
from support.command import export_statement

WRITERS = range(4)


def at_once(work):
    with ThreadPoolExecutor(len(WRITERS)) as pool:
        return list(pool.map(work, WRITERS))


def test_racing_processes_create_one_table_and_all_land(calve, lake):
    def work(writer):
        # Whoever creates the table decides the field ids, which the others must take up.
        rows = [{"id": n, "twice": 2 * n} for n in (writer, writer + 10)]
        rows = [dict(sorted(row.items(), reverse=writer % 2)) for row in rows]
        return [append(calve, [row], table=lake.table) for row in rows]

    results = [result for some in at_once(work) for result in some]
    assert sum(result["created"] for result in results) == 1
    assert sorted(result["sequenceNumber"] for result in results) == list(range(1, 9))
    rows = lake.peer_table().scan().to_arrow().sort_by("id").to_pylist()
    assert rows == [{"id": n, "twice": 2 * n} for n in (0, 1, 2, 3, 10, 11, 12, 13)]


def test_a_namespace_that_a_rival_made_may_be_reported_as_a_failure(calve, served_on_s3):
    lake = served_on_s3.use(calve)

    def is_create(request):
        return request.method == "POST" and request.path.endswith("/namespaces")

    def lose_the_race(request, forward):
        assert forward(request).status == 200
        return Reply(500)

    lake.proxy.on(is_create, answer(500))
    done, _ = attempt(calve, [{"id": 1}], "--set", "max-retries=0", table=lake.table)
    assert done.returncode == 75
    lake.proxy.heal()
    lake.proxy.on(is_create, lose_the_race, times=1)
    lake.proxy.requests.clear()
    append(calve, [{"id": 1}], "--set", "max-retries=0", table=lake.table)
    assert len(lake.proxy.seen(is_create)) == 1
    assert lake.peer_ids() == [1]


def test_of_racing_exports_that_must_create_one_wins(calve, lake):
    def work(writer):
        return calve.attempt("sql", export_statement(f"SELECT {writer} AS id", table=lake.table))

    results = at_once(work)
    assert sorted(result.returncode for result in results) == [0, 1, 1, 1], results
    errors = [result.stderr for result in results if result.returncode]
    assert [error for error in errors if "exists" not in error] == []
    assert lake.peer_ids() == [writer for writer in WRITERS if results[writer].returncode == 0]


def test_racers_with_one_write_key_land_once(calve, lake):
    # The first race creates the table, the second commits to it.
    for key in (1, 2):
        batch = json.dumps({"id": key})
        results = at_once(
            lambda _, batch=batch: append(calve, batch, "--write-key", batch, table=lake.table)
        )
        assert len({result["snapshotId"] for result in results}) == 1
        assert sorted(result["rowsWritten"] for result in results) == [0, 0, 0, 1]
    assert lake.peer_ids() == [1, 2]


def test_a_rival_may_make_the_first_snapshot(calve, lake):
    lake.catalog.create_namespace(lake.namespace)
    table = lake.catalog.create_table(lake.table, pa.schema({"id": pa.int64()}))
    with table.transaction() as transaction:
        transaction.append(pa.table({"id": [1]}))
        append(calve, [{"id": 2}], table=lake.table)
    assert lake.peer_ids() == [1, 2]


def test_a_stale_handle_commits_on_top_of_what_it_missed(calve, lake):
    append(calve, [{"id": 1}], table=lake.table)
    stale = lake.catalog.load_table(lake.table)
    append(calve, [{"id": 2}], table=lake.table)
    stale.append(pa.table({"id": [3]}))
    assert lake.peer_ids() == [1, 2, 3]
