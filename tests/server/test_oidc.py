"""Logins by a real OpenID Connect provider."""

import time
from dataclasses import replace

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from pyiceberg.catalog.rest import RestCatalog
from support.ingesting import eventually


@pytest.fixture
def anyone(serve, provider):
    return serve("--warehouse", "lake", *provider.start().options)


def status_of(anyone, token):
    return replace(anyone, token=token).send("GET", "namespaces").status_code


def test_roles_come_from_claims(anyone, provider):
    boss = replace(anyone, token=provider.token("boss"))
    for namespace in "sales", "payroll":
        boss.in_new(namespace).create()
    login = {"credential": "ana:secret", "oauth2-server-uri": f"{provider.issuer}/token"}
    ana = RestCatalog("c", uri=anyone.server.uri, **login)
    assert ana.list_namespaces() == [("sales",)]
    replace(anyone, token=provider.token("ana")).within("sales").create("u", status=403)
    assert status_of(anyone, provider.token("guest")) == 403
    assert boss.call("GET", "/ui/api/activity")[0]["principal"] == "oidc:boss"
    assert anyone.as_new("reader").within("sales").names() == ["t"]


def test_issuer_audience_expiry_and_signature_are_checked(anyone, provider):
    def signed(key=provider.key, algorithm="RS256", **changes):
        claims = {"iss": provider.issuer, "aud": "urn:lake", "sub": "x", "roles": ["admins"]}
        claims = claims | {"exp": int(time.time()) + 600} | changes
        claims = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode(claims, key, algorithm, {"kid": "first"})

    assert status_of(anyone, signed()) == status_of(anyone, signed(aud=["a", "urn:lake"])) == 200
    wrong = [
        provider.token("boss", resource="urn:other"),
        signed(iss=provider.issuer + "/"),
        signed(iss=None),
        signed(aud=None),
        signed(exp=int(time.time()) - 60),
        signed(exp=None),
        signed(exp="never"),
        signed(nbf=int(time.time()) + 600),
        signed(rsa.generate_private_key(65537, 2048)),
        signed(None, "none"),
        signed("x" * 32, "HS256"),
        "a.b.c",
    ]
    assert [status_of(anyone, token) for token in wrong] == [401] * len(wrong)


def test_keys_rotate(anyone, provider):
    old = provider.token("boss")
    assert status_of(anyone, old) == 200
    new = provider.start("second").token("boss")
    eventually(lambda: status_of(anyone, new) == 200)
    assert status_of(anyone, old) == 401


def test_a_provider_needs_https_and_roles(calve):
    serve = "serve", "--warehouse", "lake", "--oidc-issuer"
    calve.refuses(*serve, "http://login.invalid", saying=["https://"], status=2)
    calve.refuses(*serve, "https://login.invalid", saying=["--oidc-role"], status=2)
