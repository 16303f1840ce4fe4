"""Tables that other engines wrote."""

import json
import os
from collections import Counter
from pathlib import Path
from uuid import UUID

import calve
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from calve import _core

CORPUS = Path(os.environ.get("CALVE_CORPUS", ""))
CASES = json.loads((CORPUS / "cases.json").read_text()) if "CALVE_CORPUS" in os.environ else []
CHECKS = [
    pytest.param(case, check, id=f"{case['name']}-{number}")
    for case in CASES
    for number, check in enumerate(case["checks"])
]

pytestmark = pytest.mark.skipif(not CASES, reason="CALVE_CORPUS is not set")


def plain(value):
    """Something to count: NaN equals itself, and a UUID is its bytes."""
    if isinstance(value, dict):
        return plain(list(value.items()))
    if isinstance(value, list | tuple):
        return tuple(map(plain, value))
    return str(value.bytes if isinstance(value, UUID) else value) if value is not None else None


def values_of(column):
    if pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type):
        # Python's own types do not reach every year or nanosecond.
        return column.cast(pa.string()).to_pylist()
    return map(plain, column.to_pylist())


def rows_of(table):
    return Counter(zip(*map(values_of, table.columns), strict=True))


@pytest.mark.parametrize(("case", "check"), CHECKS)
def test_check(case, check):
    table = calve.open_table(CORPUS / case["metadata"], moved=True)
    scan = table.scan(check.get("filter", "true"), snapshot_id=check.get("snapshot_id"))
    rows, expected = scan.to_arrow(), pq.read_table(CORPUS / check["expected"])
    rows.validate(full=True)
    assert rows.schema.names == expected.schema.names
    wanted = rows_of(expected)
    assert rows_of(rows) == wanted
    assert scan.count() == check["rows"]
    assert scan.projection().as_arrow() == rows.schema

    # As a worker in another process would read it.
    bound = scan._bind()
    shares = bound.shared_plan().split(2)
    sent = [pa.table(_core.read_share(bound.to_json({}, True), tasks)) for _, tasks in shares]
    assert rows_of(pa.concat_tables(sent)) == wanted


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_metadata_becomes_objects(case):
    table = calve.open_table(CORPUS / case["metadata"], moved=True)
    assert table.format_version == case["format_version"]
    assert str(table.schema().fields[0]) in repr(table)
    assert table.current_snapshot() or table.metadata.current_snapshot_id is None
    assert table.inspect.snapshots().num_rows == len(table.snapshots())
    files = table.inspect.files()
    assert files["content"].to_pylist().count(0) == len(table.scan().plan_files())
    for task in table.scan().plan_files():
        for file in (task.file, *task.delete_files):
            assert len(file.partition) == len(table.specs()[file.spec_id].fields)
