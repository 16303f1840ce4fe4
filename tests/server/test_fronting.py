"""The server in front of another catalog."""

import pyarrow as pa
import pytest
from pyiceberg.catalog.glue import GlueCatalog
from support.appends import append
from support.lakes import as_options, ids_of
from support.served import client_properties, fresh_name, new_view, pyiceberg

RENAME = "tables/rename"
PROPERTIES = "namespaces/{namespace}/properties"
TRANSACTIONS = "transactions/commit"
VIEWS = "namespaces/{namespace}/views"
ABILITIES = {
    "filesystem": set(),
    "sql": {RENAME, PROPERTIES, TRANSACTIONS, VIEWS},
    "glue": {RENAME, PROPERTIES},
    "rest": {RENAME, PROPERTIES, TRANSACTIONS},
}


@pytest.fixture(params=ABILITIES)
def kind(request):
    return request.param


@pytest.fixture
def fronted(request, kind, calve, serve):
    """An admin. The `calve` fixture uses the catalog behind, where it has written the table t."""
    vending = {}
    if kind == "sql":
        request.getfixturevalue("shared_catalog")
    elif kind == "glue":
        glue, minio = map(request.getfixturevalue, ["glue", "minio"])
        place = {"warehouse": f"s3://{minio.new_bucket()}"}
        settings = glue.properties | minio.properties | place
        calve.options = ["--catalog", "glue://", *as_options(settings)]
        vending = {"vending.sts-endpoint": minio.endpoint}
    elif kind == "rest":
        behind = request.getfixturevalue("disk_admin").server
        settings = client_properties(behind.uri, behind.add(fresh_name(), "admin"))
        calve.options = ["--catalog", settings.pop("uri"), *as_options(settings)]
    api = serve(*calve.options, directory=calve.directory, properties=vending)
    api = api.as_new("admin").within(fresh_name())
    append(calve, [{"id": 1}], table=f"{api.namespace}.t")
    return api


def test_both_sides_see_each_others_writes(calve, fronted):
    peer = pyiceberg(fronted.server, fronted.server.add("peer", "writer"))
    t, u = (f"{fronted.namespace}.{name}" for name in "tu")
    peer.load_table(t).append(pa.table({"id": [2]}))
    append(calve, [{"id": 3}], table=t)
    assert ids_of(peer.load_table(t)) == calve.ids(table=t) == [1, 2, 3]
    with peer.create_table_transaction(u, pa.schema({"id": pa.int64()})) as staged:
        staged.append(pa.table({"id": [4]}))
    assert calve.ids(table=u) == [4]
    fronted.create("inside", 400, location=peer.load_table(t).location() + "/inside")
    peer.purge_table(t)
    assert [row["table"] for row in calve.rows("ls", fronted.namespace)] == ["u"]
    # Spark gives every namespace an owner.
    assert fronted.in_new(owner="me").names() == []


def test_the_endpoints_are_those_that_work(kind, fronted):
    endpoints = fronted.call("GET", "/v1/config")["endpoints"]
    changes = [{"identifier": fronted.identifier("t"), "updates": []}]
    bodies = {
        TRANSACTIONS: {"table-changes": changes},
        PROPERTIES: {"updates": {"a": "b"}},
        VIEWS: new_view("v"),
        RENAME: {"source": fronted.identifier("t"), "destination": fronted.identifier("u")},
    }
    assert {path for path in bodies if f"POST /v1/{{prefix}}/{path}" in endpoints} == ABILITIES[
        kind
    ]
    for path, body in bodies.items():
        status = None if path in ABILITIES[kind] else 406
        fronted.call("POST", path.replace("namespaces/{namespace}", "~"), body, status)


def test_without_a_warehouse_admins_say_where_tables_go(serve, glue, minio):
    settings = glue.properties | minio.properties | {"vending.sts-endpoint": minio.endpoint}
    admin = serve("--catalog", "glue://", properties=settings).as_new("admin")
    root = f"s3://{minio.new_bucket()}"
    body = {"namespace": [fresh_name()], "properties": {"location": f"{root}/db"}}
    admin.as_new("writer").call("POST", "namespaces", body, 403)
    api = admin.in_new(location=f"{root}/db")
    api.create(status=400, location=f"{root}/elsewhere")
    api.create()
    peer = GlueCatalog("peer", client=glue.client, **settings)
    assert peer.load_table((api.namespace, "t")).location() == f"{root}/db/t"


def test_a_fronted_table_outside_the_warehouse_is_read_but_not_purged(calve, serve, minio):
    root = f"s3://{minio.new_bucket()}"
    catalog = ["--catalog", "sqlite:///catalog.db", *as_options(minio.properties)]
    calve.options = [*catalog, f"--set=warehouse={root}/old"]
    append(calve, [{"id": 1}])
    admin = serve(*catalog, f"--set=warehouse={root}/new", directory=calve.directory).as_new(
        "admin"
    )
    reader = pyiceberg(admin.server, admin.server.add("peer", "reader"))
    assert reader.load_table("db.t").io.properties["s3.session-token"]
    admin.call("DELETE", "~/tables/t?purgeRequested=true", status=400)
    assert ids_of(reader.load_table("db.t")) == [1]


def test_a_front_keeps_its_tables_under_another_name(calve, serve):
    append(calve, [{"id": 1}])
    serve("--anonymous", "writer", directory=calve.directory).create("u")
    renamed = serve("--anonymous", "writer", "--name", "new", directory=calve.directory)
    renamed.call("DELETE", "/v1/new/~/tables/t?purgeRequested=true")
    assert calve.data_files() == []
