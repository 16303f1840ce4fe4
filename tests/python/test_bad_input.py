"""Each mistake is named, and none gives some of the rows as if they were all."""

import json
import pickle
import re
from pathlib import Path

import calve
import fastavro
import pyarrow as pa
import pytest
from calve.exceptions import CalveError, NoSuchTableError, UnsupportedError

READS = {
    "table": lambda scan: scan.to_arrow(),
    "batches": lambda scan: list(scan.to_arrow_batch_reader()),
    "count": lambda scan: scan.filter("city != 'city 1'").count(),
}


def path_of(location):
    return Path(location.removeprefix("file://"))


def manifests_of(table):
    with path_of(table.current_snapshot().manifest_list).open("rb") as file:
        return [entry["manifest_path"] for entry in fastavro.reader(file)]


FILES = {
    "data": lambda table: table.scan().plan_files()[-1].file.file_path,
    "manifest": lambda table: manifests_of(table)[-1],
    "manifest list": lambda table: table.current_snapshot().manifest_list,
    "metadata": lambda table: table.metadata_location,
}
DAMAGE = {
    "no_such_file": lambda path: path.unlink(),
    "corrupt, cut": lambda path: path.write_bytes(path.read_bytes()[:-30]),
    "corrupt, overwritten": lambda path: path.write_bytes(b"x" * path.stat().st_size),
}


def edited(table, edit):
    path = path_of(table.metadata_location)
    metadata = json.loads(path.read_text())
    edit(metadata)
    path.write_text(json.dumps(metadata))
    return calve.open_table(path)


def test_an_unknown_table_gets_the_nearest_name(catalog, orders):
    with pytest.raises(NoSuchTableError, match=r"did you mean 'shop\.orders'") as caught:
        catalog.load_table("shop.order")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.kind, error.retryable) == ("no_such_table", False)


@pytest.mark.parametrize("arguments", [{"row_filter": "cty = 'a'"}, {"selected_fields": ("cty",)}])
def test_an_unknown_column_gets_the_nearest_name(orders, arguments):
    with pytest.raises(ValueError, match="did you mean 'city'"):
        orders.scan(**arguments).to_arrow()


def test_a_bad_filter_gets_its_place(orders):
    with pytest.raises(ValueError, match="column 12"):
        orders.scan("id > 1 AND = 2")


def test_data_must_be_a_stream(orders):
    with pytest.raises(TypeError, match="Arrow stream"):
        orders.append([{"id": 1}])


@pytest.mark.parametrize("read", READS)
@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("file", FILES)
def test_a_damaged_file_is_named(file, damage, read, catalog, orders):
    path = path_of(FILES[file](orders))
    DAMAGE[damage](path)
    with pytest.raises(CalveError, match=re.escape(str(path))) as caught:
        READS[read](catalog.load_table("shop.orders").scan())
    assert caught.value.kind == damage.split(",")[0]


def test_a_failed_stream_never_seems_complete(orders):
    path = path_of(FILES["data"](orders))
    path.unlink()
    reader = orders.scan().to_arrow_batch_reader()
    for read in (reader.read_all, reader.read_all, lambda: pa.table(orders.scan())):
        with pytest.raises(OSError, match=path.name):
            read()


@pytest.mark.parametrize(
    ("file_format", "error"), [("LANCE", UnsupportedError), ("ORC", OSError), ("AVRO", OSError)]
)
def test_a_file_of_another_format_than_stated_is_refused_when_needed(file_format, error, orders):
    path = path_of(manifests_of(orders)[0])
    with path.open("rb") as file:
        reader = fastavro.reader(file)
        entries = list(reader)
    entries[0]["data_file"]["file_format"] = file_format
    header = {key: value for key, value in reader.metadata.items() if not key.startswith("avro.")}
    with path.open("wb") as file:
        fastavro.writer(file, json.loads(reader.metadata["avro.schema"]), entries, metadata=header)
    with pytest.raises(error, match=r"\.parquet"):
        orders.scan().to_arrow()
    assert orders.scan("id >= 100 AND id < 200").to_arrow().num_rows == 100


@pytest.mark.parametrize("kind", ["tensor", "interval(3)"])
def test_other_types_are_refused_when_needed(kind, orders):
    column = {"id": 3, "name": "extra", "type": kind, "required": False}
    table = edited(orders, lambda metadata: metadata["schemas"][0]["fields"].append(column))
    assert f"extra: optional {kind}" in str(table.schema())
    with pytest.raises(UnsupportedError, match=re.escape(kind)):
        table.scan().to_arrow()
    assert table.scan(selected_fields=("id",)).to_arrow().num_rows == 300


def test_a_later_format_version_is_refused(orders):
    with pytest.raises(UnsupportedError, match="format version 4"):
        edited(orders, lambda metadata: metadata.update({"format-version": 4}))
