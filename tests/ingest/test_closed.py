"""What the service lets nobody do unless the operator has said so."""

import json
import stat

import pytest
from services.ingest_service import CONFIG
from support.certificates import self_signed
from support.ingesting import NEVER, eventually, numbered

BROWSER = {"User-Agent": "Mozilla/5.0 (X11; Linux x86_64)", "Accept-Language": "en"}
PAGES = [
    {"Origin": "https://news.example"},
    {"Origin": "null"},
    {"Sec-Fetch-Site": "cross-site"},
    {"Host": "rebound.example:8080", **BROWSER},
    {"Host": "rebound.example:8080", **BROWSER, "User-Agent": "curl"},
]
MQTT = {"url": "mqtt://broker.example", "topic": "#", "username": "u", "password": "hunter2"}


@pytest.mark.parametrize(
    ("top", "route", "words"),
    [
        ({"listen": "0.0.0.0:0"}, {}, "open: true"),
        ({"listen": "[::]:0"}, {}, "open: true"),
        ({"listen": "127.example:0"}, {}, "open: true"),
        ({"listen": "0.0.0.0:0", "token": "hunter2"}, {}, "plaintext: true"),
        ({"token": "hunter2", "open": True}, {}, "with a token"),
        ({}, {"mqtt": MQTT}, "mqtts://"),
    ],
)
def test_it_does_not_start(calve, top, route, words):
    config = {**top, "routes": [{"name": "r", "table": "db.t", **route}]}
    (calve.directory / CONFIG).write_text(json.dumps(config))
    assert "hunter2" not in calve.refuses("ingest", CONFIG, saying=[words])
    assert not (calve.directory / "spool").exists()


@pytest.mark.parametrize("word", [{"open": True}, {"token": "t", "plaintext": True}])
def test_on_a_network_with_the_operators_word(ingest, word):
    ingest.top = {"listen": f"0.0.0.0:{ingest.port}", **word}
    ingest.start().commit(numbered(1), headers={"Authorization": "Bearer t", "Host": "gateway"})
    assert ingest.calve.rows("status", CONFIG)[0]["state"] == "ok"


@pytest.mark.parametrize("top", [{}, {"open": True}])
def test_a_web_page_gets_nothing_without_a_token(ingest, top):
    ingest.top = top
    ingest.start()
    for headers in PAGES:
        assert ingest.send(numbered(0), headers=headers).status == 403
        assert ingest.get("/health", headers=headers).status == 403
    assert ingest.get("/health", headers={"Host": "rebound.example"}).status == (
        200 if top else 403
    )
    typed_in = {"Host": f"localhost:{ingest.port}", "Sec-Fetch-Site": "none", **BROWSER}
    assert ingest.get("/health", headers=typed_in).status == 200
    ingest.commit(numbered(1))
    assert ingest.ids() == [1]


def test_other_users_cannot_read_the_spool(ingest, calve):
    ingest.start(columns="id long", strict=True).post([{"id": "x"}], key="k")
    eventually(ingest.letters)
    ingest.start(buffer=NEVER).post(numbered(1))
    spool = calve.directory / "spool"
    assert {stat.S_IMODE(p.stat().st_mode) for p in [spool, *spool.rglob("*")]} == {0o600, 0o700}

    (spool / "routes").chmod(0o755)
    ingest.restart()
    assert stat.S_IMODE((spool / "routes").stat().st_mode) == 0o700


def test_status_reaches_a_service_with_tls(ingest, calve):
    certificate, key = self_signed(calve.directory)
    ingest.top = {"token": "t", "tls": {"cert": str(certificate), "key": str(key)}}
    ingest.start()
    eventually(lambda: "taking rows" in ingest.log())
    assert calve.rows("status", CONFIG)[0]["state"] == "ok"
