"""Bloom filters, ours and others', rule out row groups and never a row."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from random import Random

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from calve.expressions import EqualTo, In
from calve.types import LongType
from support.changes import local

KINDS = {
    "small": (pa.int32(), lambda n: n - 5000),
    "big": (pa.int64(), lambda n: n << 33),
    "narrow": (pa.decimal128(9, 2), lambda n: Decimal(n - 5000) / 4),
    "wide": (pa.decimal128(30, 2), lambda n: Decimal(n - 5000) * 10**20),
    "day": (pa.date32(), lambda n: date(1960, 1, 1) + timedelta(n)),
    "moment": (pa.timestamp("us", "UTC"), lambda n: datetime.fromtimestamp(n, UTC)),
    "real": (pa.float64(), lambda n: n / 4),
    "text": (pa.string(), lambda n: f"é{n}"),
}
# The even numbers, unsorted, so that bounds rule out nothing.
NUMBERS = Random(1).sample(range(0, 8000, 2), 4000)
ROWS = pa.table({name: pa.array(map(make, NUMBERS), kind) for name, (kind, make) in KINDS.items()})
FILTERED = {f"write.parquet.bloom-filter-enabled.column.{name}": "true" for name in KINDS}


def path_of(table):
    [task] = table.scan().plan_files()
    return local(task.file.file_path)


@pytest.fixture(params=["calve", "pyarrow", "duckdb"])
def table(request, catalog, tmp_path):
    """Its one file has four row groups."""
    properties = FILTERED | {"write.parquet.row-group-limit": 1000}
    table, path = catalog.create_table("db.t", ROWS.schema, properties=properties), tmp_path / "f"
    if request.param == "calve":
        table.append(ROWS)
        return table
    if request.param == "pyarrow":
        options = {name: {"ndv": 1000, "fpp": 0.01} for name in KINDS}
        pq.write_table(ROWS, path, 1000, bloom_filter_options=options)
    else:
        options = "FORMAT parquet, ROW_GROUP_SIZE 2048, DICTIONARY_SIZE_LIMIT 9999"
        duckdb.from_arrow(ROWS).query("given", f"COPY given TO '{path}' ({options})")
    table.add_files([path])
    return table


def test_every_value_is_found(table):
    table.update_schema().update_column("small", LongType()).commit()
    for name, (_, make) in KINDS.items():
        for n in NUMBERS[::97]:
            assert table.scan(EqualTo(name, make(n))).count() == 1, (name, n)
        assert table.scan(In(name, map(make, range(200)))).count() == 100
        assert table.scan(~In(name, [make(1), make(2)])).count() == 3999


@pytest.mark.parametrize("name", ["small", "big", "narrow", "day", "moment", "text"])
def test_a_row_group_without_the_value_is_not_read(table, name):
    path = path_of(table)
    footer, content = pq.read_metadata(path), bytearray(path.read_bytes())
    for group in range(footer.num_row_groups):
        chunk = footer.row_group(group).column(ROWS.column_names.index(name))
        end = (chunk.dictionary_page_offset or chunk.data_page_offset) + chunk.total_compressed_size
        content[end - 200 : end] = bytes(200)
    path.write_bytes(content)
    spared = 0
    for n in range(101, 301, 2):
        with suppress(OSError):
            spared += table.scan(EqualTo(name, KINDS[name][1](n))).count() == 0
    assert spared > 85


def test_duckdb_finds_our_filters_right_and_selective(catalog):
    table = catalog.create_table("db.t", ROWS.schema, properties=FILTERED)
    table.append(ROWS)
    probe = "SELECT bloom_filter_excludes FROM parquet_bloom_probe(?, ?, ?)"
    for name in "small", "big", "real", "text":
        excluded = [
            duckdb.execute(probe, [str(path_of(table)), name, KINDS[name][1](n)]).fetchone()[0]
            for n in range(200)
        ]
        assert not any(excluded[::2])
        assert sum(excluded[1::2]) > 90


def test_properties_set_the_size_and_other_ones_warn_once(catalog, caplog):
    def chunk(name, **properties):
        given = {f"write.parquet.{key.replace('_', '-')}": v for key, v in properties.items()}
        table = catalog.create_table(f"db.{name}", ROWS.schema, properties=FILTERED | given)
        table.append(ROWS)
        return pq.read_metadata(path_of(table)).row_group(0).column(0)

    usual = chunk("usual").bloom_filter_length
    assert 4000 < usual < 9000
    assert chunk("exact", **{"bloom_filter_fpp.column.small": 1e-5}).bloom_filter_length > 2 * usual
    assert chunk("capped", bloom_filter_max_bytes=1000).bloom_filter_length < 600
    with pytest.raises(ValueError, match="between 0 and 1"):
        chunk("wrong", **{"bloom_filter_fpp.column.small": "often"})

    rows = pa.table({"a": [1] * 999, "b": [1] * 999})
    properties = {
        "write.parquet.dict-encoding-enabled.column.b": False,
        "write.format.default": "ORC",
        "write.parquet.page-version": "v1",
    }
    table = catalog.create_table("db.t", rows.schema, properties=properties)
    table.append(rows)
    group = pq.read_metadata(path_of(table)).row_group(0)
    assert [group.column(i).has_dictionary_page for i in (0, 1)] == [True, False]
    table.append(rows)
    assert caplog.messages == [
        "the table's property write.format.default=ORC has no effect on what calve writes"
    ]
