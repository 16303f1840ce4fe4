"""Tables keep inside the warehouse, and out of each other's directories."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pytest
from support.served import action, add_snapshot, fresh_name, new_view, pyiceberg, set_properties

PATH_PROPERTIES = [
    "write.data.path",
    "write.metadata.path",
    "write.object-storage.path",
    "write.folder-storage.path",
]


def directory_of(api):
    return api.server.directory / "lake" / api.namespace


def files_in(directory):
    return sorted(path for path in Path(directory).rglob("*") if path.is_file())


def assert_refused_everywhere(api, location):
    """`t` and `v` are a table and a view that try to move there."""
    own = api.metadata()["location"]
    statistics = {"snapshot-id": 1, "statistics-path": f"{location}/s", "file-size-in-bytes": 1}
    move = action("set-location", location=location)
    errors = [
        api.create("new", 400, location=location),
        api.create("new", 400, location=location, **{"stage-create": True}),
        api.commit(move, status=400),
        api.call("POST", "~/views", new_view("new") | {"location": location}, 400),
        api.call("POST", "~/views/v", {"updates": [move]}, 400),
        api.call(
            "POST", "~/views", new_view("w") | {"properties": {PATH_PROPERTIES[1]: location}}, 400
        ),
    ]
    for key in PATH_PROPERTIES:
        errors.append(api.create("new", 400, properties={key: location}))
        errors.append(api.commit(set_properties(**{key: location}), status=400))
    for error in errors:
        assert "warehouse" in error["message"] or "overlaps" in error["message"]
    assert api.metadata()["location"] == own
    return [
        add_snapshot(own, 1, **{"manifest-list": f"{location}/list.avro"}),
        add_snapshot(own, 1, **{"manifest-list": None, "manifests": [f"{location}/m.avro"]}),
        [action("set-partition-statistics", partition_statistics=statistics)],
    ]


def assert_out_of_bounds(api, location):
    """Nor can a file there be named."""
    for updates in assert_refused_everywhere(api, location):
        api.commit(*updates, status=400)
    api.register("new", f"{location}/metadata/0.metadata.json", 400)


def furnish(api):
    api.create()
    api.call("POST", "~/views", new_view("v"))
    return api.create("other")["metadata"]["location"]


def test_on_disk(api, tmp_path):
    other, own = furnish(api), directory_of(api)
    lake = own.parent
    (own / "out").symlink_to(tmp_path)
    (own / "across").symlink_to(other)
    (own / "dangling").symlink_to(tmp_path / "missing")
    for location in [
        str(tmp_path),
        f"{lake}-longer/x",
        f"{lake}/../x",
        f"{own}/missing/../../../x",
        f"{own}/out/x",
        f"{own}/dangling/x",
        f"{own}/across/x",
        "lake/relative",
        f"file://host{own}/x",
        "s3://bucket/x",
        other,
        f"{other}/",
        f"file:{other}/data",
        f"file://{own}//./other",
    ]:
        assert_out_of_bounds(api, location)
    for above in (own, lake):
        assert_refused_everywhere(api, str(above))
    assert list(tmp_path.iterdir()) == []
    assert api.create("longer", location=f"file://{other}2")["metadata"]["location"].endswith("2")


def test_on_s3(s3_api):
    other = furnish(s3_api)
    bucket = other.partition("/lake/")[0]
    for location in [
        f"{bucket}/lake2/x",
        f"{bucket}2/lake/x",
        f"{bucket}/lake/../x",
        f"{bucket}/lake//x",
        bucket.replace("s3:", "gs:") + "/lake/x",
        other.replace("s3:", "s3a:"),
        other.replace("s3:", "S3N:") + "/data",
    ]:
        assert_out_of_bounds(s3_api, location)
    beside = other.replace("s3:", "s3a:") + "2"
    assert s3_api.create("longer", location=beside)["metadata-location"].startswith(beside)
    s3_api.create("again", 400, location=f"{other}2")


def test_a_directory_stays_taken_after_a_rename_or_a_move(api):
    first = api.create()["metadata"]["location"]
    api.rename("t", "u")
    api.commit(action("set-location", location=f"{first}2"), name="u")
    for taken in (first, f"{first}2"):
        api.create("new", 400, location=taken)
    assert api.create()["metadata"]["location"].startswith(f"{first}-")
    api.call("DELETE", "~/tables/u")
    api.create("new", location=first)


def test_a_staged_table_holds_its_directory_for_a_while(api):
    wanted = f"{directory_of(api)}/wanted"
    api.create(location=wanted, **{"stage-create": True})
    api.create("u", 400, location=wanted)
    with closing(sqlite3.connect(api.server.directory / "state.db", autocommit=True)) as state:
        state.execute("UPDATE calve_places SET held_until_ms = 0 WHERE place = ?", [f"{wanted}/"])
    api.create("u", location=wanted)
    api.create()
    api.commit(*add_snapshot(wanted, 1), status=400)
    api.call("DELETE", "~/tables/u?purgeRequested=true")


def test_register_looks_into_the_file(api, tmp_path):
    taken = api.create()
    api.register("twin", taken["metadata-location"], 400)
    file = directory_of(api) / "found" / "0.metadata.json"
    file.parent.mkdir()
    harmless = taken["metadata"] | {"location": str(file.parent)}
    snapshot = add_snapshot(tmp_path, 1)[0]["snapshot"]
    for changes in [
        {"location": str(tmp_path)},
        {"location": taken["metadata"]["location"]},
        {"properties": {"write.data.path": str(tmp_path)}},
        {"snapshots": [snapshot]},
        {"schemas": 5},
    ]:
        file.write_text(json.dumps(harmless | changes))
        api.register("new", file, 400)
    outside, link = tmp_path / "0.metadata.json", file.with_name("1.metadata.json")
    link.symlink_to(outside)
    for each in (file, outside):
        each.write_text(json.dumps(harmless))
    for unfit in (outside, link, file.parent, file.with_name("missing.json")):
        api.register("new", unfit, 400)
    api.register("new", file)


def test_a_limited_writer_cannot_adopt_what_another_namespace_dropped(api):
    dropped = api.create()
    api.call("DELETE", "~/tables/t")
    other = api.in_new()
    writer = other.as_new("writer", other.namespace)
    writer.create(status=403, location=dropped["metadata"]["location"])
    writer.register("t", dropped["metadata-location"], 403)
    inner = {"namespace": [*other.levels, "x"], "properties": {"location": str(directory_of(api))}}
    writer.call("POST", "namespaces", inner, 403)
    other.register("t", dropped["metadata-location"])


def test_a_namespace_has_its_location_in_the_warehouse(api, tmp_path):
    outside = {"location": str(tmp_path)}
    api.call("POST", "namespaces", {"namespace": [fresh_name()], "properties": outside}, 400)
    api.call("POST", "~/properties", {"updates": outside}, 400)
    inside = api.in_new(location=f"{directory_of(api)}/place")
    assert inside.create()["metadata"]["location"] == f"{directory_of(api)}/place/t"


@pytest.fixture
def written(api):
    """PyIceberg's tables `t` and `other`, each with a row."""
    catalog = pyiceberg(api.server, api.server.add(fresh_name(), "writer"))
    rows = pa.table({"id": [1]})
    tables = [catalog.create_table((api.namespace, name), rows.schema) for name in ("t", "other")]
    for table in tables:
        table.append(rows)
    return tables


def test_a_drop_leaves_the_files(api, written):
    before = files_in(directory_of(api))
    api.call("DELETE", "~/tables/t?purgeRequested=false")
    assert (api.names(), files_in(directory_of(api))) == (["other"], before)


def test_a_purge_deletes_only_within_the_table(api, written, tmp_path):
    table, other = written
    neighbours = files_in(other.location())
    [theirs] = [path for path in neighbours if path.suffix == ".parquet"]
    outside = [tmp_path / "named.parquet", tmp_path / "linked.parquet"]
    for path in outside:
        path.write_bytes(theirs.read_bytes())
    link = Path(table.location(), "link")
    link.symlink_to(tmp_path)
    table.add_files([str(theirs), str(outside[0]), f"{link}/linked.parquet"])
    api.call("DELETE", "~/tables/t?purgeRequested=True")
    link.unlink()
    assert (api.names(), files_in(table.location())) == (["other"], [])
    assert (files_in(other.location()), files_in(tmp_path)) == (neighbours, sorted(outside))


def test_a_purge_reads_nothing_outside_the_warehouse(api, written, tmp_path):
    """Only a manifest outside tells of the data file, so it stays."""
    table = written[0]
    [manifest] = (Path(each.manifest_path) for each in table.current_snapshot().manifests(table.io))
    manifest.symlink_to(manifest.rename(tmp_path / "manifest.avro"))
    api.call("DELETE", "~/tables/t?purgeRequested=true")
    assert sorted(path.suffix for path in files_in(table.location())) == [".avro", ".parquet"]
    assert (tmp_path / "manifest.avro").exists()
