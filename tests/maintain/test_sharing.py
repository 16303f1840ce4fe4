"""Nothing deletes what a second registration of a table needs, or the first."""

import pytest
from calve.catalog import load_catalog
from calve.exceptions import InvalidError
from support.changes import EVERYTHING, assert_rows, frame, local, stored, usual


@pytest.fixture
def elsewhere(tmp_path):
    catalog = load_catalog("other", uri=f"sqlite:///{tmp_path}/other.db")
    catalog.create_namespace("db")
    return catalog


def churn(table):
    table.overwrite(frame(usual([7])))
    table.maintain(**EVERYTHING)


@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize("name", ["db.copy", "far.away.copy"])
def test_pyiceberg_registers_it_in_the_same_catalog(create, catalog, shared_catalog, which, name):
    first = create([1], [2], properties={"write.metadata.previous-versions-max": "1"})
    shared_catalog.create_namespace_if_not_exists(name.rpartition(".")[0])
    shared_catalog.register_table(name, first.metadata_location)
    names = ["db.t", name]
    with pytest.raises(InvalidError, match=f"also registered as '{names[1 - which]}'"):
        catalog.purge_table(names[which])
    for _ in range(3):
        churn(catalog.load_table(names[which]))
    assert_rows(catalog.load_table(names[1 - which]), usual([1, 2]))

    catalog.drop_table(names[1 - which])
    last = catalog.load_table(names[which])
    last.maintain(**EVERYTHING)
    catalog.purge_table(names[which])
    assert not list(local(last.location()).rglob("*.parquet"))


def test_calve_registers_it_in_another_catalog(create, catalog, elsewhere):
    first = create([1], [2], properties={"write.metadata.previous-versions-max": "1"})
    second = elsewhere.register_table("db.t", first.metadata_location)
    assert second.properties["gc.enabled"] == "false"
    with pytest.raises(InvalidError, match=r"gc\.enabled"):
        elsewhere.purge_table("db.t")
    with pytest.raises(InvalidError, match="registered elsewhere"):
        catalog.purge_table("db.t")
    churn(first)
    assert len(first.refresh().snapshots()) == 1
    assert_rows(second, usual([1, 2]))
    churn(second)
    assert_rows(first, usual([7]))

    elsewhere.drop_table("db.t")
    catalog.purge_table("db.t")


def test_a_table_that_moves_keeps_its_upkeep(create, catalog, elsewhere):
    first = create([1], [2])
    catalog.drop_table("db.t")
    for owns_files in (False, True):
        moved = elsewhere.register_table("db.t", first.metadata_location, owns_files=owns_files)
        first = moved
        elsewhere.drop_table("db.t")
    moved = elsewhere.register_table("db.t", moved.metadata_location, owns_files=True)
    assert "gc.enabled" not in moved.properties
    churn(moved)
    assert len([path for path in stored(moved) if path.suffix == ".parquet"]) == 1


def test_a_registration_can_be_given_the_files_later(create, catalog, elsewhere):
    second = elsewhere.register_table("db.t", create([1]).metadata_location)
    catalog.drop_table("db.t")
    second.transaction().set_properties({"gc.enabled": "true"}).commit_transaction()
    elsewhere.purge_table("db.t")
    assert not stored(second)
