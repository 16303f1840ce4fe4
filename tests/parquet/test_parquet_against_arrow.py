"""Our Parquet decoder reads what Arrow writes, and Arrow reads what our encoder writes."""

import io
from random import Random

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record
from support.random_data import random_table
from support.samples import LOW_BYTES
from support.values import differences

CODECS = ["none", "snappy", "gzip", "brotli", "zstd", "lz4"]
ENCODINGS = {
    "BOOLEAN": ["PLAIN", "RLE"],
    "INT32": ["PLAIN", "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"],
    "INT64": ["PLAIN", "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"],
    "FLOAT": ["PLAIN", "BYTE_STREAM_SPLIT"],
    "DOUBLE": ["PLAIN", "BYTE_STREAM_SPLIT"],
    "BYTE_ARRAY": ["PLAIN", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"],
    "FIXED_LEN_BYTE_ARRAY": ["PLAIN", "DELTA_BYTE_ARRAY", "BYTE_STREAM_SPLIT"],
}


def write_randomly(random, rows, path, codec):
    options = {"store_decimal_as_integer": random.random() < 0.5, "store_schema": False}
    trial = io.BytesIO()
    pq.write_table(rows[:0], trial, **options)
    encodings = {
        leaf.path: random.choice([*ENCODINGS[leaf.physical_type], None])
        for leaf in pq.read_metadata(trial).schema
    }
    pq.write_table(
        rows,
        path,
        compression=codec,
        use_dictionary=[name for name, encoding in encodings.items() if not encoding],
        column_encoding={name: encoding for name, encoding in encodings.items() if encoding},
        dictionary_pagesize_limit=random.choice([200, 1 << 20]),
        data_page_version=random.choice(["1.0", "2.0"]),
        data_page_size=random.choice([1, 500, 1 << 20]),
        write_batch_size=random.choice([7, 100, 1024]),
        row_group_size=random.choice([97, 1000, 1 << 20]),
        write_page_index=random.random() < 0.7,
        write_page_checksum=random.random() < 0.5,
        write_statistics=random.random() < 0.8,
        **options,
    )


def add_file(table, path):
    """Adds a file without statistics, which PyIceberg cannot gather for every encoding."""
    file = DataFile.from_args(
        content=DataFileContent.DATA,
        file_path=str(path),
        file_format=FileFormat.PARQUET,
        partition=Record(),
        record_count=pq.read_metadata(path).num_rows,
        file_size_in_bytes=path.stat().st_size,
    )
    with table.transaction() as change:
        mapping = table.schema().name_mapping.model_dump_json()
        change.set_properties({"schema.name-mapping.default": mapping})
        with change.update_snapshot().fast_append() as append:
            append.append_data_file(file)


@pytest.mark.parametrize("seed", range(36))
def test_we_read_what_arrow_writes(calve, shared_catalog, seed):
    random = Random(seed)
    rows = random_table(random, random.choice([1, 130, 700, 2100]))
    table = shared_catalog.create_table("db.t", rows.schema)
    path = calve.directory / "random.parquet"
    if random.random() < 0.5:
        with_ids = pa.Table.from_pylist(rows.to_pylist(), schema_to_pyarrow(table.schema()))
        write_randomly(random, with_ids, path, CODECS[seed % 6])
    else:
        write_randomly(random, rows.select(rows.column_names[::-1]), path, CODECS[seed % 6])
    add_file(table, path)
    assert differences(calve.scan(), rows) == []
    # Skipping pages and rows is a decoder of its own.
    start = random.randrange(len(rows))
    wanted = {*range(start, len(rows))[:40], *random.choices(range(len(rows)), k=3)}
    condition = f"id IN ({', '.join(map(str, wanted))})"
    assert differences(calve.scan("--filter", condition), rows.take(sorted(wanted))) == []


@pytest.mark.parametrize("seed", range(100, 118))
def test_arrow_reads_what_we_write(calve, shared_catalog, seed):
    random = Random(seed)
    rows = random_table(random, random.choice([1, 130, 2100]))
    pq.write_table(rows, calve.directory / "source.parquet")
    add_file(
        shared_catalog.create_table("db.source", rows.schema), calve.directory / "source.parquet"
    )
    small = {"write.parquet.page-size-bytes": "700", "write.parquet.dict-size-bytes": "300"}
    if seed % 2:
        shared_catalog.create_table("db.t", rows.schema, properties=small)
    calve.export(
        "FROM db.source",
        "" if seed % 2 else random.choice(["PARTITION BY bucket(3, id)", "ORDER BY id DESC"]),
        ifDirExists="append",
        compression=["uncompressed", *CODECS[1:5]][seed % 5],
        rowGroupSizeMB=random.choice([0.01, 128]),
    )
    written = pa.concat_tables(pq.ParquetFile(path).read() for path in calve.data_files())
    assert differences(written, rows) == []
    assert differences(calve.scan(), rows) == []
    middle = len(rows) // 2
    assert differences(calve.scan("--filter", f"id >= {middle}"), rows[middle:]) == []


def test_many_pages_and_batches(calve, duck):
    query = """SELECT range AS id, if(range % 5 = 0, NULL, range % 3 = 0) AS flag,
                      if(range < 90000, 'few', md5(range::VARCHAR)) AS outgrows_its_dictionary,
                      if(range % 70001 = 0, range(70000), range(range % 3)) AS list,
                      if(range > 140000, {'a': [range::VARCHAR]}, NULL) AS late
               FROM range(150000)"""
    expected = duck.sql(query).to_arrow_table()
    calve.export(query)
    for actual in (calve.scan(), pq.read_table(calve.data_files()[0])):
        assert actual.cast(expected.schema).equals(expected)


@pytest.mark.parametrize("seed", range(3))
def test_pages_that_are_decoded_in_steps(calve, shared_catalog, duck, seed):
    rows = duck.sql(
        """SELECT range AS id, if(range % 7 = 0, NULL, hash(range) % 2 = 0) AS flag,
                  if(range % 11 = 0, NULL, (hash(range) % 37)::VARCHAR) AS text,
                  if(range % 13 = 0, NULL, (range % 19)::DOUBLE) AS number,
                  if(range % 70001 = 0, range(70000), range(range % 3)) AS list
           FROM range(150000)"""
    ).to_arrow_table()
    encodings = [
        {},
        {"flag": "RLE", "text": "DELTA_BYTE_ARRAY", "number": "BYTE_STREAM_SPLIT"},
        {"text": "DELTA_LENGTH_BYTE_ARRAY", "list.list.element": "DELTA_BINARY_PACKED"},
    ][seed]
    path = calve.directory / "pages.parquet"
    whole = {"data_page_size": 1 << 30, "max_rows_per_page": len(rows)}
    pq.write_table(rows, path, use_dictionary=not seed, column_encoding=encodings or None, **whole)
    add_file(shared_catalog.create_table("db.t", rows.schema), path)
    assert calve.scan().cast(rows.schema).equals(rows)
    some = calve.scan("--filter", "id IN (40003, 70001, 140003)")
    assert some.cast(rows.schema).equals(rows.take([40003, 70001, 140003]))


@pytest.mark.parametrize(
    "options",
    [
        {"use_deprecated_int96_timestamps": True},
        {"coerce_timestamps": "ms"},
        {"use_compliant_nested_type": False},
    ],
    ids=str,
)
def test_older_spellings(calve, shared_catalog, options):
    times = pa.array([-1000, None, 2**47 * 1000], pa.timestamp("us"))
    rows = pa.table({"id": [0, 1, 2], "ts": times, "list": [[1, None], None, []]})
    pq.write_table(rows, calve.directory / "old.parquet", store_schema=False, **options)
    add_file(shared_catalog.create_table("db.t", rows.schema), calve.directory / "old.parquet")
    assert differences(calve.scan(), rows) == []


def test_numbers_that_differ_only_in_their_low_bytes(calve, duck):
    expected = duck.sql(LOW_BYTES).to_arrow_table()
    calve.export(LOW_BYTES)
    [path] = calve.data_files()
    assert packed_widths(path.read_bytes()) >= {3, 4, 5}
    by_duckdb = duck.sql(f"FROM '{path}'").to_arrow_table()
    for actual in (calve.scan(), pq.read_table(path), by_duckdb, pl.read_parquet(path).to_arrow()):
        assert actual.cast(expected.schema).equals(expected)
    stock = calve.directory / "stock.parquet"
    pq.write_table(expected, stock, compression="zstd", compression_level=1, use_dictionary=False)
    ours, theirs = (pq.read_metadata(file).row_group(0) for file in (path, stock))
    for column in range(expected.num_columns):
        sizes = [group.column(column).total_compressed_size for group in (ours, theirs)]
        assert sizes[0] <= 1.05 * sizes[1], expected.column_names[column]


def packed_widths(file):
    """By the last bytes of a block whose sequences are all alike."""
    return {low for low in range(1, 6) if bytes([0x54, low, 0, 5 - low, 1]) in file}
