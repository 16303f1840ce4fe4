"""Namespaces and tables come, go and are listed alike in every catalog."""

import pyarrow as pa
import pytest
from calve import exceptions
from support.lakes import ids_of

SCHEMA = pa.schema({"id": pa.int64()})


def create(lake, name, *ids):
    lake.catalog.create_namespace_if_not_exists(name.rpartition(".")[0])
    table = lake.catalog.create_table(name, SCHEMA)
    if ids:
        table.append(pa.table({"id": ids}))
    return table


def drop(lake, name):
    if "plain drop" not in lake.lacks:
        return lake.catalog.drop_table(name)
    with pytest.raises((exceptions.UnsupportedError, exceptions.NoSuchTableError)):
        lake.catalog.drop_table(name)
    return lake.catalog.purge_table(name)


def test_a_namespace_is_created_listed_and_dropped(lake):
    catalog, namespace = lake.catalog, lake.namespace
    assert not catalog.namespace_exists(namespace)
    for call in (catalog.list_tables, catalog.load_namespace_properties, catalog.drop_namespace):
        with pytest.raises(exceptions.NoSuchNamespaceError, match=namespace):
            call(namespace)
    catalog.create_namespace(namespace)
    assert catalog.namespace_exists(namespace)
    assert catalog.list_namespaces().count((namespace,)) == 1
    assert catalog.list_tables(namespace) == []
    with pytest.raises(exceptions.NamespaceAlreadyExistsError):
        catalog.create_namespace(namespace)
    create(lake, lake.table)
    with pytest.raises(exceptions.NamespaceNotEmptyError):
        catalog.drop_namespace(namespace)
    drop(lake, lake.table)
    catalog.drop_namespace(namespace)
    assert (namespace,) not in catalog.list_namespaces()


def test_namespace_properties_are_shared(shared_lake):
    ours, theirs = shared_lake.namespace, f"{shared_lake.namespace}_theirs"
    shared_lake.catalog.create_namespace(ours, {"team": "Zoë's"})
    shared_lake.peer.create_namespace(theirs, {"team": "b"})
    assert shared_lake.peer.load_namespace_properties(ours)["team"] == "Zoë's"
    assert shared_lake.catalog.load_namespace_properties(theirs)["team"] == "b"


def test_namespace_properties_change(shared_lake):
    catalog, namespace = shared_lake.catalog, shared_lake.namespace
    catalog.create_namespace(namespace, {"kept": "a", "changed": "b", "removed": "c"})
    if "namespace updates" in shared_lake.lacks:
        with pytest.raises(exceptions.UnsupportedError):
            catalog.update_namespace_properties(namespace, {"removed"})
        return
    catalog.update_namespace_properties(namespace, {"removed"}, {"changed": "d", "added": "e"})
    found = shared_lake.peer.load_namespace_properties(namespace)
    assert [found.get(key) for key in ("kept", "changed", "added")] == ["a", "d", "e"]
    assert "removed" not in found
    with pytest.raises(exceptions.NoSuchNamespaceError):
        catalog.update_namespace_properties(f"{namespace}2", updates={"a": "b"})


def test_tables_are_created_loaded_and_listed(calve, lake):
    catalog, namespace = lake.catalog, lake.namespace
    catalog.create_namespace(namespace)
    assert not catalog.table_exists(lake.table)
    with pytest.raises(exceptions.NoSuchTableError):
        catalog.load_table(lake.table)
    calve.refuses("scan", lake.table, saying=[lake.table])

    created = catalog.create_table(lake.table, SCHEMA, properties={"team": "a"})
    with pytest.raises(exceptions.TableAlreadyExistsError):
        catalog.create_table(lake.table, SCHEMA)
    for table in (catalog.load_table(lake.table), lake.peer_table()):
        assert table.metadata.table_uuid == created.metadata.table_uuid
        assert table.properties["team"] == "a"
        assert ids_of(table) == []

    # These names share their beginnings, which a listing by prefix could confuse.
    create(lake, f"{namespace}.t2")
    create(lake, f"{namespace}2.t3")
    assert sorted(catalog.list_tables(namespace)) == [(namespace, "t"), (namespace, "t2")]
    assert [row["table"] for row in calve.rows("ls", namespace)] == ["t", "t2"]
    assert {"namespace": namespace, "table": "t2"} in calve.rows("ls")


def test_a_dropped_table_frees_its_name_and_fails_old_handles(lake):
    old = create(lake, lake.table, 1)
    create(lake, f"{lake.table}2", 7)
    drop(lake, lake.table)
    assert lake.catalog.list_tables(lake.namespace) == [(lake.namespace, "t2")]
    with pytest.raises(exceptions.NoSuchTableError):
        drop(lake, lake.table)
    create(lake, lake.table, 2)
    with pytest.raises((exceptions.CommitFailedException, exceptions.NoSuchTableError)):
        old.append(pa.table({"id": [3]}))
    assert lake.peer_ids() == [2]
    assert lake.peer_ids(f"{lake.table}2") == [7]


def test_rename(calve, shared_lake):
    lake, catalog = shared_lake, shared_lake.catalog
    other = lake.namespace if "moving" in lake.lacks else f"{lake.namespace}2"
    taken, new = f"{other}.taken", f"{other}.new"
    create(lake, lake.table, 1)
    create(lake, taken, 9)
    if "rename" in lake.lacks:
        calve.refuses("rename", lake.table, new, saying=["does not"])
        assert lake.peer_ids() == [1]
        return
    with pytest.raises(exceptions.TableAlreadyExistsError):
        catalog.rename_table(lake.table, taken)
    moves = "moving" not in lake.lacks
    with pytest.raises(exceptions.NoSuchNamespaceError if moves else exceptions.UnsupportedError):
        catalog.rename_table(lake.table, f"{lake.namespace}3.t")
    with pytest.raises(exceptions.NoSuchTableError):
        catalog.rename_table(f"{lake.namespace}.missing", new)
    catalog.rename_table(lake.table, new).append(pa.table({"id": [2]}))
    assert not catalog.table_exists(lake.table)
    assert (lake.namespace, "t") not in lake.peer.list_tables(lake.namespace)
    assert (lake.peer_ids(new), lake.peer_ids(taken)) == ([1, 2], [9])
    calve.run("rename", new, "newer")
    assert lake.peer_ids(f"{new}er") == [1, 2]


def test_register(calve, shared_lake):
    lake, catalog = shared_lake, shared_lake.catalog
    create(lake, lake.table, 1)
    metadata_file = lake.peer_table().metadata_location
    if "register" in lake.lacks:
        calve.refuses("register", f"{lake.table}2", metadata_file, saying=["catalog at"])
        assert catalog.list_tables(lake.namespace) == [(lake.namespace, "t")]
        return
    with pytest.raises(exceptions.TableAlreadyExistsError):
        catalog.register_table(lake.table, metadata_file)
    drop(lake, lake.table)
    again = f"{lake.namespace}.again"
    table = catalog.register_table(again, metadata_file, owns_files=True)
    assert lake.peer_table(again).metadata_location == metadata_file
    table.append(pa.table({"id": [2]}))
    assert lake.peer_ids(again) == [1, 2]
    metadata_file = lake.peer_table(again).metadata_location
    drop(lake, again)
    calve.run("register", f"{lake.namespace}2.t", metadata_file)
    assert lake.peer_ids(f"{lake.namespace}2.t") == [1, 2]
    calve.refuses("drop", f"{lake.namespace}2.t", "--purge", saying=["may share its files"])


def test_the_filesystem_catalog_refuses_rename_and_register(filesystem_lake):
    lake, other = filesystem_lake, f"{filesystem_lake.namespace}.other"
    table = create(lake, lake.table, 1)
    with pytest.raises(exceptions.UnsupportedError, match="rename"):
        lake.catalog.rename_table(lake.table, other)
    with pytest.raises(exceptions.UnsupportedError, match="register"):
        lake.catalog.register_table(other, table.metadata_location)
    assert lake.catalog.list_tables(lake.namespace) == [(lake.namespace, "t")]
    assert lake.peer_ids() == [1]
