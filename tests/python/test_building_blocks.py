"""What libraries build on: values, manifests and commits, each compared with PyIceberg's."""

import pickle
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from importlib import import_module
from random import Random
from uuid import UUID

import pyarrow as pa
import pydantic
import pyiceberg.expressions as theirs
import pytest
from calve import expressions, transforms, types
from calve.catalog import load_catalog
from calve.exceptions import (
    CommitFailedException,
    NoSuchNamespaceError,
    NoSuchViewError,
    ViewAlreadyExistsError,
)
from calve.expressions.parser import parse
from calve.expressions.visitors import bind, expression_evaluator
from calve.io.pyarrow import ArrowScan, _dataframe_to_data_files, schema_to_pyarrow
from calve.schema import Schema
from calve.table.statistics import StatisticsFile
from calve.table.update import AssertRefSnapshotId, SetPropertiesUpdate
from calve.typedef import Record
from calve.view import SQLViewRepresentation, ViewVersion
from support.served import client_properties, fresh_name

TRANSFORMS = ["identity", "bucket[7]", "truncate[3]", "year", "month", "day", "hour"]
DRAWS = {
    "int": lambda r: r.randrange(-(2**30), 2**30),
    "long": lambda r: r.randrange(-(2**62), 2**62),
    "decimal(9, 2)": lambda r: Decimal(r.randrange(-(10**8), 10**8)).scaleb(-2),
    "date": lambda r: date(1970, 1, 1) + timedelta(r.randrange(-30000, 30000)),
    "timestamptz": lambda r: datetime.fromtimestamp(r.randrange(-(10**9), 10**9), UTC),
    "string": lambda r: "".join(r.choices("aé€😀", k=r.randrange(6))),
    "binary": lambda r: r.randbytes(r.randrange(6)),
    "uuid": lambda r: UUID(bytes=r.randbytes(16)),
}


def ids_in(table, **options):
    return sorted(table.scan(**options).to_arrow()["id"].to_pylist())


@pytest.mark.parametrize("type_name", DRAWS)
def test_transforms_and_bytes_are_pyicebergs(type_name):
    def results(package):
        kind = import_module(f"{package}.types").NestedField(1, "a", type_name).field_type
        parse_transform = import_module(f"{package}.transforms").parse_transform
        to_bytes = import_module(f"{package}.conversions").to_bytes
        fitting = [t for t in map(parse_transform, TRANSFORMS[1:]) if t.can_transform(kind)]
        return [(to_bytes(kind, v), *(t.transform(kind)(v) for t in fitting)) for v in values]

    random = Random(type_name)
    values = [DRAWS[type_name](random) for _ in range(200)]
    assert results("calve") == results("pyiceberg")


def test_a_projection_keeps_every_partition_that_has_a_match():
    random, long = Random(1), types.LongType()
    schema = Schema(types.NestedField(1, "n", long))
    for _ in range(300):
        transform = transforms.parse_transform(random.choice(TRANSFORMS[:3]))
        test = f"n {random.choice(['=', '!=', '<', '<=', '>', '>='])} {random.randrange(-9, 9)}"
        bound, matches = bind(schema, parse(test), True), expression_evaluator(schema, test, True)
        some = transform.project("n", bound) or expressions.AlwaysTrue()
        every = transform.strict_project("n", bound) or expressions.AlwaysFalse()
        for n in range(-12, 12):
            partition = Record(transform.transform(long)(n))
            at_least, at_most = (expression_evaluator(schema, e, True) for e in (every, some))
            assert at_least(partition) <= matches(Record(n)) <= at_most(partition), (test, n)


def test_values_survive_json_repr_pickle_and_pydantic(orders):
    class Job(pydantic.BaseModel):
        columns: Schema

    orders.update_spec().add_field("id", transforms.BucketTransform(4)).commit()
    test = parse("id IN (1, 2) AND NOT city LIKE 'a%' OR id IS NULL")
    names = vars(types) | vars(expressions) | vars(import_module("calve.expressions.literals"))
    assert eval(repr(test), names) == test
    assert eval(repr(orders.schema()), names | {"Schema": Schema}) == orders.schema()
    for value in test, orders.schema(), orders.spec(), orders.current_snapshot(), orders.metadata:
        assert type(value).model_validate_json(value.model_dump_json()) == value
        assert pickle.loads(pickle.dumps(value)) == value
    job = Job(columns=orders.schema())
    assert Job.model_validate_json(job.model_dump_json()) == job
    copy = pickle.loads(pickle.dumps(orders))
    copy.delete("id >= 2")
    assert ids_in(copy) == [0, 1]


def test_a_scan_takes_pyicebergs_own_expressions(orders):
    test = theirs.Or(theirs.In("id", [1, 2]), theirs.Not(theirs.LessThan("id", 299)))
    assert ids_in(orders, row_filter=test & theirs.StartsWith("city", "city")) == [1, 2, 299]


def test_what_was_once_ignored_is_done_or_refused(catalog, orders):
    catalog.create_namespace("own", {"a": "b"})
    catalog.update_namespace_properties("own", updates={"c": "d"})
    assert catalog.load_namespace_properties("own") == {"a": "b", "c": "d"}
    with pytest.raises(NoSuchNamespaceError):
        catalog.create_namespace("")
    with pytest.raises(ValueError, match="None"):
        orders.transaction().set_properties(a=None)
    orders.update_spec().add_field("id", transforms.VoidTransform()).commit()
    assert [field.name for field in orders.spec().fields] == ["id_null"]
    with pytest.raises(ValueError, match="id_null"):
        orders.update_spec().add_field("city", transforms.BucketTransform(2), "id_null").commit()


def test_a_table_is_created_with_its_rows_or_not_at_all(catalog, their_catalog):
    rows = pa.table({"id": [1]})
    with catalog.create_table_transaction("shop.t", rows.schema) as change:
        change.update_spec().add_identity("id").commit()
        change.append(rows)
        assert not catalog.table_exists("shop.t")
    assert ids_in(their_catalog.load_table("shop.t")) == [1]
    with pytest.raises(KeyError), catalog.create_table_transaction("shop.u", rows.schema) as change:
        change.append(rows)
        raise KeyError
    assert not catalog.table_exists("shop.u")


def test_a_staged_write_shows_only_once_it_is_made_current(orders, their_catalog):
    orders.append(pa.table({"id": [300]}), branch=None)
    staged = orders.snapshots()[-1].snapshot_id
    assert len(ids_in(their_catalog.load_table("shop.orders"))) == 300
    orders.manage_snapshots().set_current_snapshot(staged).commit()
    assert ids_in(their_catalog.load_table("shop.orders")) == list(range(301))


def test_files_are_swapped_by_hand(orders, their_catalog):
    [task] = orders.scan("id < 100").plan_files()
    scan = ArrowScan(orders.metadata, orders.io, orders.schema(), parse("id < 2"))
    kept = scan.to_table([task])
    assert kept.schema == schema_to_pyarrow(orders.schema(), include_field_ids=False)

    def swap(table):
        with table.transaction() as change, change.update_snapshot().overwrite() as update:
            update.delete_data_file(task.file)
            for file in _dataframe_to_data_files(table.metadata, kept, table.io):
                update.append_data_file(file)

    swap(orders)
    with pytest.raises((CommitFailedException, ValueError)):
        swap(orders)
    assert ids_in(their_catalog.load_table("shop.orders")) == [0, 1, *range(100, 300)]


def test_a_predicate_and_new_files_make_one_snapshot(orders):
    files = _dataframe_to_data_files(orders.metadata, pa.table({"id": [900]}), orders.io)
    with orders.transaction() as change, change.update_snapshot(branch=None).delete() as update:
        update.delete_by_predicate(parse("id > 0"))
        update.append_data_file(next(files))
    assert len(orders.snapshots()) == 4
    assert ids_in(orders, snapshot_id=orders.snapshots()[-1].snapshot_id) == [0, 900]


def test_the_predicate_of_an_overwrite_removes_nothing_and_guards_its_rows(orders, catalog):
    def overwrite(table, predicate):
        files = _dataframe_to_data_files(table.metadata, pa.table({"id": [900]}), table.io)
        with table.transaction() as change, change.update_snapshot().overwrite() as update:
            update.delete_by_predicate(parse(predicate))
            update.append_data_file(next(files))

    catalog.load_table("shop.orders").append(pa.table({"id": [500]}))
    with pytest.raises(CommitFailedException, match="have changed"):
        overwrite(orders, "id > 400")
    overwrite(orders, "id < 400")
    assert ids_in(orders) == [*range(300), 500, 900]


def test_an_overwrite_does_not_conflict_with_its_own_transaction(orders):
    with orders.transaction() as change:
        change.append(pa.table({"id": [500]}))
        change.update_schema().union_by_name(pa.schema([("rank", pa.int64())])).commit()
        rows = pa.table({"id": [900], "rank": [1]})
        files = _dataframe_to_data_files(change.table_metadata, rows, orders.io)
        with change.update_snapshot().overwrite() as update:
            update.delete_by_predicate(parse("id > 100 and rank is null"))
            update.append_data_file(next(files))
    assert ids_in(orders) == [*range(300), 500, 900]


def test_a_file_must_name_its_spec_once_that_has_changed(catalog):
    rows = pa.table({"id": [1], "p": ["a"], "q": ["b"]})
    table = catalog.create_table("shop.t", rows.schema)
    table.update_spec().add_identity("p").commit()
    [file] = _dataframe_to_data_files(table.metadata, rows, table.io)
    file.spec_id = None
    catalog.load_table("shop.t").update_spec().remove_field("p").add_identity("q").commit()
    with table.transaction() as change:
        update = change.update_snapshot().fast_append().append_data_file(file)
        with pytest.raises(CommitFailedException, match="spec_id"):
            update.commit()
        file.spec_id = table.spec().spec_id
        update.commit()
    assert ids_in(table, row_filter="q = 'b'") == [1]


def test_commit_table_obeys_its_requirements(catalog, orders):
    first, *_, last = (snapshot.snapshot_id for snapshot in orders.snapshots())
    updates = [SetPropertiesUpdate(updates={"a": "b"})]
    with pytest.raises(CommitFailedException):
        catalog.commit_table(orders, [AssertRefSnapshotId(ref="main", snapshot_id=first)], updates)
    assert orders.refresh().properties == {}
    catalog.commit_table(orders, [AssertRefSnapshotId(ref="main", snapshot_id=last)], updates)
    assert orders.refresh().properties == {"a": "b"}


def test_manifests_statistics_and_inspection_are_pyicebergs(orders, their_catalog):
    orders.delete("id = 5")
    statistics = StatisticsFile(
        snapshot_id=orders.current_snapshot().snapshot_id,
        statistics_path=f"{orders.location()}/metadata/a.stats",
        file_size_in_bytes=9,
        file_footer_size_in_bytes=4,
        blob_metadata=[],
    )
    orders.update_statistics().set_statistics(statistics).commit()

    def facts(table):
        manifests = table.current_snapshot().manifests(table.io)
        entries = [e for each in manifests for e in each.fetch_manifest_entry(table.io, False)]
        listings = {
            "entries": ["status", "snapshot_id", "sequence_number", "readable_metrics"],
            "all_files": ["file_path", "record_count"],
            "all_manifests": ["path", "reference_snapshot_id"],
        }
        return (
            [(e.status, e.sequence_number, e.data_file.lower_bounds) for e in entries],
            [each.statistics_path for each in table.metadata.statistics],
            [
                set(map(str, getattr(table.inspect, name)().select(columns).to_pylist()))
                for name, columns in listings.items()
            ],
        )

    assert facts(orders) == facts(their_catalog.load_table("shop.orders"))


def test_a_version_1_spec_evolves_as_in_pyiceberg(catalog, their_catalog):
    def evolve(catalog, package):
        t, at = import_module(f"{package}.transforms"), datetime(2025, 3, 1, 12)
        rows = pa.table({"id": [1], "at": [at]})
        table = catalog.create_table(
            f"shop.{package}", rows.schema, properties={"format-version": 1}
        )
        table.update_spec().add_field("id", t.BucketTransform(4)).commit()
        table.append(rows)
        table.update_spec().remove_field("id_bucket_4").add_field("at", t.DayTransform()).commit()
        table.update_spec().add_field("at", t.HourTransform(), "hour").commit()
        return table.spec().model_dump_json()

    assert evolve(catalog, "calve") == evolve(their_catalog, "pyiceberg")
    catalog.load_table("shop.calve").append(pa.table({"id": [1]}))
    assert ids_in(their_catalog.load_table("shop.calve"), row_filter="id = 1") == [1, 1]


def test_the_object_storage_layout_spreads_files(catalog, their_catalog):
    rows, spread = pa.table({"id": [1]}), {"write.object-storage.enabled": "true"}
    catalog.create_table("shop.t", rows.schema, properties=spread).append(rows)
    table = their_catalog.load_table("shop.t")
    [path] = [task.file.file_path for task in table.scan().plan_files()]
    assert path == table.location_provider().new_data_location(path.rpartition("/")[2])


def test_views_in_a_sql_and_a_rest_catalog(catalog, api):
    login = client_properties(api.server.uri, api.server.add(fresh_name(), "writer"))
    query = SQLViewRepresentation(type="sql", sql="SELECT 1 AS id", dialect="spark")
    version = ViewVersion(schema_id=1, representations=[query], default_namespace=["shop"])
    schema = pa.schema({"id": pa.int32()})
    for each, space in (catalog, "shop"), (load_catalog("served", **login), api.namespace):
        each.create_view((space, "v"), schema, version)
        with pytest.raises(ViewAlreadyExistsError):
            each.create_view((space, "v"), schema, version)
        assert each.list_views(space) == [(space, "v")]
        assert each.load_view((space, "v")).sql_for("Spark") == query
        each.drop_view((space, "v"))
        with pytest.raises(NoSuchViewError):
            each.load_view((space, "v"))
