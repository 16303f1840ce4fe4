"""Kills, outages, lost replies and a full disk, all at once. CALVE_KILLS and CALVE_SEED vary it."""

import http.client
import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

from services import catalog_server
from services.front.catalog import is_commit
from services.http_proxy import HttpProxy, drop_reply
from support.ingesting import eventually, numbered
from support.lakes import ids_of
from support.served import client_properties, pyiceberg

KILLS = int(os.environ.get("CALVE_KILLS", "12"))
SEED = int(os.environ.get("CALVE_SEED", "1"))
KEYED, PLAIN, MQTT = range(0, 10**9), range(10**9, 2 * 10**9), range(2 * 10**9, 3 * 10**9)


def post_until(done, ingest, ids, has_key):
    """Returns the ids that were acknowledged. With a key, it repeats a post until it is."""
    acknowledged = []
    for first in ids[::5]:
        if done.is_set():
            return acknowledged
        rows, key = numbered(*range(first, first + 5)), str(first) if has_key else None
        for _ in count() if has_key else range(1):
            time.sleep(0.01)
            with suppress(OSError, http.client.HTTPException):
                status = ingest.send(rows, key=key).status
                assert status in (202, 503)
                if status == 202:
                    acknowledged += range(first, first + 5)
                    break


def publish_until(done, broker):
    for first in MQTT[::5]:
        if done.wait(0.02):
            return range(MQTT[0], first)
        broker.publish(numbered(*range(first, first + 5)))


def test_every_acknowledged_row_lands_once(ingest, broker, s3_bucket, tmp_path_factory):
    chance, done, store = random.Random(SEED), threading.Event(), s3_bucket.proxy
    options = ["--warehouse", s3_bucket.root, "--set", "vending.enabled=false"]
    with (
        catalog_server.start(
            tmp_path_factory.mktemp("catalog"), *options, properties=s3_bucket.peer_properties
        ) as server,
        HttpProxy(server.port) as catalog,
        ThreadPoolExecutor(4) as pool,
    ):
        credential = server.add("ingest", "admin")
        properties = client_properties(catalog.url, credential) | s3_bucket.properties
        ingest.top = {"catalog": catalog.url, "properties": properties}
        ingest.start(
            buffer={"max_rows": 200, "max_seconds": 0.02},
            expire={"older_than": 0},
            mqtt={"url": broker.url, "topic": "plant/#"},
        )
        eventually(lambda: ingest.health()["mqtt"] == "connected")
        senders = [
            pool.submit(post_until, done, ingest, KEYED[: 10**8], True),
            pool.submit(post_until, done, ingest, KEYED[10**8 :], True),
            pool.submit(post_until, done, ingest, PLAIN, False),
            pool.submit(publish_until, done, broker),
        ]
        faults = [
            lambda: None,
            lambda: setattr(catalog, "is_down", True),
            lambda: setattr(store, "is_down", True),
            lambda: catalog.on(is_commit, drop_reply),
            lambda: catalog.lose_reply(is_commit, then_go_down=True),
            lambda: ingest.limit_files(chance.randrange(3000)),
        ]
        try:
            for _ in range(KILLS):
                for _ in range(chance.randint(1, 3)):
                    catalog.heal(), store.heal(), ingest.limit_files()
                    time.sleep(chance.uniform(0, 0.3))
                    chance.choice(faults)()
                    time.sleep(chance.uniform(0, 0.3))
                assert ingest.process.poll() is None, ingest.log()
                ingest.restart()
        finally:
            done.set()
            catalog.heal(), store.heal()
            ingest.restart()
        *posted, published = [sender.result() for sender in senders]
        peer = pyiceberg(server, credential)
        peer.properties |= s3_bucket.peer_properties

        # The broker sends in order, so once this one has come, all have.
        broker.publish(numbered(-1))
        eventually(
            lambda: (
                ingest.calve.attempt(
                    "scan",
                    "db.t",
                    "--filter",
                    "id < 0",
                    "--format",
                    "jsonl",
                    *(f"--set={k}={v}" for k, v in properties.items()),
                    "--catalog",
                    catalog.url,
                ).stdout
            ),
            300,
        )
        ingest.stop()
        found = Counter(ids_of(peer.load_table("db.t")))

    assert (ingest.batches(), ingest.letters()) == ([], [])
    assert all(posted) and published
    assert [each for ids in [*posted, published] for each in ids if not found[each]] == []
    assert [each for each, times in found.items() if times > 1 and each not in MQTT] == []
    print(f"{len(found)} rows; the broker sent {found.total() - len(found)} again")
