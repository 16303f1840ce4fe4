"""Throttling, server errors and broken connections are retried, with the right result."""

import pytest
from services.http_proxy import answer, cut_body, drop_request, everything, slow_down
from support.appends import append, attempt

FAULTS = {
    "429": slow_down(429),
    "503": slow_down(503),
    "500": answer(500),
    "dropped": drop_request,
    "cut": cut_body,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_every_request_fails_once(calve, bucket, fault):
    failed = set()

    def is_first_try(request):
        identity = (request.method, request.target, request.headers["Range"])
        is_new = identity not in failed
        failed.add(identity)
        return is_new

    bucket.proxy.on(is_first_try, FAULTS[fault])
    assert calve.export("SELECT range AS id FROM range(1000)") == 1000
    failed.clear()
    assert calve.ids() == bucket.peer_ids() == list(range(1000))
    assert len(bucket.proxy.seen(bucket.is_data_read)) == 2
    assert len(bucket.peer_table().snapshots()) == 1


def test_retries_end_at_their_limit(calve, bucket):
    append(calve, [{"id": 1}])
    bucket.use(calve, {"max-retries": 2})
    bucket.proxy.on(bucket.is_data_read, slow_down())
    calve.refuses("scan", "db.t", status=75, saying=["503"])
    assert len(bucket.proxy.seen(bucket.is_data_read)) == 3


def test_an_append_to_a_store_in_trouble_is_worth_retrying(calve, bucket):
    bucket.use(calve, {"max-retries": 0})
    bucket.proxy.on(everything, answer(502))
    done, reply = attempt(calve, [{"id": 1}])
    assert (done.returncode, reply["error"]["retryable"]) == (75, True)
    assert bucket.keys() == []
