"""The files of an export: codecs, sizes, order, and what other engines need of them."""

import json
import os

import fastavro
import numpy as np
import pyarrow.parquet as pq
import pytest
from support.command import export_statement
from support.samples import NESTED, PRIMITIVES, query_of
from support.values import differences

MIB = 1 << 20
NOISE = "SELECT range AS id, hash(range)::DOUBLE AS a, md5(range::VARCHAR) AS b FROM range(400000)"


def read_avro(path):
    with open(path, "rb") as file:
        reader = fastavro.reader(file)
        return reader.metadata, list(reader)


def objects_in(node):
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    for child in node if isinstance(node, list) else []:
        yield from objects_in(child)


def test_a_first_export_leaves_the_documented_files(calve, duck):
    target = "icebergCatalog='filesystem', directory='out/my table'"
    assert calve.run(
        "sql", f"EXPORT TO PARQUET ({target}) AS SELECT 7 AS id", "--format", "csv"
    ) == (b"Rows Exported\n1\n")
    root = calve.directory / "out/my table"
    patterns = ["*.manifest.avro", "*.manifest-list.avro", "v1.metadata.json", "version-hint.text"]
    patterns = ["data/*.parquet"] + [f"metadata/{pattern}" for pattern in patterns]
    assert [len(list(root.glob(pattern))) for pattern in patterns] == [1] * 5
    assert sum(path.is_file() for path in root.rglob("*")) == 5
    assert duck.sql(f"FROM iceberg_scan('{root}')").fetchall() == [(7,)]


@pytest.mark.parametrize("codec", [None, "zstd", "snappy", "GZIP", "brotli", "uncompressed"])
def test_codecs(calve, duck, codec):
    query = "SELECT range AS id, md5(range::VARCHAR) AS text FROM range(3000)"
    calve.export(query, **({"compression": codec} if codec else {}))
    chunk = pq.read_metadata(calve.data_files()[0]).row_group(0).column(1)
    assert chunk.compression == (codec or "zstd").upper()
    by_duckdb = duck.sql(f"FROM iceberg_scan('{calve.location()}')").to_arrow_table()
    for actual in (calve.scan(), calve.pyiceberg().scan().to_arrow(), by_duckdb):
        assert actual.to_pydict() == duck.sql(query).to_arrow_table().to_pydict()


@pytest.mark.parametrize("over", ["", "ORDER BY b", "PARTITION BY bucket(2, id)"])
def test_files_are_near_their_target_size(calve, over):
    calve.export(NOISE, over, fileSizeMB=2)
    sizes = sorted(path.stat().st_size for path in calve.data_files())
    assert len(sizes) >= 4
    assert all(1.5 * MIB < size < 3 * MIB for size in sizes[2:]), sizes
    assert calve.ids() == list(range(400000))


def test_row_groups_are_near_their_target_size(calve):
    calve.export(NOISE, rowGroupSizeMB=2, compression="uncompressed")
    [task] = calve.pyiceberg().scan().plan_files()
    footer = pq.read_metadata(task.file.file_path)
    groups = [footer.row_group(i) for i in range(footer.num_row_groups)]
    assert len(groups) > 4
    assert all(MIB < group.total_byte_size < 3 * MIB for group in groups[:-1])
    starts = [g.column(0).dictionary_page_offset or g.column(0).data_page_offset for g in groups]
    assert task.file.split_offsets == starts
    assert task.file.file_size_in_bytes == os.path.getsize(task.file.file_path)


@pytest.mark.parametrize("direction", ["ASC NULLS FIRST", "DESC NULLS LAST", "DESC NULLS FIRST"])
def test_order_by_sorts_every_type_as_sql_does(calve, duck, direction):
    names = ["bool", "i64", "u64", "d9", "d38", "dt", "tz", "text", "bytes", "uid", "f64"]
    query = query_of({name: PRIMITIVES[name] for name in names} | {"lists": NESTED["lists"]})
    rows = duck.sql(query).to_arrow_table()
    script = [
        export_statement(query, f"ORDER BY {name} {direction}, id DESC", table=f"db.{name}")
        for name in names
    ]
    calve.run("sql", stdin=";".join(script).encode())
    for name in names:
        # Iceberg puts -0.0 before 0.0, where SQL sees a tie.
        zeros = f"signbit(f64) = false {direction}," if name == "f64" else ""
        order = f"{name} {direction}, {zeros} id DESC"
        expected = duck.sql(f"SELECT id FROM ({query}) ORDER BY {order}").to_arrow_table()["id"]
        actual = pq.ParquetFile(calve.data_files(f"db.{name}")[0]).read()
        assert differences(actual, rows.take(expected), order=None) == [], name


def test_order_by_sorts_each_partition_and_is_recorded(calve):
    query = "SELECT range AS id, range % 3 AS k, range * 7919 % 10007 AS v FROM range(9000)"
    calve.export(query, "PARTITION BY k ORDER BY v DESC")
    table = calve.pyiceberg()
    [field] = table.sort_order().fields
    assert (field.source_id, field.direction.value) == (3, "desc")
    tasks = list(table.scan().plan_files())
    assert [task.file.sort_order_id for task in tasks] == [table.sort_order().order_id] * 3
    for task in tasks:
        values = pq.ParquetFile(task.file.file_path).read()["v"].to_pylist()
        assert values == sorted(values, reverse=True)


@pytest.mark.parametrize("over", ["PARTITION BY k ORDER BY v", "PARTITION BY k"])
@pytest.mark.memory
def test_more_rows_than_fit_in_memory(calve, over):
    rows = 1_200_000
    query = f"""SELECT range AS id, range % 40 AS k, range * 7919 % {rows} AS v,
                       [range] AS l, repeat('x', 1000) || range AS wide FROM range({rows})"""
    assert 0 < calve.peak_bytes("sql", export_statement(query, over)) < 2**30
    assert list(calve.scratch.iterdir()) == []
    assert len(calve.data_files()) == 40
    for path in calve.data_files() if "ORDER" in over else []:
        assert (np.diff(pq.ParquetFile(path).read(["v"])["v"].to_numpy()) > 0).all()
    intact = f"v = id * 7919 % {rows} AND l = [id] AND wide[1001:] = id::VARCHAR"
    answer = calve.rows("sql", f"SELECT count(DISTINCT id) AS n FROM db.t WHERE {intact}")
    assert answer == [{"n": rows}]


def test_manifests_are_what_strict_readers_expect(calve):
    query = "SELECT DATE '2020-01-02' AS d, [{'a': 1}] AS l, MAP {1: 2} AS m"
    calve.export(query, "PARTITION BY day(d)")
    metadata = calve.metadata()
    [snapshot] = metadata["snapshots"]
    assert metadata["last-column-id"] == 7
    totals = ["records", "files-size", "data-files", "delete-files"]
    for total in [*totals, "position-deletes", "equality-deletes"]:
        assert snapshot["summary"][f"total-{total}"].isdigit()
    list_header, [manifest] = read_avro(snapshot["manifest-list"])
    header, [entry] = read_avro(manifest["manifest_path"])
    assert manifest["manifest_length"] == os.path.getsize(manifest["manifest_path"])
    assert json.loads(header["schema"]) == metadata["schemas"][0]
    assert json.loads(header["partition-spec"]) == metadata["partition-specs"][0]["fields"]
    assert (header["format-version"], header["content"]) == ("2", "data")
    assert "distinct_counts" not in entry["data_file"]
    nodes = list(objects_in([json.loads(h["avro.schema"]) for h in (header, list_header)]))
    assert [node for node in nodes if list(node) == ["type"]] == []
    assert all("field-id" in field for node in nodes for field in node.get("fields", []))
    [day] = [node for node in nodes if node.get("field-id") == 1000]
    assert day["type"] == ["null", {"type": "int", "logicalType": "date"}]


def test_an_unpartitioned_table_has_empty_lists_not_nulls(calve):
    calve.export("SELECT 1 AS id")
    metadata = calve.metadata()
    _, [manifest] = read_avro(metadata["snapshots"][0]["manifest-list"])
    assert manifest["partitions"] == metadata["partition-specs"][0]["fields"] == []
    assert read_avro(manifest["manifest_path"])[0]["partition-spec"] == "[]"


def test_parquet_has_field_ids_small_decimals_and_version_1_pages(calve, duck):
    decimals = {name: PRIMITIVES[name] for name in ("d9", "d10", "d18", "d19")}
    calve.export(query_of(decimals | NESTED), compression="uncompressed")
    [path] = calve.data_files()
    footer = pq.read_metadata(path)
    physical = [footer.schema.column(i).physical_type for i in range(1, 5)]
    assert physical == ["INT32", "INT64", "INT64", "FIXED_LEN_BYTE_ARRAY"]
    ids = duck.sql(f"SELECT field_id FROM parquet_schema('{path}') WHERE field_id NOT NULL")
    assert sorted(i for (i,) in ids.fetchall()) == [
        *range(1, calve.metadata()["last-column-id"] + 1)
    ]
    content = path.read_bytes()
    for i in range(footer.num_columns):
        # A page header starts with its type, in Thrift: field 1 holds 0 for DATA_PAGE.
        assert content[footer.row_group(0).column(i).data_page_offset :].startswith(b"\x15\x00")


def test_partition_names_are_escaped_for_avro(calve):
    query = 'SELECT 1 AS "row", 2 AS "1a", 3 AS "😎", 4 AS "a b", 5 AS v'
    calve.export(query, 'PARTITION BY "row", "1a", "😎", "a b"')
    [manifest] = calve.location().glob("metadata/*.manifest.avro")
    _, [entry] = read_avro(manifest)
    expected = {"_x23row": 1, "_1a": 2, "_xD83D_xDE0E": 3, "a_x20b": 4}
    assert entry["data_file"]["partition"] == expected
    assert list(calve.pyiceberg().scan().to_arrow().to_pylist()[0].values()) == [1, 2, 3, 4, 5]


def test_names_that_collide_in_avro_stay_apart(calve):
    calve.export('SELECT 1 AS "1a", 2 AS _1a', 'PARTITION BY "1a", _1a')
    [manifest] = calve.location().glob("metadata/*.manifest.avro")
    _, [entry] = read_avro(manifest)
    assert list(entry["data_file"]["partition"].values()) == [1, 2]
