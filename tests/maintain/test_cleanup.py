"""What `calve maintain` deletes, and above all what it does not."""

import os
import shutil
import time
from datetime import UTC, datetime, timedelta

import pyarrow.parquet as pq
import pytest
from calve.catalog import load_catalog
from calve.exceptions import InvalidError
from pyiceberg.table.statistics import StatisticsFile
from support.appends import append
from support.changes import (
    EVERYTHING,
    EVERYTHING_FLAGS,
    assert_rows,
    data_paths,
    frame,
    head,
    local,
    overtaken,
    peer,
    reached,
    read_with_calve,
    report,
    stored,
    usual,
)

DAY_SECONDS = 86400


@pytest.fixture
def replaced(create):
    """Makes a table of five snapshots, each with one file that no other has."""

    def make(**options):
        table = create(**options)
        for n in range(5):
            table.overwrite(frame(usual([n])))
        return table

    return make


def kept(table):
    """The one id in each snapshot, which so proves to be readable."""
    snapshots = table.refresh().snapshots()
    return [read_with_calve(table, s.snapshot_id)["id"][0].as_py() for s in snapshots]


def leave(table, name, days_old=10):
    path = local(table.location()) / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("stray")
    os.utime(path, (time.time() - days_old * DAY_SECONDS,) * 2)
    return path


@pytest.mark.parametrize(
    ("properties", "flags", "left"),
    [
        ({}, [], [0, 1, 2, 3, 4]),
        ({}, ["--keep-snapshots", 2], [0, 1, 2, 3, 4]),
        ({}, ["--older-than", "0s"], [4]),
        ({}, ["--older-than", "0s", "--keep-snapshots", 2], [3, 4]),
        ({"max-snapshot-age-ms": 0, "min-snapshots-to-keep": 3}, [], [2, 3, 4]),
        ({"max-snapshot-age-ms": 0, "min-snapshots-to-keep": 3}, ["--keep-snapshots", 1], [4]),
        ({"max-snapshot-age-ms": 0}, ["--older-than", "1h"], [0, 1, 2, 3, 4]),
    ],
)
def test_snapshots_expire_with_their_files(calve, replaced, properties, flags, left):
    table = replaced(properties={f"history.expire.{k}": v for k, v in properties.items()})
    before = stored(table)
    figures = report(calve.rows("maintain", "db.t", *flags))
    assert kept(table) == left
    assert stored(table) == reached(table)
    assert figures["snapshots"] == (5, len(left))
    assert figures["expired files"] == (len(before - stored(table)), 0)
    assert_rows(table, usual([4]))


def test_an_age_parts_the_old_from_the_new(replaced):
    table = replaced()
    time.sleep(1.5)
    for n in (5, 6):
        table.overwrite(frame(usual([n])))
    since = time.time() - table.snapshots()[4].timestamp_ms / 1000
    table.maintain(older_than=timedelta(seconds=since))
    assert kept(table) == [5, 6]


def test_tags_and_branches_keep_theirs(replaced):
    table = replaced()
    ids = [snapshot.snapshot_id for snapshot in table.snapshots()]
    with table.manage_snapshots() as refs:
        refs.create_tag(ids[0], "kept").create_tag(ids[1], "brief", max_ref_age_ms=1)
        refs.create_branch(ids[3], "side", min_snapshots_to_keep=2)
    table.maintain(**EVERYTHING)
    assert kept(table) == [0, 2, 3, 4]
    assert set(table.refs()) == {"main", "kept", "side"}
    assert stored(table) == reached(table)


def test_a_tag_that_overtakes_the_expiry_saves_its_snapshot(calve, replaced):
    table = replaced()
    tag = table.manage_snapshots().create_tag(table.snapshots()[1].snapshot_id, "late")
    status, output = overtaken(calve, table, tag.commit, "maintain", "db.t", "--older-than", "0s")
    assert status == 0, output
    assert kept(table) == [1, 4]
    assert stored(table) == reached(table)


def test_what_a_rollback_undid_expires_too(replaced):
    table = replaced()
    table.manage_snapshots().rollback_to_snapshot(table.snapshots()[1].snapshot_id).commit()
    table.maintain(older_than="0s")
    assert kept(table) == [1]
    assert stored(table) == reached(table)


def test_pyicebergs_way_to_expire(replaced):
    table = replaced()
    with pytest.raises(InvalidError, match="'main'"):
        table.maintenance.expire_snapshots().by_id(head(table)).commit()
    table.maintenance.expire_snapshots().by_id(table.snapshots()[2].snapshot_id).commit()
    assert kept(table) == [0, 1, 3, 4]
    table.maintenance.expire_snapshots().older_than(datetime.now(UTC)).commit()
    assert kept(table) == [4]
    assert stored(table) == reached(table)


def test_statistics_last_as_long_as_their_snapshot(replaced, shared_catalog):
    table = replaced()
    paths = [leave(table, f"metadata/{n}.stats") for n in (0, 4)]
    for n, path in zip((0, 4), paths, strict=True):
        entry = StatisticsFile(
            snapshot_id=table.snapshots()[n].snapshot_id,
            statistics_path=f"file:{path}",
            file_size_in_bytes=5,
            file_footer_size_in_bytes=5,
            blob_metadata=[],
        )
        shared_catalog.load_table("db.t").update_statistics().set_statistics(entry).commit()
    table.maintain()
    assert [path.exists() for path in paths] == [True, True]
    table.maintain(older_than="0s")
    assert [path.exists() for path in paths] == [False, True]


def test_orphans_go_once_they_are_old(calve, create):
    table = create([0])
    old = [leave(table, name) for name in ("data/k=1/a.parquet", "metadata/b.avro", "c")]
    young = leave(table, "data/young.parquet", days_old=2)
    hidden = [leave(table, name) for name in ("_SUCCESS", "data/.a.crc", "_hidden/a.parquet")]
    assert report(calve.rows("maintain", "db.t"))["orphan files"] == (len(old), 0)
    assert stored(table) == {*reached(table), young, *hidden}
    result = calve.attempt("maintain", "db.t", "--orphans-older-than", "23h")
    assert result.returncode == 0 and "still running" in result.stderr
    assert stored(table) == {*reached(table), *hidden}


def test_versions_that_have_left_the_log_are_orphans(calve):
    for n in range(4):
        append(calve, [{"id": n}])
        calve.run("alter", "db.t", "--property", "write.metadata.previous-versions-max=1")
    assert calve.attempt("maintain", "db.t", *EVERYTHING_FLAGS).returncode == 0
    versions = {path.name for path in calve.location().glob("metadata/v*")}
    assert versions == {"v9.metadata.json", "v10.metadata.json", "version-hint.text"}
    append(calve, [{"id": 4}])
    assert calve.ids() == [0, 1, 2, 3, 4]


SPELLINGS = ["{0}/{1}", "file:{0}/{1}", "file://{0}//{1}", "{0}/../data/{1}", "{2}/{1}"]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_is_known_by_any_spelling(create, shared_catalog, tmp_path, spelling):
    table = create([0])
    [path] = data_paths(table)
    (tmp_path / "link").symlink_to(path.parent)
    # The expired snapshot has the file under one spelling, the kept one under another.
    table.delete("true")
    with shared_catalog.load_table("db.t").transaction() as theirs:
        [file] = [task.file for task in peer(table).scan(snapshot_id=oldest(table)).plan_files()]
        file[1] = spelling.format(path.parent, path.name, tmp_path / "link")
        with theirs.update_snapshot().fast_append() as update:
            update.append_data_file(file)
    table.maintain(**EVERYTHING)
    assert kept(table) == [0]


def oldest(table):
    return table.snapshots()[0].snapshot_id


def test_nothing_outside_the_table_is_deleted(create, shared_catalog, tmp_path):
    table = create()
    outside = [tmp_path / "elsewhere/a.parquet", local(f"{table.location()}2/data/b.parquet")]
    for path in outside:
        path.parent.mkdir(parents=True)
        pq.write_table(frame(usual([1])), path)
    shared_catalog.load_table("db.t").add_files([f"file://{path}" for path in outside])
    (local(table.location()) / "link").symlink_to(outside[0].parent)
    (local(table.location()) / "link.parquet").symlink_to(outside[1])
    assert report(table.maintain(**EVERYTHING).to_pylist())["data files"] == (2, 1)
    assert_rows(table, usual([1, 1]))
    assert all(path.exists() for path in outside)


@pytest.mark.parametrize("within", ["", "/inner", "/data/inner", "/data"])
def test_another_table_in_its_directory_is_left_whole(replaced, catalog, within):
    table = replaced()
    other = replaced(name="db.other", location=table.location() + within)
    table.maintain(**EVERYTHING)
    assert (kept(table), kept(other)) == ([4], [0, 1, 2, 3, 4])
    catalog.purge_table("db.t")
    assert all(path.exists() for path in reached(other))


@pytest.mark.parametrize("within", ["/inner", "/data/inner", "/data", "/metadata"])
def test_the_table_around_it_is_left_whole(replaced, within):
    table = replaced()
    replaced(name="db.other", location=table.location() + within).maintain(**EVERYTHING)
    assert kept(table) == [0, 1, 2, 3, 4]


def test_a_copy_is_not_maintained_at_the_cost_of_its_original(calve):
    for n in range(2):
        calve.export(f"SELECT {n} AS id", ifDirExists="overwrite")
    shutil.copytree(calve.location(), calve.location("db.copy"))
    before = set(calve.warehouse.rglob("*"))
    calve.refuses("maintain", "db.copy", "--older-than", "0s", saying=["moved"])
    calve.refuses("drop", "db.copy", "--purge", saying=["moved"])
    assert set(calve.warehouse.rglob("*")) == before


def test_with_gc_disabled_it_only_compacts(calve, create):
    table = create([0], [1], properties={"gc.enabled": "false"})
    leave(table, "data/stray.parquet")
    before = stored(table)
    result = calve.attempt("maintain", "db.t", *EVERYTHING_FLAGS)
    assert result.returncode == 0 and "gc.enabled" in result.stderr
    assert stored(table) > before
    assert (len(data_paths(table)), len(table.snapshots())) == (1, 3)
    with pytest.raises(InvalidError, match=r"gc\.enabled"):
        table.maintenance.expire_snapshots().by_id(oldest(table)).commit()


DAMAGE = {
    "missing": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-30]),
    # What is left is a valid Avro file without records.
    "cut after its header": lambda path: path.write_bytes(
        (data := path.read_bytes())[: data.index(data[-16:]) + 16]
    ),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("part", ["list", "manifest"])
@pytest.mark.parametrize("is_kept", [True, False])
def test_nothing_is_deleted_if_metadata_cannot_be_read(calve, replaced, damage, part, is_kept):
    table = replaced()
    leave(table, "data/stray.parquet")
    snapshot = peer(table).snapshots()[3 if is_kept else 0]
    manifest = snapshot.manifests(peer(table).io)[0].manifest_path
    path = local(snapshot.manifest_list if part == "list" else manifest)
    DAMAGE[damage](path)
    before = stored(table)
    result = calve.attempt("maintain", "db.t", "--older-than", "0s", "--keep-snapshots", 2)
    assert path.name in result.stderr
    assert result.returncode == int(is_kept)
    assert stored(table) >= before


def test_bad_flags(calve, create):
    table = create([0], [1])
    before = stored(table)
    for age in ["5", "5w", "6M", "", "-1d", "d", "1.2.3d"]:
        calve.refuses("maintain", "db.t", "--older-than", age, status=2, saying=["5d"])
    calve.refuses("maintain", "db.t", "--keep-snapshots", 0, status=2)
    calve.refuses("maintain", "db.nope", saying=["db.nope"])
    for options in ({"keep_snapshots": 0}, {"orphans_older_than": timedelta(days=-1)}):
        with pytest.raises(InvalidError):
            table.maintain(**options)
    assert stored(table) == before


def test_s3_and_s3a_are_one_store(s3_bucket):
    properties = s3_bucket.properties | {"type": "sql", "uri": "sqlite:///:memory:"}
    catalog = load_catalog("default", warehouse=s3_bucket.root, **properties)
    catalog.create_namespace("db")
    table = catalog.create_table("db.t", frame([]).schema)
    other_spelling = table.location().replace("s3:", "s3a:") + "/data"
    table.transaction().set_properties({"write.data.path": other_spelling}).commit_transaction()
    for n in range(2):
        table.overwrite(frame(usual([n])))
    assert [task.file.file_path[:4] for task in table.scan().plan_files()] == ["s3a:"]
    figures = report(table.maintain(**EVERYTHING).to_pylist())
    assert (figures["expired files"], figures["orphan files"]) == ((3, 0), (0, 0))
    assert kept(table) == [1]
