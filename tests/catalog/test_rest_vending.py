"""The catalog gives the storage credentials of all three clouds, or signs each request."""

import threading
import time
from functools import partial

import pytest
from services.front.catalog import BASE
from services.front.vendors import GcsVendor, SasVendor, StsVendor, sign_for
from services.http_proxy import everything
from support.appends import append
from support.hosted import Hosted

pytestmark = pytest.mark.jvm

# About 30 MB that no codec shrinks.
LARGE = "SELECT range AS id, unhex(sha256(range::VARCHAR)) AS noise FROM range(900000)"
FILES = 150
MANY_FILES = f"SELECT range AS id FROM range({FILES})", "PARTITION BY id"
VENDORS = {
    "s3": lambda fixture: StsVendor(fixture("s3_bucket"), fixture("minio")),
    "gcs": lambda fixture: GcsVendor(fixture("gcs_bucket")),
    "azure": lambda fixture: SasVendor(fixture("azure_bucket"), fixture("azurite")),
}


@pytest.fixture(params=VENDORS)
def cloud(request, front, reference_catalog, calve):
    hosted = Hosted(front, reference_catalog.uri, VENDORS[request.param](request.getfixturevalue))
    hosted.use(calve)
    return hosted


def stall_until_expiry(cloud, matches):
    """Holds up the matching requests until every lease so far is past its announced end.

    Returns a list that then gets those leases.
    """
    vendor, expired, lock = cloud.vendor, [], threading.Lock()
    vendor.lifetime_seconds = 2

    def stall(request, forward):
        with lock:
            if not expired:
                vendor.lifetime_seconds = 3600
                expired.extend(vendor.leases)
                time.sleep(2.1)
        return forward(request)

    cloud.bucket.proxy.on(matches, stall)
    vendor.guard()
    return expired


def revoke_at(cloud, matches):
    def revoke(request, forward):
        cloud.vendor.revoke_all()
        return forward(request)

    cloud.bucket.proxy.on(matches, revoke, times=1)
    cloud.vendor.guard()


def refused(cloud):
    return cloud.bucket.proxy.seen(lambda request: request.reply is cloud.vendor.refusal)


def assert_holds_large(calve, cloud):
    summary = "SELECT count(*) n, count_if(noise = unhex(sha256(id::VARCHAR)))::INT ok FROM db.t"
    assert calve.rows("sql", summary) == [{"n": 900000, "ok": 900000}]
    assert len(cloud.bucket.proxy.seen(cloud.bucket.is_part)) > 1


@pytest.mark.parametrize("uses_config", [False, True], ids=["storage-credentials", "config"])
def test_no_storage_keys_are_needed(calve, cloud, uses_config):
    cloud.vendor.uses_config = uses_config
    cloud.vendor.guard()
    calve.export("SELECT range AS id FROM range(2)")
    append(calve, [{"id": 2}])
    append(calve, [{"id": 7}], table="db.u")
    assert calve.ids() == cloud.peer_ids() == [0, 1, 2]
    both = "SELECT (SELECT max(id) FROM db.t) + (SELECT id FROM db.u) AS n"
    assert calve.rows("sql", both) == [{"n": 9}]
    assert refused(cloud) == []
    loads = cloud.proxy.seen(lambda r: r.method == "GET" and r.path.endswith("/tables/t"))
    assert {r.headers["X-Iceberg-Access-Delegation"] for r in loads} == {"vended-credentials"}
    assert cloud.proxy.seen(lambda request: request.path.endswith("/credentials")) == []


@pytest.mark.parametrize("has_endpoint", [True, False], ids=["credentials endpoint", "reload"])
def test_a_long_read_renews_before_expiry(calve, cloud, has_endpoint):
    calve.export(*MANY_FILES)
    cloud.front.lists_credentials_endpoint = has_endpoint
    expired = stall_until_expiry(cloud, cloud.bucket.is_data_read)
    assert calve.ids() == list(range(FILES))
    assert cloud.vendor.lease_of(cloud.bucket.proxy.requests[-1]) not in expired
    assert bool(cloud.proxy.seen(lambda r: r.path.endswith("/credentials"))) == has_endpoint


@pytest.mark.parametrize("is_new", [True, False], ids=["staged table", "existing table"])
def test_a_long_upload_renews_before_expiry(calve, cloud, is_new):
    if not is_new:
        calve.export(f"{LARGE} LIMIT 0")
    expired = stall_until_expiry(cloud, cloud.bucket.is_part)
    calve.export(LARGE, ifDirExists="append")
    requests = cloud.bucket.proxy.requests
    last_part = max(n for n, request in enumerate(requests) if cloud.bucket.is_part(request))
    later = [cloud.vendor.lease_of(request) for request in requests[last_part + 1 :]]
    assert later
    assert not any(lease in [None, *expired] for lease in later)
    assert_holds_large(calve, cloud)


def test_a_read_renews_when_the_store_refuses(calve, cloud):
    calve.export(*MANY_FILES)
    before = len(cloud.vendor.leases)
    revoke_at(cloud, cloud.bucket.is_data_read)
    assert calve.ids() == list(range(FILES))
    assert refused(cloud)
    # Requests that are refused together share one renewal.
    assert len(cloud.vendor.leases) == before + 2


def test_an_upload_renews_when_the_store_refuses(calve, cloud):
    revoke_at(cloud, cloud.bucket.is_part)
    calve.export(LARGE)
    assert refused(cloud)
    assert_holds_large(calve, cloud)


def test_credentials_that_never_work_fail_unseen(calve, cloud):
    append(calve, [{"id": 1}])
    before = len(cloud.vendor.leases)
    cloud.bucket.proxy.on(everything, lambda *_: cloud.vendor.refusal)
    assert cloud.secrets_in(calve.refuses("scan", "db.t", saying=[cloud.bucket.name])) == []
    assert len(cloud.vendor.leases) == before + 2


@pytest.mark.parametrize("step", [1, -1])
def test_the_longest_prefix_beats_shorter_ones_config_and_our_own_keys(calve, hosted, step):
    def vend(location):
        vended = hosted.vendor.vend(location)
        decoys = [{"prefix": p, "config": wrong} for p in ("s3", f"{location}/elsewhere")]
        credentials = [decoys[0], *vended["storage-credentials"], decoys[1]][::step]
        return {"config": vended["config"] | wrong, "storage-credentials": credentials}

    wrong = {"s3.access-key-id": "wrong", "s3.secret-access-key": "wrong"}
    hosted.front.vend = vend
    hosted.use(calve, **wrong)
    append(calve, [{"id": 1}])
    assert calve.ids() == [1]
    assert all(map(hosted.vendor.lease_of, hosted.bucket.proxy.requests))


def test_a_lease_for_another_table_opens_nothing(calve, hosted):
    append(calve, [{"id": 1}])
    other = hosted.vendor.new_lease(f"{hosted.bucket.root}/db/other").properties
    hosted.front.vend = lambda location: {"config": hosted.vendor.address | other}
    calve.refuses("scan", "db.t", saying=[hosted.bucket.name])


@pytest.mark.parametrize(
    ("switch", "endpoint"),
    [
        ({"s3.remote-signing-enabled": "true"}, "v1/aws/s3/sign"),
        ({"s3.signer": "S3V4RestSigner", "s3.signer.endpoint": "v1/sign/t"}, "v1/sign/t"),
    ],
)
def test_remote_signing(calve, hosted, minio, switch, endpoint):
    front, location = hosted.front, f"{hosted.bucket.root}/db/t"
    config = hosted.vendor.address | switch | {"s3.signer.uri": front.uri}
    front.vend = lambda location: {"config": config}
    front.routes[f"/{endpoint}"] = partial(sign_for, minio, location)
    hosted.tokens.uses_per_token = 10
    calve.export(LARGE)
    assert_holds_large(calve, hosted)
    assert hosted.proxy.seen(lambda request: request.path == f"{BASE}/{endpoint}")

    front.routes[f"/{endpoint}"] = partial(sign_for, minio, f"{location}/elsewhere")
    assert hosted.secrets_in(calve.refuses("scan", "db.t", saying=["sign"])) == []
