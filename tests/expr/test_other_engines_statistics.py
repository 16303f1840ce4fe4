"""Manifests where DuckDB or Java, which Spark, Flink and Trino use, departs from the spec."""

import json

import fastavro
import pyarrow.parquet as pq
import pytest

UUIDS = ["10000000-0000-4000-8000-000000000000", "90000000-0000-4000-8000-000000000000"]


def read_avro(calve, pattern):
    [path] = calve.location().glob(f"metadata/{pattern}")
    with path.open("rb") as file:
        reader = fastavro.reader(file)
        return path, reader, list(reader)


def member(record, name):
    return next(field["type"] for field in record["fields"] if field["name"] == name)


def test_a_null_struct_that_the_counts_leave_out_is_still_null(calve):
    calve.export("FROM (VALUES (0, {'x': 1.5::DOUBLE}), (1, NULL)) t(id, s)")
    path, reader, [entry] = read_avro(calve, "*.manifest.avro")
    for counts in ["value_counts", "null_value_counts"]:
        entry["data_file"][counts][-1]["value"] -= 1
    with path.open("wb") as file:
        fastavro.writer(file, reader.writer_schema, [entry])
    assert calve.ids("--filter", "s.x > 0") == [0]
    assert calve.ids("--filter", "s.x IS NULL") == [1]


def test_no_range_of_uuids_is_recorded_as_java_compares_them_signed(calve):
    query = f"SELECT 7 AS id, unnest({UUIDS})::UUID AS u, unnest({UUIDS})::UUID AS p FROM range(1)"
    calve.export(query)
    _, _, [entry] = read_avro(calve, "*.manifest.avro")
    assert [bound["key"] for bound in entry["data_file"]["lower_bounds"]] == [1]
    assert not pq.read_metadata(calve.data_files()[0]).row_group(0).column(1).statistics.has_min_max

    calve.export(query, "PARTITION BY p", table="db.parted")
    calve.export(query, table="db.parted", ifDirExists="append")
    table = calve.pyiceberg("db.parted")
    assert [m.partitions for m in table.current_snapshot().manifests(table.io)] == [None, None]
    assert calve.ids("--filter", f"p = '{UUIDS[1]}'", table="db.parted") == [7, 7]


@pytest.mark.parametrize("place", [0, 1])
def test_duckdb_adds_the_partition_fields_of_other_specs_as_nulls(calve, place):
    calve.export("SELECT 7 AS id, 'a' AS kind", "PARTITION BY kind")
    path, reader, [entry] = read_avro(calve, "*.manifest.avro")
    schema = json.loads(reader.metadata["avro.schema"])
    partition = member(member(schema, "data_file"), "partition")
    partition["fields"].insert(place, {"name": "old", "type": ["null", "string"], "field-id": 1001})

    def rewrite(value):
        entry["data_file"]["partition"]["old"] = value
        with path.open("wb") as file:
            fastavro.writer(file, schema, [entry])

    rewrite(None)
    assert calve.ids("--filter", "kind = 'a'") == [7]
    assert calve.ids("--filter", "kind IS NULL") == []
    rewrite("b")
    calve.refuses("scan", "db.t", saying=[path.name, "partition"])
