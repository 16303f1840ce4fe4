"""Locations, their schemes, and the odd characters in them."""

from io import BytesIO

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from calve import open_table
from pyiceberg.catalog.sql import SqlCatalog
from support.appends import append
from support.command import export_statement
from support.lakes import ids_of

ODD = ["a b", "a+b", "100%", "%41", "é", "a#b", "a?b", "a/b", "a&b=c", "..", "<'\">", "~*"]


def test_odd_partition_values(calve, bucket):
    rows = [{"id": n, "name": name} for n, name in enumerate(ODD)]
    append(calve, rows, "--partition-column", "name", "--partition-by", "identity")
    for read in (calve.scan(), bucket.peer_table().scan().to_arrow()):
        assert read.sort_by("id").to_pylist() == rows
    paths = [file["file_path"] for file in calve.rows("files", "db.t")]
    assert sorted(paths) == sorted(f"{bucket.root}/{key}" for key in bucket.data_keys())
    assert len(paths) == len(ODD)


def test_odd_characters_in_a_location_are_taken_literally(calve, bucket):
    directory = "a b+c/100% %41é/#?&=<"
    location = f"{bucket.root}/{directory}"
    statement = f"""EXPORT TO PARQUET (icebergCatalog='filesystem', directory='{location}',
                    ifDirExists='append') AS SELECT 1 AS id"""
    calve.options = calve.options[2:]
    for _ in range(2):
        calve.run("sql", statement)
    assert calve.ids(table=location) == [1, 1]
    assert bucket.read(f"{directory}/metadata/version-hint.text") == b"2"
    for key in bucket.data_keys():
        assert key.startswith(f"{directory}/data/")
        assert pq.read_table(BytesIO(bucket.read(key))).to_pylist() == [{"id": 1}]


def test_a_table_is_opened_by_its_directory_or_metadata_file(calve, bucket):
    append(calve, [{"id": 1}])
    append(calve, [{"id": 2}])
    calve.options, directory = calve.options[2:], f"{bucket.root}/db/t"
    assert calve.ids(table=f"{directory}/") == [1, 2]
    assert calve.ids(table=f"{directory}/metadata/v1.metadata.json") == [1]
    assert ids_of(open_table(directory, **bucket.properties)) == [1, 2]
    assert calve.rows("sql", f"SELECT id FROM '{directory}' WHERE id > 1") == [{"id": 2}]


def test_a_first_export_leaves_only_the_tables_files(calve, bucket):
    calve.run("sql", export_statement("SELECT 1 AS id"))
    keys = bucket.keys()
    endings = sorted(key.split("/")[2] + "/" + key.partition(".")[2] for key in keys)
    assert endings == [
        "data/parquet",
        "metadata/manifest-list.avro",
        "metadata/manifest.avro",
        "metadata/metadata.json",
        "metadata/text",
    ]


@pytest.mark.parametrize(
    ("store", "scheme"),
    [("s3", "s3a"), ("s3", "s3n"), ("azure", "abfs"), ("azure", "wasbs")],
)
def test_other_schemes_are_kept_as_written(calve, request, store, scheme):
    bucket = request.getfixturevalue(f"{store}_bucket")
    root = f"{scheme}:{bucket.root.partition(':')[2]}"
    bucket.use(calve, root=root)
    append(calve, [{"id": 1}])
    [file] = calve.rows("files", "db.t")
    assert file["file_path"].startswith(f"{root}/db/t/data/")
    bucket.use(calve)
    assert calve.ids() == bucket.peer_ids() == [1]


@pytest.mark.parametrize("store", ["s3", "azure"])
def test_what_pyiceberg_wrote_under_odd_keys_is_read(calve, request, store):
    bucket, uri = request.getfixturevalue(f"{store}_bucket"), f"sqlite:///{calve.directory}/c.db"
    rows = pa.table({"id": range(len(ODD)), "name": ODD})
    with SqlCatalog("default", uri=uri, warehouse=bucket.root, **bucket.peer_properties) as theirs:
        theirs.create_namespace("db")
        with theirs.create_table_transaction("db.t", rows.schema) as change:
            change.update_spec().add_identity("name").commit()
            change.append(rows)
    bucket.use(calve, root=uri)
    assert calve.scan().sort_by("id") == rows
