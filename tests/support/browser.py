"""Chromium, which can reach only this machine, and an OpenID Connect provider to log in with."""

import shutil
from contextlib import ExitStack

import jwt
import pytest
import requests
import services.oidc
from cryptography.hazmat.primitives.asymmetric import rsa
from playwright.sync_api import expect, sync_playwright
from services.process import HOST, free_port

OFFLINE = [
    f"--host-resolver-rules=MAP rebound.test {HOST}, MAP * ~NOTFOUND, EXCLUDE {HOST}",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
]


# Playwright holds this thread's event loop while it runs, so it must not outlive its tests.
@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    assert program, "the tests of the console need chromium on PATH"
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture
def page(browser):
    """A new user's tab. A script's error, or a breach of the page's policy, fails the test."""
    with browser.new_context(locale="en-GB") as context:
        tab, faults = context.new_page(), []
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        yield tab
    assert faults == []


class Provider:
    """Each of `roles` is both a user and a client, whose secret is "secret"."""

    def __init__(self, directory, stack):
        self.directory, self._stack, self.port = directory, stack, free_port()
        self.issuer = f"http://{HOST}:{self.port}"
        self.roles = {"boss": ["admins"], "ana": ["other", "sales-readers"], "guest": ["other"]}
        self.options = [
            *("--oidc-issuer", self.issuer, "--oidc-audience", "urn:lake"),
            *("--oidc-role", "admins=admin", "--oidc-role", "sales-readers=reader:sales"),
        ]

    def start(self, key_id="first", redirect=f"http://{HOST}/"):
        """Starts it anew, with only a new key."""
        self._stack.close()
        self.key = rsa.generate_private_key(65537, 2048)
        keys = [jwt.algorithms.RSAAlgorithm.to_jwk(self.key, as_dict=True) | {"kid": key_id}]
        del keys[0]["key_ops"]
        settings = {"keys": keys, "redirect": redirect, "roles": self.roles}
        self._stack.enter_context(services.oidc.start(self.directory, self.port, settings))
        return self

    def token(self, client, **form):
        login = {"grant_type": "client_credentials", "client_id": client, "client_secret": "secret"}
        return requests.post(f"{self.issuer}/token", login | form).json()["access_token"]


@pytest.fixture
def provider(tmp_path_factory):
    with ExitStack() as stack:
        yield Provider(tmp_path_factory.mktemp("oidc"), stack)
