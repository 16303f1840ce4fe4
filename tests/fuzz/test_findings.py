"""Files that pass their checksums and hold the impossible, as the fuzzer makes them."""

import json
import resource
import struct
import zlib

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from calve.exceptions import CalveError
from support.spec_tables import SpecTable, column, encode, partition_by

COLUMNS = [column(1, "id"), column(2, "n", "int")]
LAST = 2**63 - 1


@pytest.fixture
def theirs(tmp_path):
    table = SpecTable(tmp_path / "warehouse", COLUMNS)
    table.add({"id": [1, 2, 3]})
    return table


def refused(action, saying, kind="corrupt"):
    with pytest.raises(CalveError, match=saying) as caught:
        action()
    assert caught.value.kind == kind


def edit_entry(theirs, changes):
    path = theirs.manifests[0][500]
    with open(path, "rb") as file:
        reader = fastavro.reader(file)
        [entry] = reader
    entry["f2"] |= changes
    with open(path, "wb") as file:
        fastavro.writer(file, json.loads(reader.metadata["avro.schema"]), [entry])


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("long", "8 bytes!"),
        ("string", 7),
        ("int", 2**32 + 7),
        ("double", 7),
        ("boolean", 7),
        ("decimal(9, 2)", 7),
        ("fixed[3]", "four"),
    ],
)
def test_a_partition_value_of_another_type(tmp_path, kind, value):
    theirs = SpecTable(tmp_path, [column(1, "id"), column(2, "p", kind)], [partition_by(2)])
    theirs.add({"id": [1]}, partition=[value])
    refused(theirs.publish().scan().to_arrow, "partition field 'p1000' is no")


@pytest.mark.parametrize("field", ["f103", "f104"])
@pytest.mark.parametrize("count", [LAST, -LAST])
def test_an_impossible_count_in_a_manifest(theirs, field, count):
    edit_entry(theirs, {field: count})
    refused(theirs.publish().scan().count, "impossible count")


@pytest.mark.parametrize(
    "counters",
    [
        {"last-sequence-number": LAST},
        {"last-updated-ms": LAST},
        {"last-column-id": 2**31 - 1},
        {"format-version": 3, "next-row-id": LAST},
    ],
    ids=str,
)
def test_a_counter_never_wraps_around(calve, theirs, counters):
    theirs.metadata |= counters
    theirs.publish()
    calve.refuses("append", "db.t", "--evolve", stdin=b'{"id": 4, "new": 1}', saying=["no room"])
    assert calve.ids() == [1, 2, 3]


@pytest.mark.parametrize("number", [2**32, 1e30, -1e30])
def test_a_number_too_large_for_its_field(theirs, number):
    theirs.metadata["current-schema-id"] = number
    refused(theirs.publish, "too large for its field")


def test_an_impossible_time_or_total_is_left_out(calve, theirs):
    theirs.publish({"operation": "append", "total-records": str(LAST)})
    theirs.metadata["snapshots"][0]["timestamp-ms"] = -LAST
    calve.metadata_file().write_text(json.dumps(theirs.metadata))
    calve.run("append", "db.t", stdin=b'{"id": 4}')
    first, second = calve.rows("history", "db.t")
    assert (first["committed_at"], second["total_records"]) == (None, None)


def test_a_fixed_type_of_gigabytes(theirs):
    theirs.evolve([*COLUMNS, column(3, "wide", "fixed[2147483647]")])
    table = theirs.publish()
    refused(table.scan().to_arrow, "longer than 1 MiB", "unsupported")
    assert table.scan(selected_fields=("id",)).to_arrow().num_rows == 3


def test_a_deletion_vector_out_of_order(calve):
    calve.export("SELECT range AS id FROM range(9)", formatVersion=3)
    calve.run("alter", "db.t", "--property", "write.delete.mode=merge-on-read")
    calve.run("delete", "db.t", "--filter", "id IN (2, 6)")
    [path] = calve.location().rglob("*.puffin")
    puffin = path.read_bytes()
    end = 8 + int.from_bytes(puffin[4:8], "big")
    body = puffin[8:end].replace(struct.pack("<HH", 2, 6), struct.pack("<HH", 6, 2))
    path.write_bytes(puffin[:8] + body + struct.pack(">I", zlib.crc32(body)) + puffin[end + 4 :])
    calve.refuses("scan", "db.t", saying=[path.name, "no valid bitmap"])


def replace_in_footer(path, old, new):
    file = path.read_bytes()
    start = len(file) - 8 - int.from_bytes(file[-8:-4], "little")
    assert old in file[start:-8]
    footer = file[start:-8].replace(old, new)
    path.write_bytes(file[:start] + footer + struct.pack("<I", len(footer)) + b"PAR1")


def test_an_impossible_size_in_a_footer(theirs):
    [path] = theirs.root.glob("*.parquet")
    size = pq.read_metadata(path).row_group(0).column(0).total_compressed_size
    replace_in_footer(path, b"\x16" + encode("long", size), b"\x16" + encode("long", LAST))
    refused(theirs.publish().scan().to_arrow, "impossible count")


def test_a_parquet_group_without_fields(theirs):
    theirs.evolve([column(1, "id", {"type": "struct", "fields": [column(2, "n")]})])
    [path] = theirs.root.glob("*.parquet")
    # The column loses its type, which leaves a group.
    replace_in_footer(path, b"\x15\x04\x25\x02\x18\x02id", b"\x35\x02\x18\x02id")
    # Its sort order goes too, or Arrow would refuse the file first.
    replace_in_footer(path, b"\x19\x1c\x1c\x00\x00", b"\x19\x0c")
    refused(theirs.publish().scan().to_arrow, "has no fields")


def test_a_page_larger_than_its_column(theirs):
    [path] = theirs.root.glob("*.parquet")
    file = path.read_bytes()
    assert file.startswith(b"PAR1\x15\x04\x15\x30")
    path.write_bytes(file[:7] + encode("long", 2**31 - 1) + file[8:])
    refused(theirs.publish().scan().to_arrow, "larger than its column")


def test_a_delta_page_of_more_lengths_than_values(theirs):
    theirs.evolve([column(1, "id", "string")])
    [path] = theirs.root.glob("*.parquet")
    field = pa.field("id", pa.string(), metadata={"PARQUET:field_id": "1"})
    options = {"use_dictionary": False, "column_encoding": "DELTA_LENGTH_BYTE_ARRAY"}
    pq.write_table(
        pa.table([["a", "b", "c"]], schema=pa.schema([field])), path, compression="none", **options
    )
    # Blocks of 128 in 4 parts, and then the count, the first length and the least step.
    file, header = path.read_bytes(), b"\x80\x01\x04"
    at = file.index(header + b"\x03\x02") + len(header)
    path.write_bytes(file[:at] + b"\xff\xff\xff\xff\x07\x02" + file[at + 6 :])
    # A sound page can need as much, so this must not be the kind that `calve repair` gives up on.
    words = "DELTA_LENGTH_BYTE_ARRAY needs too much memory"
    refused(theirs.publish().scan().to_arrow, words, kind="unsupported")


def rewrite_column(theirs, values, **options):
    """Puts one page of `values` in place of the table's only file, and returns its path."""
    [path] = theirs.root.glob("*.parquet")
    field = pa.field("id", values.type, metadata={"PARQUET:field_id": "1"})
    options |= {"row_group_size": len(values), "max_rows_per_page": len(values)}
    table = pa.table([values], schema=pa.schema([field]))
    pq.write_table(table, path, compression="none", data_page_size=1 << 30, **options)
    edit_entry(theirs, {"f103": len(values), "f104": path.stat().st_size})
    return path


@pytest.mark.parametrize(("kind", "bits"), [("int", 32), ("long", 64)])
def test_an_unsigned_value_never_turns_negative(theirs, kind, bits):
    theirs.evolve([column(1, "id", kind)])
    most = 2 ** (bits - 1) - 1
    rewrite_column(theirs, pa.array([0, most], f"uint{bits}"))
    assert theirs.publish().scan().to_arrow()["id"].to_pylist() == [0, most]
    rewrite_column(theirs, pa.array([0, most + 1], f"uint{bits}"))
    for row_filter in ("true", "id > 0"):
        refused(theirs.publish().scan(row_filter).to_arrow, "unsigned", "unsupported")


@pytest.mark.memory
@pytest.mark.parametrize("is_list", [False, True])
def test_a_page_that_claims_billions_of_values(calve, theirs, is_list):
    count, claim = encode("long", 3), encode("long", 2**31 - 1)
    kind = {"type": "list", "element-id": 2, "element": "long", "element-required": False}
    theirs.evolve([column(1, "id", kind if is_list else "long")])
    path = rewrite_column(theirs, pa.array([[7]] * 3 if is_list else [7] * 3))
    file = path.read_bytes()
    path.write_bytes(file.replace(b"\x2c\x15" + count, b"\x2c\x15" + claim, 1))
    # A list keeps its three rows, where a plain column has a row for each value.
    before = b"id\x15\x00\x16" if not is_list else b"element\x15\x00\x16"
    replace_in_footer(path, before + count, before + claim)
    if not is_list:
        replace_in_footer(path, b"\x16" + count, b"\x16" + claim)
        edit_entry(theirs, {"f103": 2**31 - 1})
    theirs.publish()
    calve.refuses("scan", "db.t", saying=[str(2**28)], limits={resource.RLIMIT_DATA: 2 << 30})


@pytest.mark.parametrize("encoding", [None, "DELTA_BYTE_ARRAY"])
@pytest.mark.parametrize("value", [None, "again"])
def test_a_page_of_millions_of_nulls_or_repeats(theirs, value, encoding):
    theirs.evolve([column(1, "id", "string")])
    values = pa.concat_arrays(
        [pa.repeat(pa.scalar(value, pa.string()), 3_000_000), pa.array(["z"])]
    )
    path = rewrite_column(theirs, values, use_dictionary=not encoding, column_encoding=encoding)
    assert path.stat().st_size < 1 << 20
    assert theirs.publish().scan().to_arrow()["id"].equals(pa.chunked_array([values]))


def test_the_cap_on_a_delta_page_counts_no_other_memory(theirs):
    theirs.evolve([column(1, "id", "string")])
    values = pa.array(["a", "b", "c"])
    rewrite_column(theirs, values, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY")
    held = pa.allocate_buffer(1 << 30)
    assert theirs.publish().scan().to_arrow()["id"].to_pylist() == ["a", "b", "c"]
    del held
