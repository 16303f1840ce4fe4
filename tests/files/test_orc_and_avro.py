"""Data files in ORC, which Arrow writes, and in Avro, which fastavro writes."""

from collections import Counter
from datetime import UTC, date, datetime, time
from decimal import Decimal
from itertools import count
from random import Random
from uuid import UUID, uuid4

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from calve import sql, types
from calve.exceptions import UnsupportedError
from calve.manifest import DataFile
from calve.schema import Schema
from calve.typedef import Record
from pyarrow import orc
from support.changes import EVERYTHING, assert_rows, frame, local, read_with_calve, tuples, usual
from support.random_data import random_table
from support.values import differences

AVRO_TYPES = {
    "binary": "bytes",
    "date": {"type": "int", "logicalType": "date"},
    "time": {"type": "long", "logicalType": "time-micros"},
    "timestamp": {"type": "long", "logicalType": "local-timestamp-micros"},
    "timestamptz": {"type": "long", "logicalType": "timestamp-micros"},
}
names = map("n{}".format, count())


def avro_type(kind):
    if isinstance(kind, types.StructType):
        fields = [
            {"name": f"f{f.field_id}", "field-id": f.field_id, "type": optional(f.field_type)}
            for f in reversed(kind.fields)
        ]
        return {"type": "record", "name": next(names), "fields": fields}
    if isinstance(kind, types.ListType):
        return {"type": "array", "items": optional(kind.element_type)}
    if isinstance(kind, types.MapType):
        pair = avro_type(types.StructType(kind.value_field, kind.key_field))
        return {"type": "array", "logicalType": "map", "items": pair}
    if isinstance(kind, types.DecimalType):
        digits = {"precision": kind.precision, "scale": kind.scale}
        return {"type": "bytes", "logicalType": "decimal"} | digits
    if isinstance(kind, types.FixedType | types.UUIDType):
        return {
            "type": "fixed",
            "name": next(names),
            "size": 16 if str(kind) == "uuid" else len(kind),
        }
    return AVRO_TYPES.get(str(kind), str(kind))


def optional(kind):
    return ["null", avro_type(kind)]


def avro_value(scalar, kind):
    if not scalar.is_valid:
        return None
    if isinstance(kind, types.StructType):
        return {
            f"f{f.field_id}": avro_value(scalar[i], f.field_type) for i, f in enumerate(kind.fields)
        }
    if isinstance(kind, types.ListType):
        return [avro_value(item, kind.element_type) for item in scalar.values]
    if isinstance(kind, types.MapType):
        pair = types.StructType(kind.key_field, kind.value_field)
        return [avro_value(entry, pair) for entry in scalar.values]
    value = scalar.value if pa.types.is_temporal(scalar.type) else scalar.as_py()
    return value.bytes if isinstance(value, UUID) else value


def write_avro(path, rows, schema):
    row = types.StructType(*map(schema.find_field, rows.column_names))
    records = (avro_value(each, row) for each in rows.to_struct_array())
    with path.open("wb") as file:
        fastavro.writer(file, avro_type(row), records, "deflate")


def with_orc_ids(field):
    kind = field.type
    if pa.types.is_struct(kind):
        kind = pa.struct(map(with_orc_ids, kind))
    elif pa.types.is_map(kind):
        kind = pa.map_(kind.key_field, with_orc_ids(kind.item_field))
    elif pa.types.is_list(kind):
        kind = pa.list_(with_orc_ids(kind.value_field))
    return pa.field(field.name, kind, metadata={"iceberg.id": field.metadata[b"PARQUET:field_id"]})


def write_orc(path, rows, schema):
    fields = [with_orc_ids(schema.as_arrow().field(name)) for name in rows.column_names]
    orc.write_table(rows.cast(pa.schema(fields)), path, compression="zstd", stripe_size=1 << 20)


def add(table, file_format, rows, partition=(), write=None):
    path = local(table.location()) / f"{uuid4()}.{file_format}"
    (write or globals()[f"write_{file_format}"])(path, rows, table.schema())
    file = DataFile.from_args(
        file_path=str(path),
        file_format=file_format,
        partition=Record(*partition),
        record_count=len(rows),
        file_size_in_bytes=path.stat().st_size,
    )
    with table.transaction() as change, change.update_snapshot().fast_append() as update:
        update.append_data_file(file)
    return path


@pytest.fixture(params=["orc", "avro"])
def file_format(request):
    return request.param


@pytest.mark.parametrize("seed", range(6))
def test_random_tables_in_avro(catalog, seed):
    rows = random_table(Random(seed), 200)
    written, table = (catalog.create_table(f"db.{name}", rows.schema) for name in "ab")
    written.append(rows)
    expected = written.scan().to_arrow()
    add(table, "avro", expected)
    read = table.scan().to_arrow()
    read.validate(full=True)
    assert differences(read, expected) == []


def test_each_type_alone_and_nested(catalog, file_format):
    values = {
        "bool": pa.array([True, False]),
        "int": pa.array([-(2**31), 7], pa.int32()),
        "long": pa.array([2**63 - 1, -1]),
        "float": pa.array([0.1, float("nan")], pa.float32()),
        "double": pa.array([-0.0, 1e300]),
        "narrow": pa.array([Decimal("-1.25"), 0], pa.decimal128(9, 2)),
        "wide": pa.array([Decimal(1 - 10**38), 1], pa.decimal128(38, 0)),
        "date": pa.array([date(1, 1, 1), date(9999, 12, 31)]),
        "instant": pa.array([datetime(y, 1, 2, 3, 4, 5, 6, UTC) for y in (1900, 2200)]),
        "text": pa.array(["", "é" * 300]),
        "bytes": pa.array([b"\xff", b""]),
    }
    if file_format == "avro":
        values |= {"time": pa.array([time(0), time(23, 59, 59, 1)])}
    columns = {
        name: pa.concat_arrays([each, pa.nulls(2, each.type)]) for name, each in values.items()
    }
    absent, offsets = pa.array([False, True, False, False]), pa.array([0, 3, 3, 3, 4], pa.int32())
    whole = pa.StructArray.from_arrays(list(columns.values()), list(columns), mask=absent)
    columns |= {
        "id": pa.array(range(4)),
        "struct": whole,
        "list": pa.ListArray.from_arrays(offsets, whole, mask=absent),
        "map": pa.MapArray.from_arrays(offsets, list("abcd"), whole, mask=absent),
    }
    rows = pa.table(columns)
    table = catalog.create_table("db.t", rows.schema)
    add(table, file_format, rows)
    assert differences(table.scan().to_arrow(), rows) == []
    assert table.scan("struct.text = ''", ("id", "struct.int")).to_arrow().to_pylist() == [
        {"id": 0, "struct": {"int": -(2**31)}}
    ]


def test_columns_go_by_id_with_defaults_promotions_and_partitions(create, file_format):
    table = create(by="kind", properties={"format-version": 3})
    add(table, file_format, frame(usual([0, 2])).drop_columns("kind"), partition=["a"])
    with table.update_schema() as update:
        update.rename_column("id", "key").update_column("n", types.LongType())
        update.add_column("since", types.DateType(), default_value=date(2020, 1, 2))
    table.update_schema().add_column("id", types.LongType()).commit()
    expected = [(*row, date(2020, 1, 2), None) for row in usual([0, 2])]
    assert tuples(table.scan().to_arrow()) == Counter(expected)
    assert tuples(table.scan("n > 0", ("_pos", "_row_id")).to_arrow()) == Counter([(1, 1)])


def test_a_required_field_of_a_null_struct_is_not_null(catalog, file_format):
    inner = pa.field("b", pa.struct([pa.field("c", pa.int64(), False)]), False)
    rows = pa.table({"a": pa.array([None, {"b": {"c": 1}}], pa.struct([inner]))})
    table = catalog.create_table("db.t", rows.schema)
    add(table, file_format, rows)
    read = table.scan().to_arrow()
    pq.write_table(read, pa.BufferOutputStream())
    assert read.to_pylist() == rows.to_pylist()


def test_missing_time_zones_are_no_damage(calve, catalog):
    rows = pa.table({"at": [datetime(2025, 1, 1)]})
    add(catalog.create_table("db.t", rows.schema), "orc", rows)
    calve.environment["TZDIR"] = str(calve.scratch)
    calve.refuses("scan", "db.t", saying=["tzdata"])


def test_a_file_of_hive_goes_by_the_name_mapping(create):
    table = create()
    add(table, "orc", frame(usual([1])), write=lambda path, rows, _: orc.write_table(rows, path))
    with pytest.raises(NotImplementedError, match="name-mapping"):
        table.scan().to_arrow()
    mapping = {"schema.name-mapping.default": table.schema().name_mapping.model_dump_json()}
    table.transaction().set_properties(mapping).commit_transaction()
    assert_rows(table, usual([1]), readers=[read_with_calve])


def test_changes_and_compaction_rewrite_them_as_parquet(catalog, create, file_format, style):
    table = create(properties=style)
    for first in range(0, 18, 3):
        add(table, file_format, frame(usual(range(first, first + 3))))
    table.delete("id = 1")
    table.upsert(frame([(4, "new", 0)]), ["id"])
    sql("UPDATE db.t SET n = -1 WHERE id = 7", catalog=catalog)
    expected = [*usual(set(range(18)) - {1, 4, 7}), (4, "new", 0), (7, "b", -1)]
    assert_rows(table, expected, readers=[read_with_calve])
    table.maintain(keep_snapshots=1, **EVERYTHING)
    assert set(table.inspect.files()["file_format"].to_pylist()) == {"PARQUET"}
    assert_rows(table, expected)


def test_a_large_file_is_read_in_parts(catalog, file_format):
    rows = pa.table({"id": range(300_000)})
    table = catalog.create_table(
        "db.t", rows.schema, properties={"write.delete.mode": "merge-on-read"}
    )
    add(table, file_format, rows)
    table.delete("id IN (0, 140000, 299999)")
    read = table.scan(selected_fields=("id", "_pos")).to_arrow()
    assert read["id"].equals(read["_pos"])
    assert read["id"].to_pylist() == [n for n in range(1, 299_999) if n != 140_000]


def test_a_file_that_is_cut_short_or_has_another_type_is_refused(create, file_format):
    table = create()
    path = add(table, file_format, frame(usual(range(50))))
    whole = path.read_bytes()
    for size in range(0, len(whole), 23):
        path.write_bytes(whole[:size])
        with pytest.raises(OSError, match=path.name):
            table.scan().to_arrow()
    texts = table.catalog.create_table("db.texts", pa.schema({"id": pa.string()}))
    path.write_bytes(add(texts, file_format, pa.table({"id": ["1"] * 50})).read_bytes())
    with pytest.raises(OSError, match="'id' as a type that is not long"):
        table.scan().to_arrow()


def test_a_small_file_cannot_ask_for_any_amount_of_memory(catalog):
    rows = pa.table({"text": pa.DictionaryArray.from_arrays([0] * 1100, ["x" * 2**20])})
    table = catalog.create_table("db.t", pa.schema({"text": pa.string()}))

    def write(path, rows, schema):
        field = with_orc_ids(schema.as_arrow().field(0))
        with orc.ORCWriter(path, dictionary_key_size_threshold=1, compression="zstd") as writer:
            for batch in rows.to_batches(50):
                writer.write(pa.table(batch).cast(pa.schema([field])))

    add(table, "orc", rows, write=write)
    with pytest.raises(NotImplementedError, match="more than 1024 MiB"):
        table.scan().to_arrow()


def test_variants_and_shapes(catalog, file_format):
    kinds = types.VariantType(), types.GeometryType()
    schema = Schema(*(types.NestedField(n, f"f{n}", kind) for n, kind in enumerate(kinds, 1)))
    table = catalog.create_table("db.t", schema, properties={"format-version": "3"})
    point = b"\1\1\0\0\0" + bytes(16)
    rows = [{"f1": None, "f2": point}]
    rows += [{"f1": {"value": b"\2\1\0\0\2\x0c\7", "metadata": b"\1\1\0\1a"}, "f2": None}]

    def write(path, *_):
        if file_format == "orc":
            parts = pa.struct({"value": pa.binary(), "metadata": pa.binary()})
            kinds = enumerate([parts, pa.binary()], 1)
            fields = [pa.field(f"f{n}", kind, metadata={"iceberg.id": str(n)}) for n, kind in kinds]
            return orc.write_table(pa.Table.from_pylist(rows, pa.schema(fields)), path)
        parts = [{"name": name, "type": "bytes"} for name in ("value", "metadata")]
        kinds = enumerate([{"type": "record", "name": "v", "fields": parts}, "bytes"], 1)
        fields = [{"name": f"f{n}", "field-id": n, "type": ["null", kind]} for n, kind in kinds]
        with path.open("wb") as file:
            fastavro.writer(file, {"type": "record", "name": "r", "fields": fields}, rows)

    add(table, file_format, rows, write=write)
    assert table.scan().to_arrow().to_pylist() == rows
    assert table.scan("intersects_box(f2, 0, 0, 1, 1)").count() == 1
    found = sql("SELECT f1.a::INT AS a FROM db.t WHERE f1.a::INT > 6", catalog=catalog)
    assert found.to_pylist() == [{"a": 7}]


def test_the_limits_on_a_files_schema(catalog, file_format):
    table = catalog.create_table("db.t", pa.schema({"id": pa.int64()}))

    def write(path, *_):
        if file_format == "orc":
            deep = pa.array([1])
            for _ in range(101):
                deep = pa.StructArray.from_arrays([deep], ["a"])
            return orc.write_table(pa.table({"a": deep}), path)
        fields = [{"name": "id", "field-id": 1, "type": "long"}]
        record = {"type": "record", "name": "r", "fields": fields}
        with path.open("wb") as file:
            fastavro.writer(file, record, [{"id": 1}], metadata={"note": "x" * (4 << 20)})

    add(table, file_format, [1], write=write)
    with pytest.raises(UnsupportedError, match="100 levels" if file_format == "orc" else "4 MiB"):
        table.scan().to_arrow()


def test_parquets_null_type_fits_any_column(catalog):
    table = catalog.create_table("db.t", pa.schema({"s": pa.string(), "l": pa.list_(pa.float64())}))

    def field(name, kind, id):
        return pa.field(name, kind, metadata={"PARQUET:field_id": str(id)})

    schema = pa.schema(
        [field("s", pa.null(), 1), field("l", pa.list_(field("e", pa.null(), 3)), 2)]
    )
    rows = pa.Table.from_pylist([{"s": None, "l": [None, None]}, {"s": None, "l": None}], schema)
    add(table, "parquet", rows, write=lambda path, *_: pq.write_table(rows, path))
    assert table.scan().to_arrow().to_pylist() == rows.to_pylist()
    assert table.scan("s = 'a' OR s IS NULL").count() == 2
