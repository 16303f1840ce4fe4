"""Bearer tokens, OAuth2 and SigV4, in properties and in export statements."""

import json
import time

import pyarrow as pa
import pytest
from botocore.credentials import Credentials
from pyiceberg.catalog.rest import RestCatalog
from services.front.catalog import is_commit
from services.front.logins import Signatures, bearer_of
from services.http_proxy import HttpProxy, Reply, everything
from support.appends import append, attempt
from support.buckets import as_options

pytestmark = pytest.mark.jvm


@pytest.fixture
def token_host(hosted):
    """The only place that gives tokens."""
    hosted.proxy.on(lambda request: "/oauth/" in request.path, lambda *_: Reply(404))
    with HttpProxy() as server:
        server.on(lambda request: request.path == "/oauth/token", hosted.tokens.grant)
        yield server


def statuses(hosted):
    return [request.reply.status for request in hosted.proxy.requests]


def test_a_bearer_token(calve, hosted):
    hosted.use(calve, credential=None, token=hosted.tokens.issue())
    append(calve, [{"id": 1}])
    assert (calve.ids(), hosted.tokens.forms) == ([1], [])
    hosted.tokens.expire_all()
    assert hosted.secrets_in(calve.refuses("scan", "db.t", saying=["token"])) == []
    hosted.use(calve, credential=None)
    calve.refuses("scan", "db.t", saying=["credential"])


def test_one_token_serves_a_whole_command(calve, hosted):
    hosted.tokens.scopes = {"read", "write"}
    hosted.use(calve, scope="read write", audience="lake", resource="urn:plant")
    append(calve, [{"id": 1}])
    [form] = hosted.tokens.forms
    assert (form["audience"], form["resource"]) == ("lake", "urn:plant")
    hosted.use(calve, scope="read")
    calve.refuses("ls", saying=["scope"])


def test_a_token_reply_may_hold_the_token_alone(calve, hosted):
    hosted.tokens.reply_fields = {}
    append(calve, [{"id": 1}])
    assert (len(hosted.tokens.forms), hosted.peer_ids()) == (1, [1])


def test_a_separate_token_host_alone_sees_the_secret(calve, hosted, token_host):
    hosted.use(calve, **{"oauth2-server-uri": f"{token_host.url}/oauth/token"})
    append(calve, [{"id": 1}])
    assert len(token_host.requests) == 1
    assert hosted.proxy.seen(lambda request: b"secret" in request.body) == []
    assert hosted.bucket.proxy.seen(lambda r: bearer_of(r) in hosted.tokens.uses_left) == []


@pytest.mark.parametrize("status", [401, 419])
def test_an_expired_token_is_replaced_at_any_request(calve, hosted, status):
    hosted.tokens.uses_per_token, hosted.tokens.expired_status = 1, status
    for n in (1, 2):
        append(calve, [{"id": n}])
    assert [r.reply.status for r in hosted.proxy.seen(is_commit)] == [status, 200, status, 200]
    assert calve.ids() == hosted.peer_ids() == [1, 2]


@pytest.mark.parametrize("status", [401, 419])
def test_a_fresh_token_that_is_refused_is_replaced_only_once(calve, hosted, status):
    hosted.tokens.uses_per_token, hosted.tokens.expired_status = 0, status
    assert hosted.secrets_in(calve.refuses("ls")) == []
    assert statuses(hosted).count(status) == 2


def test_a_token_is_replaced_before_its_announced_end(hosted):
    hosted.tokens.reply_fields["expires_in"] = 1
    catalog = hosted.catalog()
    catalog.create_namespace("db")
    time.sleep(1.1)
    hosted.tokens.expire_all()
    assert catalog.list_namespaces() == [("db",)]
    assert 401 not in statuses(hosted)


def test_a_tables_own_token_is_used_for_that_table(calve, hosted):
    def vend_with_token(location):
        vended = hosted.vendor.vend(location)
        return vended | {"config": vended["config"] | {"token": token}}

    append(calve, [{"id": 1}])
    token, hosted.front.vend = hosted.tokens.issue(), vend_with_token
    catalog = hosted.catalog()
    catalog.load_table("db.t").append(pa.table({"id": [2]}))
    assert bearer_of(hosted.proxy.seen(is_commit)[-1]) == token
    catalog.list_namespaces()
    assert bearer_of(hosted.proxy.requests[-1]) != token


def test_a_rotated_secret_asks_for_an_update(calve, hosted):
    hosted.tokens.client_secret = "rotated"
    done, reply = attempt(calve, [{"id": 1}])
    assert (done.returncode, reply["error"]["retryable"]) == (1, False)
    for message in (reply["error"]["message"], calve.refuses("ls")):
        assert "update" in message.lower()
        assert "credential" in message
        assert "oauth secret" not in message


@pytest.mark.parametrize("status", [301, 302, 307, 308])
@pytest.mark.parametrize("path", ["/oauth/tokens", "/config", "/tables/t"])
def test_no_secret_follows_a_redirect_to_another_port(calve, hosted, path, status):
    append(calve, [{"id": 1}])
    with HttpProxy() as elsewhere:
        moved = Reply(status, headers={"Location": f"{elsewhere.url}/moved"})
        rule = hosted.proxy.on(lambda request: request.path.endswith(path), lambda *_: moved)
        assert hosted.secrets_in(calve.refuses("scan", "db.t")) == []
    assert rule.uses > 0
    assert elsewhere.seen(lambda r: "Authorization" in r.headers or b"secret" in r.body) == []


def test_no_token_follows_a_redirect_to_another_name_of_the_host(calve, hosted):
    def rename(request, forward):
        url = f"http://localhost:{hosted.proxy.port}{request.target}"
        return Reply(307, headers={"Location": url})

    rule = hosted.proxy.on(lambda request: request.path.endswith("/config"), rename, times=1)
    calve.refuses("ls")
    assert rule.uses == 1
    assert hosted.proxy.seen(lambda r: "localhost" in r.headers["Host"] and bearer_of(r)) == []


def test_no_command_shows_a_secret(calve, hosted):
    results = [attempt(calve, [{"id": 1}])[0], calve.attempt("ls", "db")]
    results += [calve.attempt(verb, "db.t") for verb in ("describe", "history", "files", "scan")]
    assert [result.returncode for result in results] == [0] * 6
    catalog = hosted.catalog()
    table = catalog.load_table("db.t")
    texts = [repr(catalog), repr(table), repr(table.scan()), str(table.properties)]
    texts += [hosted.bucket.read(key).decode("latin-1") for key in hosted.bucket.keys()]  # noqa: SIM118

    def echo(request, forward):
        error = {"message": f"Bad header {request.headers['Authorization']}", "code": 400}
        return Reply(400, json.dumps({"error": error}).encode())

    hosted.proxy.on(lambda request: "/namespaces" in request.path, echo)
    texts += [calve.refuses("ls"), *(r.stdout.decode() + r.stderr for r in results)]
    assert hosted.secrets_in("".join(texts)) == []


@pytest.mark.parametrize("session_token", [None, "session/token+="])
def test_sigv4(calve, hosted, session_token):
    keys = Credentials("catalogkey", "sigv4-secret", session_token)
    hosted.front.login = Signatures(keys, "eu-west-3", "glue")
    hosted.front.prefix = "catalogs/1234%3Alake"
    signing = {
        "credential": None,
        "rest.sigv4-enabled": "true",
        "rest.signing-region": "eu-west-3",
        "rest.signing-name": "glue",
    }
    variables = {"AWS_ACCESS_KEY_ID": keys.access_key, "AWS_SECRET_ACCESS_KEY": keys.secret_key}
    calve.environment |= variables | ({"AWS_SESSION_TOKEN": keys.token} if keys.token else {})
    hosted.use(calve, **signing)
    for name in ("db.t", "db.t é", "db.u"):
        append(calve, [{"id": 1}], table=name)
    assert len(calve.rows("ls", "db")) == 3
    assert calve.ids(table="db.t é") == [1]

    given = {
        "client.access-key-id": keys.access_key,
        "client.secret-access-key": keys.secret_key,
        "client.session-token": keys.token,
    }
    assert hosted.catalog(**signing, **given).list_namespaces() == [("db",)]
    assert RestCatalog("theirs", **hosted.settings(signing | given)).list_namespaces() == [("db",)]

    calve.environment["AWS_SECRET_ACCESS_KEY"] = "mistaken"
    message = calve.refuses("ls", saying=["signature"])
    assert "mistaken" not in message
    assert "read-only" not in message


def export_to(url, login, directory, mode="append"):
    return f"""EXPORT TO PARQUET (
        icebergCatalog='rest',
        restUri='{url}',
        restAuth {login},
        directory='{directory}',
        ifDirExists='{mode}'
    ) AS SELECT * FROM orders;"""


def run_on_orders(calve, statement):
    script = f"CREATE TABLE orders AS SELECT range AS id FROM range(2); {statement}"
    assert calve.rows("sql", stdin=script.encode())[-1] == {"Rows Exported": 2}


@pytest.mark.parametrize("needs_warehouse", [False, True])
def test_an_export_names_its_table_by_url_with_a_bearer_token(calve, hosted, needs_warehouse):
    front, bucket = hosted.front, hosted.bucket
    front.prefix, front.vend, front.needs_warehouse = "main", None, needs_warehouse
    front.config = {"overrides": {"prefix": "another-branch"}}
    calve.options = as_options(bucket.properties)
    login = f"'{json.dumps({'bearerToken': hosted.tokens.issue()})}'"
    target = front.table_url("db", "t"), login, f"s3a://{bucket.name}/sales"
    for mode, ids in [("append", [0, 1]), ("append", [0, 0, 1, 1]), ("overwrite", [0, 1])]:
        run_on_orders(calve, export_to(*target, mode))
        assert hosted.peer_ids() == ids
    assert hosted.peer.load_table("db.t").location() == f"s3a://{bucket.name}/sales"
    assert all(key.startswith("sales/data/") for key in bucket.data_keys())


def test_an_export_logs_in_with_oauth_and_needs_no_storage_keys(calve, hosted, token_host):
    def statement(secret):
        login = {
            "oauthTokenUri": f"{token_host.url}/oauth/token",
            "oauthClientId": hosted.tokens.client_id,
            "oauthClientSecret": secret,
            "oauthAllowedScopes": ["catalog", "tables"],
        }
        url, directory = hosted.front.table_url("db", "t"), f"s3a://{hosted.bucket.name}/sales"
        return export_to(url, f"='{json.dumps(login, indent=2)}'", directory)

    hosted.tokens.scopes, calve.options = {"catalog", "tables"}, []
    for _ in range(2):
        run_on_orders(calve, statement(hosted.tokens.client_secret))
    assert hosted.peer_ids() == [0, 0, 1, 1]
    script = f"CREATE TABLE orders (id INT); {statement('stale-secret')}"
    assert "stale-secret" not in calve.refuses("sql", script, saying=["credential"])


@pytest.mark.parametrize("login", ['{"bearerToken": "hush"', '{"bearerTokn": "hush"}', '["hush"]'])
def test_a_malformed_login_is_refused_unseen(calve, hosted, login):
    calve.options = []
    statement = export_to(hosted.front.table_url("db", "t"), f"'{login}'", hosted.bucket.root)
    message = calve.refuses("sql", f"CREATE TABLE orders (id INT); {statement}")
    assert "restAuth" in message
    assert "hush" not in message
    assert hosted.proxy.seen(everything) == []
