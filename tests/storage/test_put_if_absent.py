"""The filesystem catalog commits by creating a file only if it is absent."""

import pytest
from pyiceberg.table import StaticTable
from services.http_proxy import Reply
from support.appends import append, attempt
from support.lakes import filesystem_lake_in, ids_of


@pytest.mark.parametrize("lands", [True, False], ids=["landed", "never arrived"])
@pytest.mark.parametrize("reply", [None, Reply(500)], ids=["dropped", "500"])
def test_an_unanswered_commit_counts_once_though_a_rival_follows(calve, bucket, lands, reply):
    append(calve, [{"id": 0}])

    def let_a_rival_in(request, forward):
        if lands:
            forward(request)
        append(calve, [{"id": 2}])
        return reply

    rule = bucket.proxy.on(bucket.is_commit, let_a_rival_in, times=1)
    result = append(calve, [{"id": 1}])
    assert rule.uses == 1
    assert (result["rowsWritten"], result["sequenceNumber"]) == (1, 2 if lands else 3)
    assert bucket.peer_ids() == [0, 1, 2]


@pytest.mark.parametrize("earlier", [[], [0]], ids=["new table", "existing table"])
def test_a_store_that_ignores_the_condition_is_refused(calve, bucket, earlier):
    for n in earlier:
        append(calve, [{"id": n}])
    unconditional = bucket.changing({"ifGenerationMatch": None}, without_header="If-None-Match")
    bucket.proxy.on(bucket.is_write, unconditional)
    done, reply = attempt(calve, [{"id": 1}])
    assert done.returncode == 1
    assert "catalog" in reply["error"]["message"]
    keys = bucket.keys()
    assert sum(key.endswith(".metadata.json") for key in keys) == len(earlier)


def test_such_a_store_serves_a_catalog_that_commits_elsewhere(calve, s3_bucket):
    bucket = s3_bucket.use(calve, {"warehouse": s3_bucket.root}, root="sqlite:///catalog.db")
    bucket.proxy.on(bucket.is_write, bucket.changing({}, without_header="If-None-Match"))
    for n in range(2):
        append(calve, [{"id": n}])
    assert calve.ids() == [0, 1]


def test_rivals_race_for_one_name_though_one_turns_compression_on(calve, s3_bucket):
    lake = filesystem_lake_in(s3_bucket).use(calve)
    append(calve, [{"id": 0}], table=lake.table)

    def let_a_rival_in(request, forward):
        change = lake.catalog.load_table(lake.table).transaction()
        change.set_properties({"write.metadata.compression-codec": "gzip"}).commit_transaction()
        return forward(request)

    lake.proxy.on(lake.commit, let_a_rival_in, times=1)
    append(calve, [{"id": 1}], table=lake.table)
    keys = s3_bucket.keys()
    versions = [key for key in keys if key.endswith(".json")]
    names = [key.rpartition("/")[2] for key in versions]
    assert names == ["v1.metadata.json", "v2.metadata.json", "v3.gz.metadata.json"]
    newest = StaticTable.from_metadata(f"{lake.address}/{versions[2]}", lake.peer_properties)
    assert ids_of(newest) == calve.ids(table=lake.table) == [0, 1]
