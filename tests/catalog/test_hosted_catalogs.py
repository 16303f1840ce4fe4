"""What is particular to each hosted catalog's mock. They are also in the suite of all catalogs."""

import json
import re
import time
from pathlib import Path

import pyarrow as pa
import pytest
import yaml
from calve import exceptions
from calve.catalog import load_catalog
from services.front import profiles
from services.front.catalog import is_commit
from services.front.replies import error_reply
from services.http_proxy import answer
from support.appends import append, attempt
from support.command import export_statement
from support.profiles import google_login

pytestmark = pytest.mark.jvm

MANUAL = Path(__file__).parents[2] / "docs/rest.md"


def is_staging(request):
    return b'"stage-create":true' in request.body


@pytest.mark.parametrize("service", ["fivetran", "onelake"])
def test_a_read_only_service_is_read_and_refuses_every_change(calve, request, service):
    lake = request.getfixturevalue(service).use(calve)
    lake.front.is_read_only = False
    append(calve, [{"id": 1}], table=lake.table)
    lake.front.is_read_only = True
    assert calve.rows("ls") == [{"namespace": lake.namespace, "table": "t"}]
    assert calve.rows("sql", f"SELECT id FROM {lake.table}") == [{"id": 1}]
    for command in [
        ("sql", export_statement("SELECT 2 AS id", table=lake.table, ifDirExists="append")),
        ("sql", export_statement("SELECT 2 AS id", table=f"{lake.table}2")),
        ("delete", lake.table, "--filter", "id = 1"),
        ("drop", lake.table, "--purge"),
    ]:
        calve.refuses(*command, saying=["read-only"])
    assert (lake.peer_ids(), len(lake.peer.list_tables(lake.namespace))) == ([1], 1)


def test_polaris_names_the_scope_that_it_wants(calve, polaris):
    del polaris.properties["scope"]
    polaris.use(calve)
    calve.refuses("ls", saying=["PRINCIPAL_ROLE:ALL"])


def test_a_table_without_vended_credentials_spoils_no_other(calve, polaris):
    lake = polaris.use(calve)
    for table in (lake.table, f"{lake.table}2"):
        append(calve, [{"id": 1}], table=table)
    lake.front.unreadable.add("t2")
    assert lake.catalog.load_table(f"{lake.table}2").schema().column_names == ["id"]
    assert lake.catalog.load_table(lake.table).scan().count() == 1


def test_a_server_that_cannot_vend_is_asked_once(polaris_without_sts):
    lake = polaris_without_sts
    for number in range(3):
        lake.catalog.append_rows(lake.table, {"id": number})
    assert len(lake.proxy.seen(lambda request: request.reply.status == 400)) == 1


def test_a_staging_that_a_rival_has_replaced_still_lands(calve, lakekeeper):
    def stage_first(request, forward):
        [staging] = lake.proxy.seen(is_staging)[-1:]
        assert lake.front.answer(staging).status == 200
        return forward(request)

    lake = lakekeeper.use(calve)
    lake.proxy.on(is_commit, stage_first, times=1)
    calve.export("SELECT range AS id FROM range(3)", table=lake.table)
    assert len(lake.proxy.seen(lambda request: b"AssignUuid" in request.reply.body)) == 1
    assert lake.peer_ids() == [0, 1, 2]


def test_a_soft_delete_keeps_every_file(calve, lakekeeper):
    lake = lakekeeper.use(calve)
    append(calve, [{"id": 1}], table=lake.table)
    keys = lake.bucket.keys()
    calve.run("drop", lake.table, "--purge")
    [drop] = lake.proxy.seen(lambda request: request.method == "DELETE")
    assert (drop.query, lake.bucket.keys()) == ({"purgeRequested": "true"}, keys)


def test_a_conflict_that_no_retry_mends_ends_with_the_servers_words(calve, lakekeeper):
    lake = lakekeeper.use(calve)
    append(calve, [{"id": 1}], table=lake.table)
    change = ("alter", lake.table, "--property", "write.data.path=s3://a/b")
    calve.refuses(*change, saying=["unsupported property", "no other writer"])


def test_a_store_that_lists_nothing_is_swept_by_its_catalog(calve, s3_tables):
    lake = s3_tables
    lake.properties["s3.delete-enabled"] = "true"
    lake.use(calve)
    for number in range(3):
        append(calve, [{"id": number}], table=lake.table)
    done = calve.attempt("maintain", lake.table, "--older-than=0s", "--orphans-older-than=0s")
    assert (done.returncode, "no file is deleted" in done.stderr) == (0, True)
    assert (len(lake.peer_table().snapshots()), lake.peer_ids()) == (1, [0, 1, 2])
    calve.run("drop", lake.table, "--purge")
    assert not lake.bucket.proxy.seen(lambda request: request.method == "DELETE")


@pytest.mark.parametrize("service", ["s3_tables", "glue_rest", "biglake"])
def test_namespaces_of_one_level_are_listed_from_page_to_page(calve, request, service):
    lake = request.getfixturevalue(service).use(calve)
    names = [(space, name) for space in "abc" for name in "xyz"]
    for name in names:
        lake.catalog.append_rows(name, {"id": 1})
    assert [tuple(row.values()) for row in calve.rows("ls")] == names
    assert lake.catalog.list_namespaces("a") == []
    calve.refuses("ls", "missing", saying=["no namespace"])


def test_glue_needs_a_location_from_the_namespace_or_the_write(calve, glue_rest):
    lake, root = glue_rest.use(calve), glue_rest.root
    lake.front.root = None
    calve.refuses("sql", export_statement("SELECT 1 AS id", table=lake.table), saying=["no place"])
    calve.export("SELECT 1 AS id", table=lake.table, directory=f"{root}/here")
    assert lake.peer_table().location() == f"{root}/here"


@pytest.mark.parametrize("has_landed", [False, True])
def test_an_unstaged_first_write_that_is_cut_off_lands_once(calve, s3_tables, has_landed):
    lake, flags = s3_tables.use(calve), ["--write-key", "k", "--set", "max-retries=0"]
    if has_landed:
        lake.proxy.lose_reply(lake.commit, then_go_down=True)
    else:
        lake.proxy.on(lake.commit, answer(503))
    assert attempt(calve, [{"id": 1}], *flags, table=lake.table)[0].returncode == 75
    assert lake.peer_ids() == [1] * has_landed
    lake.proxy.heal()
    assert append(calve, [{"id": 1}], *flags, table=lake.table)["created"] != has_landed
    assert lake.peer_ids() == [1]
    assert "calve.unfinished" not in lake.peer_table().properties


def test_an_empty_table_that_someone_has_made_is_not_taken_over(calve, s3_tables):
    lake = s3_tables.use(calve)
    lake.catalog.create_namespace(lake.namespace)
    lake.catalog.create_table(lake.table, pa.schema({"id": pa.int64(), "note": pa.string()}))
    calve.refuses("sql", export_statement("SELECT 1 AS id", table=lake.table), saying=["exists"])
    append(calve, [{"id": 1}], table=lake.table)
    assert lake.peer_table().schema().column_names == ["id", "note"]


def test_biglake_without_vending_is_not_asked_for_it(calve, mocked, gcs_bucket, identity_provider):
    tokens, settings = google_login(identity_provider, calve.directory)
    lake = mocked(profiles.BigLake, gcs_bucket, tokens, settings | gcs_bucket.properties).use(calve)
    append(calve, [{"id": 1}], table=lake.table)
    calve.run("drop", lake.table)
    assert not lake.proxy.seen(lambda request: request.reply.status == 400)


def test_biglake_has_room_for_a_megabyte(calve, biglake):
    lake, summary = biglake.use(calve), {"note": "x" * 100_000}
    append(calve, [{"id": 0}], "--write-key", "first", table=lake.table)
    table = lake.catalog.load_table(lake.table)
    with pytest.raises(exceptions.CalveError, match="run calve maintain"):
        for number in range(1, 20):
            table.append(pa.table({"id": [number]}), summary)
    calve.run("maintain", lake.table)
    table.append(pa.table({"id": [number]}), summary)
    assert append(calve, [{"id": 0}], "--write-key", "first", table=lake.table)["alreadyCommitted"]
    assert lake.peer_ids() == list(range(number + 1))


def test_ingest_keeps_the_metadata_within_the_limit(ingest, biglake):
    lake = biglake
    lake.properties["max-metadata-bytes"] = lake.front.max_metadata_bytes = 100_000
    ingest.use(lake).start(compact=False)
    for number in range(170):
        ingest.commit({"id": number})
    assert ingest.metric("failures_total") == 0
    assert lake.peer_ids() == list(range(170))


def test_keys_travel_with_a_table_wherever_history_is_hidden(calve, hosted):
    def show_only_the_newest(request, forward):
        def hide(document):
            if snapshots := document.get("metadata", {}).get("snapshots"):
                newest = max(snapshots, key=lambda snapshot: snapshot["sequence-number"])
                document["metadata"] |= {"snapshots": [newest], "snapshot-log": []}
            return document

        return profiles.edited(forward(request), hide)

    hosted.proxy.on(lambda request: "/tables/" in request.path, show_only_the_newest)
    append(calve, [{"id": 0}])
    for _ in range(2):
        for number in (1, 2, 3):
            append(calve, [{"id": number}], "--write-key", number)
    assert hosted.peer_ids() == [0, 1, 2, 3]


def test_the_loser_of_a_race_to_create_appends_whatever_it_is_told(calve, hosted):
    def lose(request, forward):
        hosted.catalog().append_rows("db.t", {"id": 1})
        return error_reply(400, "BadRequestException", "Something is off")

    hosted.proxy.on(is_commit, lose, times=1)
    calve.export("SELECT 2::BIGINT AS id", ifDirExists="append")
    assert hosted.peer_ids() == [1, 2]


def test_a_staged_table_with_other_columns_is_refused(calve, hosted):
    def drop_a_column(document):
        document["metadata"]["schemas"][0]["fields"].pop()
        return document

    hosted.catalog().create_namespace("db")
    hosted.proxy.on(is_staging, lambda each, forward: profiles.edited(forward(each), drop_a_column))
    calve.refuses("sql", export_statement("SELECT 1 AS id, 2 AS n"), saying=["other columns"])


def test_a_killed_creator_holds_up_unity_only_for_a_while(calve, unity_on_disk):
    lake = unity_on_disk.use(calve)
    lake.peer.create_namespace(f"calve_is_creating_{int(time.time() - 18) * 1000}_0123")
    assert calve.rows("ls") == []
    append(calve, [{"id": 1}], table=lake.table)
    assert lake.peer.list_namespaces() == [(lake.namespace,)]


def test_logins_are_configured_as_in_pyiceberg(calve, lakekeeper, identity_provider):
    tokens, front = lakekeeper.front.login, lakekeeper.front
    oauth2 = {
        "client_id": tokens.client_id,
        "client_secret": tokens.client_secret,
        "token_url": identity_provider.url,
        "scope": "lakekeeper",
    }
    settings = {"uri": front.uri, "warehouse": front.warehouse}
    catalog = load_catalog("c", auth={"type": "oauth2", "oauth2": oauth2}, **settings)
    tokens.expire_all()
    assert catalog.list_namespaces() == []
    assert all(
        each.headers["Authorization"].startswith("Basic ") for each in identity_provider.requests
    )

    variables = (
        settings | {"auth__type": "oauth2"} | {f"auth__oauth2__{k}": v for k, v in oauth2.items()}
    )
    calve.environment |= {f"PYICEBERG_CATALOG__C__{k.upper()}": v for k, v in variables.items()}
    assert calve.rows("ls", "--catalog", "c") == []
    secret, tokens.client_secret = tokens.client_secret, "rotated"
    assert secret not in calve.refuses("ls", "--catalog", "c", saying=["refused the login"])


def test_entra_takes_scopes_and_an_identity_from_the_file(calve, onelake, entra):
    entra_settings = {"scopes": ["api://lake/.default"], "managed_identity_client_id": "loader"}
    settings = {"uri": onelake.address, "warehouse": onelake.front.warehouse}
    catalog = settings | {"auth": {"type": "entra", "entra": entra_settings}}
    (calve.directory / ".pyiceberg.yaml").write_text(json.dumps({"catalog": {"c": catalog}}))
    assert calve.rows("ls", "--catalog", "c") == []
    [asked] = entra.forms
    assert (asked["resource"], asked["client_id"]) == ("api://lake", "loader")


RECIPES = {
    name: settings
    for block in re.findall("```yaml\n(.*?)```", MANUAL.read_text(), re.S)
    for name, settings in yaml.safe_load(block).items()
}


@pytest.mark.parametrize("name", RECIPES)
def test_the_recipe_of_the_manual(calve, request, name):
    """The mock's address and secrets stand in for those of the service."""
    lake = request.getfixturevalue(
        {"nessie": "nessie_signing", "unity": "unity_on_disk"}.get(name, name)
    )

    def adapted(settings, start=""):
        return {
            key: adapted(value, f"{start}{key}.")
            if isinstance(value, dict)
            else lake.properties[start + key]
            for key, value in settings.items()
        }

    (calve.directory / ".pyiceberg.yaml").write_text(
        yaml.dump({"catalog": {name: adapted(RECIPES[name])}})
    )
    variables = {
        "AWS_ACCESS_KEY_ID": "client.access-key-id",
        "AWS_SECRET_ACCESS_KEY": "client.secret-access-key",
        "AWS_ENDPOINT_URL_S3": "s3.endpoint",
        "GOOGLE_APPLICATION_CREDENTIALS": "auth.google.credentials_path",
    }
    calve.environment |= {
        k: lake.properties[v] for k, v in variables.items() if v in lake.properties
    }
    calve.options = ["--catalog", name]
    calve.export("SELECT 1 AS id", table=lake.table)
    assert calve.ids(table=lake.table) == lake.peer_ids() == [1]


def test_a_key_that_a_rollback_has_freed_stays_free(calve, hosted):
    hosted.use(calve, **{"max-metadata-bytes": 10**7})
    for number in range(2):
        append(calve, [{"id": number}], "--write-key", number)
    hosted.catalog(**{"max-metadata-bytes": 10**7}).load_table("db.t").maintain(older_than="0s")
    kept = hosted.peer.load_table("db.t").current_snapshot().snapshot_id
    undone = append(calve, [{"id": 2}], "--write-key", "k")["snapshotId"]
    calve.roll_back("db.t", "--snapshot", kept)
    hosted.peer.load_table("db.t").maintenance.expire_snapshots().by_id(int(undone)).commit()
    for number, key in [(0, 0), (2, "k")]:
        append(calve, [{"id": number}], "--write-key", key)
    assert hosted.peer_ids() == [0, 1, 2]


@pytest.mark.parametrize("owner", ["loads", "alters"])
def test_an_unfinished_table_keeps_the_columns_that_someone_has_seen(calve, s3_tables, owner):
    lake = s3_tables.use(calve)
    lake.proxy.on(lake.commit, answer(400), times=1)
    calve.refuses("sql", export_statement("SELECT 1 AS id, 'x' AS note", table=lake.table))
    with pytest.raises(exceptions.TableAlreadyExistsError):
        lake.catalog.create_table(lake.table, pa.schema({"other": pa.int64()}))
    if owner == "loads":
        lake.catalog.load_table(lake.table).append(pa.table({"id": [1]}))
    else:
        calve.run("alter", lake.table, "--partition-by", "id")
        append(calve, [{"id": 1}], table=lake.table)
    assert lake.peer_table().scan().to_arrow().to_pylist() == [{"id": 1, "note": None}]
    assert "calve.unfinished" not in lake.peer_table().properties


def test_a_table_that_cannot_be_vended_for_spoils_no_other(calve, polaris):
    def is_asked(request):
        return request.path.endswith("/t2") and request.headers["X-Iceberg-Access-Delegation"]

    lake = polaris.use(calve)
    for table in (lake.table, f"{lake.table}2"):
        lake.catalog.append_rows(table, {"id": 1})
    lake.proxy.on(is_asked, answer(400))
    lake.catalog.load_table(f"{lake.table}2")
    assert len(lake.catalog.load_table(lake.table).scan().to_arrow()) == 1
