"""Every requirement and update, and transactions."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from pyiceberg.table.metadata import TableMetadataUtil
from support.served import ID, SCHEMA, Api, action, add_snapshot, main_is, set_properties

TS = {"id": 2, "name": "ts", "type": "timestamp", "required": False}
WIDER = SCHEMA | {"fields": [ID, TS]}
BY_DAY = {"source-id": 2, "field-id": 1000, "name": "day", "transform": "day"}
BY_ID = {"source-id": 1, "transform": "identity", "direction": "desc", "null-order": "nulls-last"}


def committed(api, *updates):
    """The new metadata, which the reply, a load and the file agree on, and PyIceberg accepts."""
    reply = api.commit(*updates)
    stored = Path(reply["metadata-location"]).read_text()
    assert reply["metadata"] == api.metadata() == json.loads(stored)
    TableMetadataUtil.parse_raw(stored)
    return reply["metadata"]


def with_column(column):
    return action("add-schema", schema=SCHEMA | {"fields": [ID, column]})


def partition_by(*fields):
    return [action("add-spec", spec={"fields": fields}), action("set-default-spec", spec_id=-1)]


def statistics(location, **changes):
    file = {"statistics-path": f"{location}/metadata/s.puffin", "file-size-in-bytes": 9}
    footer = {"file-footer-size-in-bytes": 4, "blob-metadata": []}
    return {"snapshot-id": 1} | file | footer | changes


def test_every_requirement(api):
    table = api.create()["metadata"]
    api.commit(*add_snapshot(table["location"], 1))
    right_and_wrong = [
        ("assert-table-uuid", "uuid", table["table-uuid"], str(uuid.uuid4())),
        ("assert-last-assigned-field-id", "last-assigned-field-id", 1, 2),
        ("assert-current-schema-id", "current-schema-id", 0, 1),
        ("assert-last-assigned-partition-id", "last-assigned-partition-id", 999, 1000),
        ("assert-default-spec-id", "default-spec-id", 0, 1),
        ("assert-default-sort-order-id", "default-sort-order-id", 0, 1),
    ]
    holding = [{"type": kind, key: value} for kind, key, value, _ in right_and_wrong]
    holding += [main_is(1), main_is(None) | {"ref": "other"}]
    failing = [{"type": kind, key: value} for kind, key, _, value in right_and_wrong]
    failing += [main_is(2), main_is(None), main_is(1) | {"ref": "other"}, {"type": "assert-create"}]
    for wrong in failing:
        error = api.commit(set_properties(a="wrong"), requirements=[*holding, wrong], status=409)
        assert error["type"] == "CommitFailedException"
    api.commit(set_properties(a="wrong"), requirements=[{"type": "assert-luck"}], status=400)
    assert api.commit(set_properties(b="right"), requirements=holding)["metadata"][
        "properties"
    ] == {"b": "right"}


def test_updates_of_the_definition(api):
    created = api.create(properties={"format-version": "1", "a": "1"})["metadata"]
    table = committed(
        api,
        action("assign-uuid", uuid=created["table-uuid"]),
        action("upgrade-format-version", format_version=2),
        action("add-schema", schema=WIDER),
        action("set-current-schema", schema_id=-1),
        action("add-spec", spec={"fields": [BY_DAY]}),
        action("set-default-spec", spec_id=-1),
        action("add-sort-order", sort_order={"order-id": 1, "fields": [BY_ID]}),
        action("set-default-sort-order", sort_order_id=-1),
        action("set-location", location=created["location"] + "-moved"),
        set_properties(b="2"),
        action("remove-properties", removals=["a", "absent"]),
    )
    assert (created["format-version"], table["format-version"]) == (1, 2)
    assert (table["current-schema-id"], table["last-column-id"]) == (1, 2)
    assert (table["default-spec-id"], table["last-partition-id"]) == (1, 1000)
    assert (table["default-sort-order-id"], table["sort-orders"][1]["fields"]) == (1, [BY_ID])
    assert (table["location"], table["properties"]) == (created["location"] + "-moved", {"b": "2"})
    table = committed(
        api,
        action("remove-schemas", schema_ids=[0]),
        action("remove-partition-specs", spec_ids=[0]),
    )
    assert table["schemas"] == [WIDER | {"schema-id": 1}]
    assert table["partition-specs"] == [{"spec-id": 1, "fields": [BY_DAY]}]
    assert len(table["metadata-log"]) == 2


def test_updates_of_snapshots_and_statistics(api):
    location = api.create()["metadata"]["location"]
    committed(api, *add_snapshot(location, 1))
    tag = {"type": "tag", "snapshot-id": 1, "max-ref-age-ms": 5}
    by_partition = {"snapshot-id": 1, "statistics-path": f"{location}/p", "file-size-in-bytes": 1}
    setting = [
        action("set-statistics", statistics=statistics(location)),
        action("set-partition-statistics", partition_statistics=by_partition),
    ]
    table = committed(
        api, *add_snapshot(location, 2), action("set-snapshot-ref", ref_name="old") | tag, *setting
    )
    assert table["refs"] == {"main": {"type": "branch", "snapshot-id": 2}, "old": tag}
    assert (table["current-snapshot-id"], table["last-sequence-number"]) == (2, 2)
    assert table["statistics"] == [statistics(location)]
    assert table["partition-statistics"] == [by_partition]
    table = committed(
        api,
        action("remove-snapshot-ref", ref_name="old"),
        action("remove-statistics", snapshot_id=1),
        action("remove-partition-statistics", snapshot_id=1),
    )
    assert (list(table["refs"]), table["statistics"], table["partition-statistics"]) == (
        ["main"],
        [],
        [],
    )
    assert len(table["snapshots"]) == 2
    assert len(api.load(params={"snapshots": "refs"})["metadata"]["snapshots"]) == 1
    table = committed(api, *setting, action("remove-snapshots", snapshot_ids=[1]))
    assert [each["snapshot-id"] for each in table["snapshots"] + table["snapshot-log"]] == [2, 2]
    assert table["statistics"] == table["partition-statistics"] == []


@pytest.mark.parametrize("directory", ["plain", 'quote"back\\slash', "é😀"])
def test_the_log_names_earlier_metadata_files(api, directory):
    first = api.create(location=f"{api.server.directory}/lake/{api.namespace}/{directory}")
    [entry] = api.commit(set_properties(a="b"))["metadata"]["metadata-log"]
    assert entry == {
        "metadata-file": first["metadata-location"],
        "timestamp-ms": first["metadata"]["last-updated-ms"],
    }


def test_updates_of_version_3(api):
    location = api.create(properties={"format-version": "3"})["metadata"]["location"]
    key = {"key-id": "k", "encrypted-key-metadata": "AAAA"}
    rows = {"first-row-id": 0, "added-rows": 7}
    table = committed(
        api, *add_snapshot(location, 1, **rows), action("add-encryption-key", encryption_key=key)
    )
    assert (table["next-row-id"], table["encryption-keys"]) == (7, [key])
    api.commit(*add_snapshot(location, 2, **rows), status=409)
    for count in (None, 2**63 - 1):
        api.commit(
            *add_snapshot(location, 2, **{"first-row-id": 7, "added-rows": count}), status=400
        )
    other = action("add-encryption-key", encryption_key=key | {"encrypted-key-metadata": "BBBB"})
    assert committed(api, other)["encryption-keys"] == [key]
    for wrong in ({"required": True}, {"initial-default": 1}):
        api.commit(with_column(TS | {"type": "unknown"} | wrong), status=400)
    assert committed(api, action("remove-encryption-key", key_id="k"))["encryption-keys"] == []


def test_what_would_break_the_table_is_refused(api):
    location = api.create()["metadata"]["location"]
    before = api.commit(*add_snapshot(location, 1))
    ref = action("set-snapshot-ref", ref_name="r", type="tag", snapshot_id=1)
    for updates in [
        [action("assign-uuid", uuid=str(uuid.uuid4()))],
        [action("upgrade-format-version", format_version=1)],
        [action("upgrade-format-version", format_version=9)],
        [action("set-current-schema", schema_id=5)],
        [action("set-current-schema", schema_id=-1)],
        [action("add-schema", schema=SCHEMA | {"fields": [ID, ID]})],
        [action("add-schema", schema=SCHEMA | {"fields": [ID | {"type": "number"}]})],
        [action("add-schema", schema=SCHEMA | {"fields": [ID | {"type": "timestamp_ns"}]})],
        [action("add-schema", schema={"fields": [ID, TS]})],
        [with_column(TS | {"id": 2147483646})],
        [with_column(TS | {"write-default": "noon"})],
        partition_by(BY_DAY),
        [action("add-sort-order", sort_order={"fields": [BY_ID | {"direction": "up"}]})],
        [ref | {"type": "twig"}],
        [action("remove-schemas", schema_ids=[0])],
        [action("remove-partition-specs", spec_ids=[0])],
        [ref | {"snapshot-id": 5}],
        [ref | {"ref-name": "main"}],
        [ref | {"max-ref-age-ms": 0}],
        [ref | {"min-snapshots-to-keep": 1}],
        add_snapshot(location, 2, summary={"operation": "append", "added-records": 1}),
        add_snapshot(location, 2, summary={"operation": "shuffle"}),
        add_snapshot(location, 2, **{"manifest-list": None}),
        add_snapshot(location, 2, **{"snapshot-id": 2**63})[:1],
        [action("set-statistics", statistics=statistics(location, **{"blob-metadata": None}))],
        [set_properties(**{"write.metadata.previous-versions-max": "many"})],
        [action("shuffle")],
    ]:
        assert api.commit(set_properties(a="b"), *updates, status=400), updates
    api.commit(*add_snapshot(location, 2, **{"sequence-number": 1}), status=409)
    assert api.load()["metadata-location"] == before["metadata-location"]


def test_what_would_break_the_partitioning_is_refused(api):
    times = {"type": "list", "element-id": 4, "element": "timestamp", "element-required": False}
    schema = SCHEMA | {"fields": [ID, TS, TS | {"id": 3, "name": "all", "type": times}]}
    api.create(schema=schema, **{"partition-spec": {"fields": [BY_DAY]}})
    hourly = BY_DAY | {"field-id": 1001, "name": "hour", "transform": "hour"}
    for wrong in ({"field-id": 1000}, {"name": ""}, {"name": "id"}, {"source-id": 4}):
        api.commit(*partition_by(hourly | wrong), status=400)
    api.commit(partition_by(hourly, hourly)[0], status=400)
    assert len(committed(api, *partition_by(BY_DAY | {"field-id": 1001}))["partition-specs"]) == 1
    assert committed(api, *partition_by(hourly))["default-spec-id"] == 1


def test_version_1_has_no_sequence_numbers_and_no_gaps_in_its_partition_ids(api):
    location = api.create(schema=WIDER, properties={"format-version": "1"})["metadata"]["location"]
    api.commit(*add_snapshot(location, 1), status=400)
    api.commit(*partition_by(BY_DAY | {"field-id": 1001}), status=400)
    committed(api, *partition_by(BY_DAY), *add_snapshot(location, 1, **{"sequence-number": 0}))


def test_a_staged_table_exists_once_it_is_committed(api):
    staged = api.create(**{"stage-create": True})
    location = staged["metadata"]["location"]
    assert (staged["metadata-location"], api.names()) == (None, [])
    updates = [
        action("assign-uuid", uuid=staged["metadata"]["table-uuid"]),
        action("add-schema", schema=SCHEMA),
        action("set-current-schema", schema_id=-1),
        action("add-spec", spec={"fields": []}),
        action("set-default-spec", spec_id=-1),
        action("add-sort-order", sort_order={"order-id": 0, "fields": []}),
        action("set-default-sort-order", sort_order_id=-1),
        action("set-location", location=location),
        *add_snapshot(location, 1),
    ]
    assert api.commit(*updates, status=404)["type"] == "NoSuchTableException"
    creates = [{"type": "assert-create"}]
    api.commit(*updates, action("assign-uuid", uuid="mine"), requirements=creates, status=400)
    table = api.commit(*updates, requirements=creates)["metadata"]
    assert (table["table-uuid"], table["current-snapshot-id"]) == (updates[0]["uuid"], 1)
    api.commit(*updates, requirements=creates, status=409)


@pytest.fixture(params=["one server", "two on SQLite", "two on PostgreSQL"])
def callers(request, serve, tmp_path):
    """Four, in one namespace with the tables a and b."""
    state = f"sqlite:///{tmp_path}/state.db"
    if "PostgreSQL" in request.param:
        state = request.getfixturevalue("postgres_database").uri
    options = ["--warehouse", tmp_path / "lake"]
    first = serve(*options, state=state).as_new("admin").in_new("db")
    second = first if request.param == "one server" else serve(*options, state=state)
    first.create("a")
    first.create("b")
    return [Api(each.server, first.token) for each in (first, second, first, second)]


def at_once(work, callers):
    with ThreadPoolExecutor(len(callers)) as pool:
        return list(pool.map(work, callers, range(len(callers))))


def transact(api, changes):
    tables = [{"identifier": api.identifier(name)} | change for name, change in changes.items()]
    return api.send("POST", "transactions/commit", {"table-changes": tables}).status_code


def test_a_transaction_lands_whole_or_not_at_all(api):
    before = [api.create(name) for name in "ab"]
    fine = {"requirements": [], "updates": [set_properties(x="1")]}
    assert transact(api, {"a": fine, "b": fine | {"requirements": [main_is(1)]}}) == 409
    assert transact(api, {"a": fine, "b": {"updates": [action("shuffle")]}}) == 400
    assert transact(api, {"a": fine, "missing": fine}) == 404
    twice = [fine | {"identifier": api.identifier("a")}] * 2
    api.call("POST", "transactions/commit", {"table-changes": twice}, 400)
    assert [api.load(name) for name in "ab"] == before
    assert transact(api, {"a": fine, "b": fine}) == 204
    assert [api.metadata(name)["properties"] for name in "ab"] == [{"x": "1"}] * 2


def test_racing_transactions_keep_their_tables_in_step(callers):
    def work(api, writer):
        landed = []
        while len(landed) < 5:
            changes = {}
            for name in ("ab", "ba")[writer % 2]:
                table = api.metadata(name)
                head = table["last-sequence-number"]
                summary = {"operation": "append", "by": f"{writer}-{len(landed)}"}
                updates = add_snapshot(table["location"], head + 1, summary=summary)
                # Rivals choose the same ids here, but never the same files.
                updates[0]["snapshot"]["manifest-list"] += summary["by"]
                changes[name] = {"requirements": [main_is(head or None)], "updates": updates}
            status = transact(api, changes)
            assert status in (204, 409)
            landed += [summary["by"]] * (status == 204)
        return landed

    landed = sorted(each for some in at_once(work, callers) for each in some)
    a, b = ([s["summary"]["by"] for s in callers[0].metadata(name)["snapshots"]] for name in "ab")
    assert a == b
    assert sorted(a) == landed


def test_racing_commits_without_a_conflict_all_land(callers):
    def work(api, writer):
        for turn in range(5):
            api.commit(set_properties(**{f"{writer}-{turn}": "x"}), name="a")

    at_once(work, callers)
    assert len(callers[1].metadata("a")["properties"]) == 20


def test_of_rivals_for_a_name_or_a_directory_at_most_one_wins(callers, tmp_path):
    def create(api, name, **members):
        return api.send("POST", "~/tables", {"name": name, "schema": SCHEMA} | members).status_code

    assert sorted(at_once(lambda api, _: create(api, "t"), callers)) == [200, 409, 409, 409]
    place = f"{tmp_path}/lake/wanted"
    statuses = at_once(lambda api, n: create(api, f"u{n}", location=place), callers)
    assert sorted(statuses) in ([200, 400, 400, 400], [400] * 4)


def test_servers_share_principals_and_idempotency_keys(callers):
    first, second = callers[:2]
    key = {"Idempotency-Key": str(uuid.uuid4())}
    first.call("DELETE", "~/tables/a", headers=key)
    first.create("a")
    second.call("DELETE", "~/tables/a", headers=key)
    assert second.names() == ["a", "b"]
    reader = Api(second.server, first.logged_in(first.server.add("ana", "reader")).token)
    assert reader.names() == ["a", "b"]
    first.server.principal("rotate", "ana")
    reader.load("a", status=401)
