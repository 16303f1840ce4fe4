"""The same code runs under both imports, on tables that either library wrote."""

import dataclasses
import importlib
import os
import pickle
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import reduce
from types import SimpleNamespace
from uuid import UUID

import pyarrow as pa
import pytest

MODULES = "catalog exceptions expressions partitioning schema table table.sorting transforms types"
START = datetime(2025, 3, 1, tzinfo=UTC)


def names_of(package):
    names = {}
    for module in MODULES.split():
        imported = vars(importlib.import_module(f"{package}.{module}"))
        names |= {name: value for name, value in imported.items() if name not in names}
    return names


def create_visits(m, catalog):
    field = m.NestedField
    place = m.StructType(field(20, "lat", m.DoubleType()), field(21, "town", m.StringType()))
    schema = m.Schema(
        field(1, "id", m.LongType(), required=True, doc="Counts up"),
        field(2, "name", m.StringType()),
        field(3, "seen", m.TimestamptzType()),
        field(4, "local", m.TimestampType()),
        field(5, "gone", m.BooleanType()),
        field(6, "paid", m.DecimalType(9, 2)),
        field(7, "born", m.DateType()),
        field(8, "opens", m.TimeType()),
        field(9, "token", m.UUIDType()),
        field(10, "raw", m.BinaryType()),
        field(11, "score", m.DoubleType()),
        field(12, "place", place),
        field(13, "tags", m.ListType(22, m.StringType(), element_required=False)),
        field(14, "counts", m.MapType(23, m.StringType(), 24, m.IntegerType())),
        identifier_field_ids=[1],
    )
    spec = m.PartitionSpec(
        m.PartitionField(source_id=3, field_id=1000, transform=m.DayTransform(), name="day"),
        m.PartitionField(5, 1001, m.IdentityTransform(), "gone"),
    )
    order = m.SortOrder(m.SortField(1, m.IdentityTransform(), m.SortDirection.DESC))
    catalog.create_namespace("site", {"owner": "ada"})
    table = catalog.create_table(
        "site.visits", schema, partition_spec=spec, sort_order=order, properties={"team": "web"}
    )
    rows = [
        {
            "id": n,
            "name": None if n % 10 == 0 else f"guest {n}",
            "seen": START + timedelta(hours=n),
            "local": datetime(2025, 3, 1) + timedelta(minutes=n),
            "gone": n % 3 == 0,
            "paid": Decimal(n) / 4,
            "born": date(1969, 12, 1) + timedelta(n),
            "opens": time(n % 24),
            "token": UUID(int=n).bytes,
            "raw": bytes([n]),
            "score": float("nan") if n == 7 else n / 2,
            "place": {"lat": n / 8, "town": f"t{n % 4}"},
            "tags": ["a"] * (n % 3),
            "counts": [("k", n)],
        }
        for n in range(120)
    ]
    for part in (rows[:60], rows[60:]):
        table.append(pa.Table.from_pylist(part, table.schema().as_arrow()), {"job": "nightly"})


def evaluator(package, settings):
    names = names_of(package)
    catalog = names["load_catalog"]("lake", **settings)
    table = catalog.load_table("site.visits")
    names |= {"catalog": catalog, "table": table, "first": table.snapshots()[0]}
    return lambda code: eval(code, globals() | names)


@pytest.fixture(scope="module", params=["calve", "pyiceberg"])
def both(request, tmp_path_factory):
    home = tmp_path_factory.mktemp("shared")
    settings = {"uri": f"sqlite:///{home}/catalog.db", "warehouse": f"file://{home}"}
    writer = SimpleNamespace(**names_of(request.param))
    create_visits(writer, writer.load_catalog("lake", **settings))
    theirs = evaluator("pyiceberg", settings)
    theirs("table.manage_snapshots().create_tag(first.snapshot_id, 'early').commit()")
    return evaluator("calve", settings), evaluator("pyiceberg", settings)


def rows_of(table):
    return sorted(map(str, table.to_pylist()))


def files_of(scan):
    files = (task.file for task in scan.plan_files())
    return sorted(
        (
            (file.file_path, file.record_count, file.file_size_in_bytes, file.spec_id),
            (file.partition, file.file_format, file.content, file.split_offsets),
            (dict(file.lower_bounds), dict(file.upper_bounds), dict(file.null_value_counts)),
        )
        for file in files
    )


PRINTED = """
catalog.name, catalog.list_namespaces(), catalog.list_tables("site")
catalog.table_exists("site.visits"), catalog.table_exists(("site", "other"))
catalog.namespace_exists("site"), catalog.namespace_exists("other")
catalog.load_namespace_properties("site")["owner"]
table
table.name(), table.location(), table.metadata_location, table.format_version
sorted(table.properties.items())
table.schema()
table.schemas(), table.schema().column_names, table.schema().highest_field_id
table.schema().find_field("place.town"), table.schema().find_type("PAID", case_sensitive=False)
table.schema().select("id", "place.lat"), table.schema().identifier_field_names()
table.schema().as_struct()
table.schema().model_dump_json()
table.spec()
table.specs(), table.spec().is_unpartitioned(), table.last_partition_id()
table.sort_order()
table.sort_orders()
table.current_snapshot()
table.snapshots(), table.history(), sorted(table.refs().items())
first.summary["job"], first.summary.operation, first.summary["absent"]
table.snapshot_by_id(first.snapshot_id), table.snapshot_by_id(1), table.snapshot_by_name("early")
table.snapshot_as_of_timestamp(first.timestamp_ms)
table.snapshot_as_of_timestamp(first.timestamp_ms, inclusive=False)
table.metadata.table_uuid, table.metadata.metadata_log, table.metadata.current_snapshot_id
table.refresh().last_sequence_number
table.inspect.snapshots().to_pylist(), table.inspect.snapshots().schema
table.inspect.history()
rows_of(table.inspect.refs()), table.inspect.refs().schema
table.inspect.metadata_log_entries()
table.scan(selected_fields=("name", "id")).projection()
table.scan(selected_fields=("place.town",)).projection()
table.scan().snapshot(), table.scan().use_ref("early").snapshot()
table.scan().count(), table.scan("id < 17").count(), table.scan(limit=9).to_arrow().num_rows
files_of(table.scan("seen < '2025-03-02T00:00:00+00:00'"))
table.scan(selected_fields=("id", "seen", "local", "paid")).to_pandas().sort_values("id").dtypes
table.scan(selected_fields=("id", "name", "seen")).to_polars().sort("id")
table.scan().to_duckdb("v").sql("SELECT count(name), sum(paid) FROM v").fetchall()
table.scan(selected_fields=("id",)).to_arrow_batch_reader().read_all().sort_by("id")
table.scan().to_arrow(dictionary_columns=("name",)).schema.field("name").type.index_type
StaticTable.from_metadata(table.metadata_location).name()
And(EqualTo("a", 1), In("b", ["x", "y"]), Not(IsNull("c"))) | ~LessThan("d", 1.5)
In("a", []), NotIn("a", [1]), And(AlwaysTrue(), IsNaN("a")), Not(Not(StartsWith("a", "b")))
EqualTo("a", date(2025, 1, 2)), EqualTo("a", START), EqualTo("a", Decimal("1.5"))
EqualTo("a", 1) == EqualTo("a", 1), EqualTo("a", 1) == NotEqualTo("a", 1), LongType() == DateType()
BucketTransform(4), str(TruncateTransform(3)), FixedType(2), str(VoidTransform())
"""


@pytest.mark.parametrize("code", PRINTED.strip().splitlines())
def test_prints_alike(both, code):
    ours, theirs = (evaluate(code) for evaluate in both)
    assert str(ours) == str(theirs)
    assert repr(ours) == repr(theirs)


SCANS = """
table.scan()
table.scan(snapshot_id=first.snapshot_id)
table.scan().use_ref("early")
table.scan(selected_fields=("place.town", "name", "id"))
table.scan("ID >= 100", ("Name",), case_sensitive=False)
table.scan().filter("id > 5").filter(LessThan("id", 50)).select("id", "paid").select("id")
table.scan("ID = 3").with_case_sensitive(False).update(selected_fields=("id",))
table.scan(row_filter="seen > '2025-03-04T00:00:00+00:00'")
table.scan(And(GreaterThanOrEqual("seen", "2025-03-02T00:00:00+00:00"), NotEqualTo("gone", True)))
table.scan("name LIKE 'guest 1%' OR name IS NULL OR id IN (2, 3) OR place.town = 't1'")
table.scan(LessThan("seen", START + timedelta(hours=30)) & ~EqualTo("id", 4))
table.scan(GreaterThan("local", datetime(2025, 3, 1, 1)))
table.scan(LessThanOrEqual("born", date(1969, 12, 31)) | EqualTo("opens", time(5)))
table.scan(In("paid", [Decimal("0.25"), Decimal("3.00")]) | EqualTo("raw", b"c"))
table.scan(IsNaN("score") | LessThan("score", 2.5))
table.scan(Not(Or(NotIn("id", [1, 2, 3]), NotStartsWith("name", "guest"))))
table.scan(AlwaysFalse())
"""


@pytest.mark.parametrize("code", SCANS.strip().splitlines())
def test_scans_alike(both, code):
    ours, theirs = (evaluate(code).to_arrow() for evaluate in both)
    assert ours.schema.names == theirs.schema.names
    assert rows_of(ours) == rows_of(theirs)
    assert (ours.num_rows == 0) == ("AlwaysFalse" in code)


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("catalog.load_table('site.visit')", "NoSuchTableError"),
        ("catalog.drop_table('site.visit')", "NoSuchTableError"),
        ("catalog.list_tables('nowhere')", "NoSuchNamespaceError"),
        ("catalog.list_namespaces('nowhere')", "NoSuchNamespaceError"),
        ("catalog.create_table('nowhere.t', table.schema())", "NoSuchNamespaceError"),
        ("catalog.create_table('site.visits', table.schema())", "TableAlreadyExistsError"),
        ("catalog.create_namespace('site')", "NamespaceAlreadyExistsError"),
        ("catalog.drop_namespace('site')", "NamespaceNotEmptyError"),
        ("table.scan('nome = 1').to_arrow()", "ValueError"),
        ("table.scan(selected_fields=('nome',)).to_arrow()", "ValueError"),
        ("table.scan(snapshot_id=1).to_arrow()", "ValueError"),
        ("table.scan().use_ref('late')", "ValueError"),
        ("table.schema().find_field('nome')", "ValueError"),
        ("EqualTo('id', None)", "TypeError"),
        ("StaticTable.from_metadata(table.location() + '/1.metadata.json')", "FileNotFoundError"),
    ],
)
def test_raises_alike(both, code, error):
    for evaluate in both:
        with pytest.raises(evaluate(error)):
            evaluate(code)


def test_filters_by_uuid_and_by_long_chains(both):
    ours, _ = both
    assert ours("table.scan(EqualTo('token', UUID(int=5))).to_arrow()['id'].to_pylist()") == [5]
    chain = reduce(ours("Or"), ours("[EqualTo('id', n) for n in range(100, 2100)]"))
    assert ours("table").scan(chain).count() == 20


def test_expressions_are_values(both):
    expression = both[0]("Not(In('a', [1, 2]) & IsNull('b')) | LessThan('c', START)")
    assert pickle.loads(pickle.dumps(expression)) in {expression}
    with pytest.raises(dataclasses.FrozenInstanceError):
        expression.left = None


def test_lists_files_alike(catalog, their_catalog):
    m = SimpleNamespace(**names_of("calve"))
    rows = pa.table({"id": [1, 2, None], "city": ["Oslo", "Rome", None], "seen": [START] * 3})
    spec = m.PartitionSpec(
        m.PartitionField(2, 1000, m.TruncateTransform(1), "initial"),
        m.PartitionField(3, 1001, m.DayTransform(), "day"),
    )
    table = catalog.create_table("shop.t", rows.schema, partition_spec=spec)
    table.append(rows)
    ours, theirs = table.inspect.files(), their_catalog.load_table("shop.t").inspect.files()
    assert ours.num_rows == 3
    assert rows_of(ours) == rows_of(theirs)


def test_each_sees_the_others_changes(catalog, their_catalog, orders):
    theirs = their_catalog.load_table("shop.orders")
    theirs.append(pa.table({"id": [300], "city": ["Oslo"]}))
    assert orders.scan().count() == 300
    assert orders.refresh().scan().count() == 301
    catalog.rename_table("shop.orders", "shop.sales")
    catalog.register_table("shop.again", orders.metadata_location)
    assert sorted(their_catalog.list_tables("shop")) == [("shop", "again"), ("shop", "sales")]
    assert their_catalog.load_table("shop.again").scan().count() == 301
    their_catalog.drop_table("shop.again")
    catalog.drop_table("shop.sales")
    catalog.drop_namespace("shop")
    assert their_catalog.list_namespaces() == []


@pytest.mark.parametrize("package", ["calve", "pyiceberg"])
def test_configuration_comes_from_file_and_environment(package, orders, settings, tmp_path):
    (tmp_path / ".pyiceberg.yaml").write_text(
        f"default-catalog: lake\ncatalog:\n  lake:\n    uri: {settings['uri']}\n    colour: red\n"
    )
    script = f"""
from {package}.catalog import load_catalog
catalog = load_catalog()
print(catalog.name, catalog.properties["colour"], catalog.load_table("shop.orders").scan().count())
"""
    variables = {"PYICEBERG_HOME": str(tmp_path), "PYICEBERG_CATALOG__LAKE__COLOUR": "blue"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | variables)
    assert printed == b"lake blue 300\n"
