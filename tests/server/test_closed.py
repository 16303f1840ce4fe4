"""What the server lets nobody do unless the operator has said so."""

import stat
from dataclasses import replace

import pytest
from pyiceberg.catalog.rest import RestCatalog
from support.served import fresh_name, set_properties


def test_anonymous_serves_a_default_pyiceberg_but_no_wrong_token_or_web_page(serve):
    api = serve("--warehouse", "lake", "--anonymous", "writer")
    api.in_new("db")
    assert RestCatalog("peer", uri=api.server.uri).list_namespaces() == [("db",)]
    replace(api, token="wrong").call("GET", "namespaces", status=401)
    admin = api.as_new("admin")
    for page in [{"Origin": "https://news.example"}, {"Host": "rebound.example"}]:
        api.call("GET", "namespaces", headers=page, status=403)
        api.call("POST", "namespaces", {"namespace": ["x"]}, headers=page, status=403)
        admin.call("GET", "namespaces", headers=page)


def test_a_network_needs_tls_or_the_operators_word(calve):
    arguments = "--warehouse", "lake", "--listen", "0.0.0.0:0"
    calve.refuses("serve", *arguments, status=2, saying=["--plaintext"])
    with calve.start("serve", *arguments, "--plaintext") as server:
        assert b"serving" in server.stderr.readline()
        server.terminate()


def test_other_users_cannot_read_the_state(serve, tmp_path):
    def modes():
        return {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob("state.db*")}

    server = serve("--warehouse", "lake", directory=tmp_path).server
    assert modes() == {0o600}
    for path in tmp_path.glob("state.db*"):
        path.chmod(0o644)
    server.add("ana", "reader")
    assert modes() == {0o600}


@pytest.mark.parametrize("other_exists", [False, True])
def test_a_limited_writer_claims_nothing_of_another_namespace(api, other_exists):
    other = fresh_name()
    if other_exists:
        api.in_new(other)
    limited = api.as_new("writer", api.namespace)
    own = limited.create()["metadata"]["location"]
    for place in (other, f"{other}/t", f"{api.namespace}x"):
        location = f"{api.server.directory}/lake/{place}"
        limited.commit(set_properties(**{"write.data.path": location}), status=403)
        limited.create("u", 403, location=location)
    limited.commit(set_properties(**{"write.data.path": f"{own}-data"}))
    (api.within(other) if other_exists else api.in_new(other)).create()
