"""Reads and writes on a Ray cluster of two nodes, whose only way into MinIO is what the catalog
vends. Functions for the workers are local, so that they travel by value."""

import os
import re
import signal
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from decimal import Decimal

import calve._ray
import pandas as pd
import pyarrow as pa
import pytest
import ray
import services.catalog_server
from calve.catalog import load_catalog
from calve.exceptions import (
    CommitFailedException,
    CommitStateUnknownException,
    InvalidError,
    UnsupportedError,
)
from calve.partitioning import PartitionField, PartitionSpec
from calve.transforms import IdentityTransform
from calve.types import StringType
from ray.cluster_utils import Cluster
from services.front.vendors import StsVendor
from services.http_proxy import HttpProxy, answer, everything
from support.buckets import S3Bucket
from support.served import client_properties, fresh_name, pyiceberg

KEY = "maestrohub.write-key"
SCHEMA = pa.schema({"id": pa.int64(), "part": pa.int64(), "price": pa.decimal128(9, 2)})


def rows(start, stop):
    ids = range(start, stop)
    columns = [ids, [n % 3 for n in ids], [Decimal(n) / 4 for n in ids]]
    return pa.table(columns, schema=SCHEMA)


def dataset(start, stop):
    """In blocks of 100 rows, each of which gets a task."""
    return ray.data.from_arrow([rows(n, n + 100) for n in range(start, stop, 100)])


@pytest.fixture(scope="module", autouse=True)
def cluster():
    nodes = Cluster()
    try:
        nodes.add_node(node_ip_address="127.0.0.1", include_dashboard=False)
        nodes.add_node(node_ip_address="127.0.0.1")
        ray.init(address=nodes.address, _node_ip_address="127.0.0.1")
        yield
    finally:
        ray.shutdown()
        nodes.shutdown()


@dataclass
class Lake:
    bucket: S3Bucket
    sts: HttpProxy
    rest: HttpProxy
    ours: object
    peer: object

    def read(self, table):
        return self.peer.load_table(table.name()).scan().to_arrow().sort_by("id")

    def ids(self, table):
        return self.read(table)["id"].to_pylist()

    def snapshots(self, table):
        return self.peer.load_table(table.name()).snapshots()

    def stored_files(self, table):
        return [key for key in self.bucket.data_keys() if table.name()[-1] in key]


@pytest.fixture(scope="module")
def shared_lake(minio, tmp_path_factory):
    with ExitStack() as stack:
        store, sts = (stack.enter_context(HttpProxy(minio.port)) for _ in range(2))
        bucket = S3Bucket(minio, store)
        server = stack.enter_context(
            services.catalog_server.start(
                tmp_path_factory.mktemp("served"),
                "--warehouse",
                bucket.root,
                properties=bucket.properties | {"vending.sts-endpoint": sts.url},
            )
        )
        rest = stack.enter_context(HttpProxy(server.port))
        credential = server.add("job", "admin")
        ours = load_catalog("lake", **client_properties(rest.url, credential))
        ours.create_namespace("db")
        yield Lake(bucket, sts, rest, ours, pyiceberg(server, credential))


@pytest.fixture
def lake(shared_lake):
    yield shared_lake
    for proxy in (shared_lake.bucket.proxy, shared_lake.sts, shared_lake.rest):
        proxy.heal()
        proxy.requests.clear()


def new_table(catalog, **properties):
    properties["write.target-file-size-bytes"] = "1000"
    spec = PartitionSpec(PartitionField(2, 1000, IdentityTransform(), "part"))
    return catalog.create_table(("db", fresh_name()), SCHEMA, None, spec, properties=properties)


@pytest.fixture
def table(lake):
    return new_table(lake.ours)


def after_writing(monkeypatch, act):
    """Calls `act` with the number of each task, on its worker, once its files are written."""

    class Troubled(calve._ray.FilesDatasink):
        def write(self, blocks, ctx):
            manifests = super().write(blocks, ctx)
            act(ctx.task_idx)
            return manifests

    monkeypatch.setattr(calve._ray, "FilesDatasink", Troubled)


def before_commit(monkeypatch, act):
    write_files = calve._ray.write_files

    def write_and_act(*arguments):
        manifests = write_files(*arguments)
        act()
        return manifests

    monkeypatch.setattr(calve._ray, "write_files", write_and_act)


def dying_once(mark):
    def die():
        with suppress(FileExistsError):
            mark.touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)

    return die


@pytest.mark.parametrize("version", ["1", "3"])
def test_both_nodes_write_and_the_driver_commits_once(lake, monkeypatch, tmp_path, version):
    def meet(_):
        (tmp_path / ray.get_runtime_context().get_node_id()).touch()
        deadline = time.time() + 60
        while len(list(tmp_path.iterdir())) < 2 and time.time() < deadline:
            time.sleep(0.02)

    table = new_table(lake.ours, **{"format-version": version})
    monkeypatch.delattr(calve._core, "write_share")
    after_writing(monkeypatch, meet)
    table.append(dataset(0, 400), {"job": "nightly"})
    assert len(list(tmp_path.iterdir())) == 2
    assert lake.read(table).equals(rows(0, 400))
    (snapshot,) = lake.snapshots(table)
    assert snapshot.summary["job"] == "nightly"
    assert snapshot.summary[KEY]
    # The partitions and statistics came through.
    (task,) = lake.peer.load_table(table.name()).scan("part = 1 AND id = 250").plan_files()
    assert task.file.record_count == 33


def test_a_replay_runs_no_task(lake, table):
    table.append(dataset(0, 100), {KEY: "day-1"})
    table.append(dataset(0, 100).map(lambda row: 1 / 0), {KEY: "day-1"})
    assert lake.ids(table) == list(range(100))
    assert [snapshot.summary[KEY] for snapshot in lake.snapshots(table)] == ["day-1"]


def test_a_transaction_with_a_key_is_replayed_as_a_whole(lake, table):
    for _ in range(2):
        with table.transaction() as steps:
            steps.append(dataset(0, 100))
            steps.append(rows(100, 110), {KEY: "day-1"})
    assert lake.ids(table) == list(range(110))


def test_overwrites(lake, table):
    table.append(rows(0, 30))
    table.overwrite(dataset(100, 200), "id >= 10")
    assert lake.ids(table) == [*range(10), *range(100, 200)]
    table.dynamic_partition_overwrite(ray.data.from_arrow(rows(300, 302)))
    assert lake.ids(table) == [2, 5, 8, *range(101, 200, 3), 300, 301]
    table.overwrite(ray.data.from_arrow(rows(0, 0)))
    assert lake.ids(table) == []


def test_blocks_may_differ_in_their_types(lake):
    table = lake.ours.create_table(("db", fresh_name()), SCHEMA)
    frames = [
        pd.DataFrame({"id": [1], "price": [None]}),
        pd.DataFrame({"price": [Decimal("1.5")], "id": [2]}),
        pd.DataFrame({"id": [3], "price": [Decimal("10.25")]}),
    ]
    table.append(ray.data.from_pandas(frames))
    assert lake.read(table)["price"].to_pylist() == [None, Decimal("1.5"), Decimal("10.25")]


def test_the_files_of_a_killed_worker_stay_out(lake, table, monkeypatch, tmp_path):
    die = dying_once(tmp_path / "died")
    after_writing(monkeypatch, lambda task: task == 1 and die())
    table.append(dataset(0, 300))
    assert lake.read(table).equals(rows(0, 300))
    assert len(lake.stored_files(table)) > len(table.scan().plan_files())


def test_the_files_of_a_retried_task_stay_out(lake, table, monkeypatch, tmp_path):
    def fail_once(task):
        with suppress(FileExistsError):
            (tmp_path / str(task)).touch(exist_ok=False)
            raise OSError("try again")

    after_writing(monkeypatch, fail_once)
    retrying = dataset(0, 200)
    retrying.context.retried_map_errors = True
    retrying.context.max_map_retries = 1
    table.append(retrying)
    assert lake.read(table).equals(rows(0, 200))
    assert len(lake.stored_files(table)) == 2 * len(table.scan().plan_files())


def test_a_killed_reader_neither_loses_nor_doubles_a_row(lake, table, tmp_path):
    table.append(rows(0, 600))
    die = dying_once(tmp_path / "died")

    def pass_on(batch):
        if 451 in batch["id"]:
            die()
        return batch

    read = table.scan(selected_fields=("id",)).to_ray().map_batches(pass_on, batch_size=50)
    assert sorted(row["id"] for row in read.take_all()) == list(range(600))
    assert (tmp_path / "died").exists()


def test_a_failed_job_commits_nothing(lake, table, monkeypatch):
    table.append(rows(0, 10))
    after_writing(monkeypatch, lambda task: 1 / (task - 2))
    with pytest.raises(ZeroDivisionError):
        table.overwrite(dataset(100, 400))
    assert len(lake.stored_files(table)) > 3
    assert lake.ids(table) == list(range(10))
    assert len(lake.snapshots(table)) == 1


def test_a_workers_refusal_reaches_the_driver(lake, table):
    with pytest.raises(InvalidError, match="no column 'idd'"):
        table.append(ray.data.from_arrow(pa.table({"idd": [1]})))
    assert lake.snapshots(table) == []


def test_what_cannot_work_is_refused_before_the_job(lake, table):
    with pytest.raises(InvalidError, match="nothing"):
        table.overwrite(dataset(0, 100), "nothing = 1")
    with pytest.raises(UnsupportedError, match="upsert"):
        table.upsert(dataset(0, 100), ["id"])
    forgiving = dataset(0, 100)
    forgiving.context.max_errored_blocks = 1
    with pytest.raises(InvalidError, match="max_errored_blocks"):
        table.append(forgiving)
    assert lake.stored_files(table) == []


def test_a_job_that_reports_no_files_does_not_empty_the_table(lake, table, monkeypatch):
    table.append(rows(0, 10))
    # As under Ray Client, where a copy of the sink gets the result.
    monkeypatch.setattr(ray.data.Dataset, "write_datasink", lambda *_: None)
    with pytest.raises(InvalidError, match="did not tell"):
        table.overwrite(dataset(0, 100))
    assert lake.ids(table) == list(range(10))


def test_a_rivals_rows_are_kept(lake, table, monkeypatch):
    before_commit(monkeypatch, lambda: lake.peer.load_table(table.name()).append(rows(100, 110)))
    table.append(dataset(0, 100))
    assert lake.ids(table) == list(range(110))


def test_of_two_jobs_with_one_key_one_lands(lake, table, monkeypatch):
    rival = lake.ours.load_table(table.name())
    before_commit(monkeypatch, lambda: rival.append(rows(0, 100), {KEY: "day-1"}))
    table.append(dataset(0, 100), {KEY: "day-1"})
    assert lake.ids(table) == list(range(100))


def test_files_that_no_longer_fit_are_refused(lake, table, monkeypatch):
    def replace_a_column():
        with lake.peer.load_table(table.name()).update_schema() as update:
            update.delete_column("price")
        lake.ours.load_table(table.name()).update_schema().add_column(
            "price", StringType()
        ).commit()

    before_commit(monkeypatch, replace_a_column)
    with pytest.raises(CommitFailedException, match="changed while the workers wrote"):
        table.append(dataset(0, 100))
    assert lake.snapshots(table) == []


def test_an_unknown_outcome_names_the_made_up_key(lake, table, monkeypatch):
    def land_and_fail(request, forward):
        forward(request)
        lake.rest.on(everything, answer(403))
        return None

    def is_commit(request):
        return request.method == "POST" and "/tables/" in request.path

    lake.rest.on(is_commit, land_and_fail, times=1)
    with pytest.raises(CommitStateUnknownException) as raised:
        table.append(dataset(0, 100))
    lake.rest.heal()
    key = re.search(r"same write key, '(.+)'$", str(raised.value))[1]
    table.append(dataset(0, 100), {KEY: key})
    assert lake.ids(table) == list(range(100))


def test_files_on_a_disk_that_the_driver_lacks_are_refused(monkeypatch, tmp_path):
    table = new_table(load_catalog("disk", type="filesystem", warehouse=str(tmp_path)))
    table.append(dataset(0, 100))
    committed = set(tmp_path.rglob("*.parquet"))
    before_commit(
        monkeypatch, lambda: (set(tmp_path.rglob("*.parquet")) - committed).pop().unlink()
    )
    with pytest.raises(InvalidError, match="must share"):
        table.append(dataset(100, 200))
    assert table.refresh().scan().to_arrow().sort_by("id").equals(rows(0, 100))


def outlive_credentials(lake, matches):
    """Makes credentials end early, and all so far end during the first matching request."""
    vended, expired, lock = [], set(), threading.Lock()

    def shorten(request, forward):
        reply = forward(request)
        vended.append(re.search(rb"<SessionToken>(.*?)<", reply.body)[1].decode())
        soon = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 2))
        reply.body = re.sub(rb"(?<=<Expiration>)[^<]*", soon.encode(), reply.body)
        return reply

    def guard(request, forward):
        with lock:
            if matches(request) and not expired:
                expired.update(vended)
                time.sleep(2)
        if request.headers["X-Amz-Security-Token"] in expired:
            return StsVendor.refusal
        return forward(request)

    lake.sts.on(everything, shorten)
    lake.bucket.proxy.on(everything, guard)


def assert_was_refused_and_renewed(lake, matches):
    requests = lake.bucket.proxy.seen(matches)
    assert requests[0].reply is StsVendor.refusal
    assert all(request.headers["X-Amz-Security-Token"] for request in requests)


def test_writers_renew_their_credentials(lake):
    def is_data_write(request):
        return request.method == "PUT" and request.path.endswith(".parquet")

    outlive_credentials(lake, is_data_write)
    table = new_table(lake.ours)
    table.append(dataset(0, 200))
    assert_was_refused_and_renewed(lake, is_data_write)
    lake.sts.heal()
    assert lake.ids(table) == list(range(200))


def test_readers_renew_their_credentials(lake, monkeypatch):
    outlive_credentials(lake, lake.bucket.is_data_read)
    table = new_table(lake.ours)
    table.append(rows(0, 200))
    monkeypatch.delattr(calve._core, "read_share")
    assert sorted(row["id"] for row in table.scan().to_ray().take_all()) == list(range(200))
    assert_was_refused_and_renewed(lake, lake.bucket.is_data_read)


def test_a_dataset_can_be_handed_to_another_process(table):
    table.append(rows(0, 30))
    copy = ray.cloudpickle.loads(ray.cloudpickle.dumps(table.scan().to_ray()))
    assert sorted(row["id"] for row in copy.take_all()) == list(range(30))


@pytest.mark.parametrize("version", ["2", "3"])
def test_a_copy_through_ray_obeys_deletes_and_the_filter(lake, table, version):
    settings = {"format-version": version, "write.delete.mode": "merge-on-read"}
    source = new_table(lake.ours, **settings)
    source.append(rows(0, 300))
    source.delete("id IN (7, 8, 150)")
    assert any(task.delete_files for task in source.scan().plan_files())
    table.append(source.scan("price < 50").to_ray())
    assert lake.ids(table) == [n for n in range(200) if n not in (7, 8, 150)]
