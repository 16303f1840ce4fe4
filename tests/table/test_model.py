"""Random changes by several writers, held against a plain model.

Each writer stages a few steps in a transaction, and commits it some turns later. The model runs the
steps at the commit, one after the other. CALVE_MODEL_SEEDS=500 makes a longer run.
"""

import os
import random
from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field, replace
from itertools import count

import pyarrow as pa
import pytest
from calve.catalog import load_catalog
from calve.exceptions import InvalidError
from calve.transforms import IdentityTransform
from calve.types import IntegerType, LongType
from support.changes import READERS, assert_rows, reached, read_with_calve, stored
from support.lakes import ids_of

SEEDS = range(int(os.environ.get("CALVE_MODEL_SEEDS", "12")))
TURNS = 90
KINDS = ["a", "ab", "b", None]
PARTITIONINGS = {
    "kind": ("kind", "identity", lambda row: row["kind"]),
    "letter": ("kind", "truncate[1]", lambda row: row["kind"] and row["kind"][0]),
    "tens": ("id", "truncate[10]", lambda row: row["id"] // 10),
}


class RefusedError(Exception):
    pass


def require(condition):
    if not condition:
        raise RefusedError


@dataclass(frozen=True)
class Column:
    # What rows know it by, whatever its name becomes.
    key: str
    name: str
    type: pa.DataType
    default: int | None = None


@dataclass
class Model:
    version: int
    columns: list
    partitioning: list = field(default_factory=list)
    properties: dict = field(default_factory=dict)
    branches: dict = field(default_factory=lambda: {"main": []})
    tags: dict = field(default_factory=dict)
    snapshot_ids: set = field(default_factory=set)

    def column(self, name):
        require(name in [column.name for column in self.columns])
        return next(column for column in self.columns if column.name == name)

    def rows(self, branch):
        return self.branches.get(branch, self.branches["main"])

    def keyed(self, given):
        return [{self.column(name).key: value for name, value in row.items()} for row in given]

    def version_of(self, branch):
        return Version(self.columns, self.rows(branch))


@dataclass(frozen=True)
class Version:
    columns: list
    rows: list

    def bag(self):
        return Counter(tuple(row.get(c.key, c.default) for c in self.columns) for row in self.rows)


@dataclass
class Step:
    name: str
    on_table: object
    on_model: object
    # Of a step that changes rows.
    branch: str | None = None
    label: str = ""


class Steps:
    """Each public method makes a random step that suits the model, or None."""

    def __init__(self, rng, snapshots):
        self.rng, self.snapshots = rng, snapshots
        self.numbers = count()

    def any(self, model):
        makers = [self.append] * 4 + [self.delete, self.upsert] * 3
        makers += [self.overwrite, self.overwrite_partitions, self.add, self.edit]
        makers += [self.repartition, self.reorder, self.set_mode, self.move_ref, self.drop_ref]
        return self.rng.choice(makers)(model) or self.any(model)

    def _data(self, model, ids):
        columns = model.columns[:2] + [c for c in model.columns[2:] if self.rng.random() < 0.8]
        values = {"kind": KINDS}
        rows = [
            {c.name: self.rng.choice(values.get(c.key, [None, 1, 2])) for c in columns} | {"id": n}
            for n in ids
        ]
        return rows, pa.Table.from_pylist(rows, pa.schema({c.name: c.type for c in columns}))

    def _ids(self):
        return self.rng.sample(range(-10, 30), self.rng.randint(1, 12))

    def _filter(self, model):
        low, kind = self.rng.randint(-12, 30), self.rng.choice(KINDS[:-1])
        name = self.rng.choice(model.columns[2:] or model.columns[:1]).name
        tests = [
            (f"id >= {low} AND id < {low + 8}", "id", lambda v: low <= v < low + 8),
            (f"id IN ({low}, {low + 3})", "id", lambda v: v in (low, low + 3)),
            (f"kind = '{kind}'", "kind", lambda v: v == kind),
            (f"NOT (kind LIKE '{kind}%')", "kind", lambda v: v and not v.startswith(kind)),
            ("kind IS NULL", "kind", lambda v: v is None),
            (f"{name} != 1", name, lambda v: v not in (None, 1)),
        ]
        text, name, matches = self.rng.choice(tests)

        def keep(now, rows):
            column = now.column(name)
            return [row for row in rows if not matches(row.get(column.key, column.default))]

        return text, keep

    def _writing(self, name, call, arguments, change):
        branch = self.rng.choice(["main"] * 4 + ["side"])
        label = str(next(self.numbers))
        options = {"branch": branch, "snapshot_properties": {"step": label}}

        def on_model(now):
            rows = change(now, now.rows(branch))
            # A write that changes nothing makes no branch.
            if Version(now.columns, rows).bag() != now.version_of(branch).bag():
                now.branches[branch] = rows

        def on_table(transaction):
            getattr(transaction, call)(*arguments, **options)

        return Step(f"{name} on {branch}", on_table, on_model, branch, label)

    def append(self, model):
        rows, data = self._data(model, self._ids())
        return self._writing("append", "append", [data], lambda now, old: old + now.keyed(rows))

    def delete(self, model):
        text, keep = self._filter(model)
        return self._writing(f"delete {text}", "delete", [text], keep)

    def overwrite(self, model):
        rows, data = self._data(model, self._ids())
        text, keep = self._filter(model) if self.rng.random() < 0.8 else ("true", lambda *_: [])

        def change(now, old):
            return keep(now, old) + now.keyed(rows)

        return self._writing(f"overwrite {text}", "overwrite", [data, text], change)

    def overwrite_partitions(self, model):
        rows, data = self._data(model, self._ids()[:2])

        def change(now, old):
            require(now.partitioning)

            def partition(row):
                return [PARTITIONINGS[name][2](row) for name in now.partitioning]

            given = list(map(partition, rows))
            return [row for row in old if partition(row) not in given] + now.keyed(rows)

        return self._writing("overwrite partitions", "dynamic_partition_overwrite", [data], change)

    def upsert(self, model):
        rows, data = self._data(model, self._ids())
        updates, inserts = self.rng.choice([(True, True)] * 3 + [(True, False), (False, True)])

        def change(now, old):
            result = list(old)
            for new in now.keyed(rows):
                matches = [row for row in old if row["id"] == new["id"]]
                if matches and updates:
                    # Any of several rows may hand on what the new one lacks.
                    lacked = [c for c in now.columns if c.key not in new]
                    if len(Version(lacked, matches).bag()) > 1:
                        raise UndecidedError
                    result = [row for row in result if row not in matches] + [matches[0] | new]
                elif inserts and not matches:
                    result.append(new)
            return result

        return self._writing("upsert", "upsert", [data, ["id"], updates, inserts], change)

    def add(self, model):
        key = f"c{next(self.numbers)}"
        name = key if "n" in [column.name for column in model.columns] else "n"
        default = self.rng.choice([None, 1, 7]) if model.version == 3 else None

        def on_model(now):
            require(name not in [column.name for column in now.columns])
            now.columns = [*now.columns, Column(key, name, pa.int32(), default)]

        def on_table(transaction):
            update = transaction.update_schema()
            update.add_column(name, IntegerType(), default_value=default).commit()

        return Step(f"add {name}", on_table, on_model)

    def edit(self, model):
        if not model.columns[2:]:
            return None
        name, new_name = self.rng.choice(model.columns[2:]).name, f"c{next(self.numbers)}"
        call, arguments, changes = self.rng.choice(
            [
                ("rename_column", [new_name], {"name": new_name}),
                ("update_column", [LongType()], {"type": pa.int64()}),
                ("delete_column", [], None),
            ]
        )

        def on_model(now):
            old = now.column(name)
            kept = [column for column in now.columns if changes or column != old]
            now.columns = [replace(old, **changes) if c == old else c for c in kept]

        def on_table(transaction):
            getattr(transaction.update_schema(), call)(name, *arguments).commit()

        return Step(f"{call} {name}", on_table, on_model)

    def repartition(self, model):
        name = self.rng.choice(list(PARTITIONINGS))
        adds = name not in model.partitioning

        def on_model(now):
            require(adds != (name in now.partitioning))
            now.partitioning = sorted({*now.partitioning} ^ {name})

        def on_table(transaction):
            with transaction.update_spec() as spec:
                spec.add_field(*PARTITIONINGS[name][:2], name) if adds else spec.remove_field(name)

        return Step(f"partition by {name}: {adds}", on_table, on_model)

    def reorder(self, _):
        name = self.rng.choice(["id", "kind"])
        return Step(
            f"order by {name}",
            lambda t: t.update_sort_order().desc(name, IdentityTransform()).commit(),
            lambda now: None,
        )

    def set_mode(self, model):
        if model.version == 2 and self.rng.random() < 0.3:
            return Step(
                "upgrade", lambda t: t.upgrade_table_version(3), lambda m: setattr(m, "version", 3)
            )
        key = self.rng.choice(["write.delete.mode", "write.merge.mode"])
        setting = {key: self.rng.choice(["copy-on-write", "merge-on-read"])}
        return Step(
            str(setting),
            lambda t: t.set_properties(setting),
            lambda m: m.properties.update(setting),
        )

    def move_ref(self, _):
        target, version = self.rng.choice(list(self.snapshots.items()))
        ref = self.rng.choice(["main", "side", "tag1", "tag2"])

        def on_model(now):
            require(target in now.snapshot_ids)
            if ref.startswith("tag"):
                now.tags[ref] = target
            else:
                now.branches[ref] = version.rows

        def on_table(transaction):
            with transaction.manage_snapshots() as refs:
                if ref == "main":
                    refs.set_current_snapshot(target)
                else:
                    (refs.create_branch if ref == "side" else refs.create_tag)(target, ref)

        return Step(f"move {ref} to {target}", on_table, on_model)

    def drop_ref(self, model):
        if not model.tags:
            return None
        tag = self.rng.choice(list(model.tags))
        return Step(
            f"drop {tag}",
            lambda transaction: transaction.manage_snapshots().remove_tag(tag).commit(),
            lambda now: require(now.tags.pop(tag, None)),
        )


class UndecidedError(Exception):
    """More than one outcome would be right, so the step is not taken."""


def after(steps, model):
    """The model after these steps, and the version that each write leaves."""
    model, versions = deepcopy(model), {}
    for step in steps:
        step.on_model(model)
        if step.branch:
            versions[step.label] = step.branch, model.version_of(step.branch)
    return model, versions


@dataclass
class Writer:
    table: object
    transaction: object
    start: Model
    steps: list = field(default_factory=list)


class Trial:
    def __init__(self, seed, catalog):
        self.rng, self.catalog = random.Random(seed), catalog
        columns = [Column("id", "id", pa.int64()), Column("kind", "kind", pa.string())]
        columns.append(Column("n", "n", pa.int32()))
        mode = ["merge-on-read", "merge-on-read", "copy-on-write"][seed % 3]
        properties = dict.fromkeys(["write.delete.mode", "write.merge.mode"], mode)
        properties["commit.manifest.min-count-to-merge"] = self.rng.choice(["3", "100"])
        self.model = Model(2 + seed % 4 // 3, columns, properties=properties)
        self.table = catalog.create_table(
            "db.t",
            pa.schema({column.name: column.type for column in columns}),
            properties=properties | {"format-version": self.model.version},
        )
        self.table.append(pa.table({"id": [0]}))
        self.model.branches["main"] = [{"id": 0, "kind": None}]
        self.snapshots = {self.table.current_snapshot().snapshot_id: self.model.version_of("main")}
        self.model.snapshot_ids = set(self.snapshots)
        self.steps = Steps(self.rng, self.snapshots)
        self.writers = {}

    def turn(self):
        number = self.rng.randrange(3)
        if self.rng.random() < 0.08:
            self.maintain()
        elif number in self.writers and self.rng.random() < 0.6:
            self.commit(self.writers.pop(number))
        else:
            self.stage(number)

    def stage(self, number):
        if number not in self.writers:
            table = self.catalog.load_table("db.t")
            self.writers[number] = Writer(table, table.transaction(), self.model)
        writer = self.writers[number]
        step = self.steps.any(after(writer.steps, writer.start)[0])
        try:
            after([*writer.steps, step], writer.start)
        except (RefusedError, UndecidedError):
            return
        print(f"writer {number} stages {step.name}")
        try:
            step.on_table(writer.transaction)
            writer.steps.append(step)
        except InvalidError:
            # It may have had to move on to the newest table, which maintenance can force.
            assert writer.start is not self.model
            del self.writers[number]

    def commit(self, writer):
        print(f"commit of {[step.name for step in writer.steps]}")
        try:
            model, versions = after(writer.steps, self.model)
        except UndecidedError:
            return
        except RefusedError:
            model = None
        before = self.table.metadata_location
        try:
            writer.transaction.commit_transaction()
        except InvalidError as error:
            print(f"refused: {error}")
            # Rows that are written already cannot follow every change of the columns.
            assert model is None or writer.start.columns != self.model.columns
            assert self.table.refresh().metadata_location == before
            return
        if self.table.refresh().metadata_location == before:
            # Steps that change nothing take their place in the order where they found that out.
            outcomes = [(after(writer.steps, writer.start)[0], writer.start), (model, self.model)]
            assert any(new and looks(new) == looks(old) for new, old in outcomes)
            return
        assert model is not None
        self.model = model
        for snapshot in self.new_snapshots():
            branch, self.snapshots[snapshot] = versions[self.label_of(snapshot)]
            # One that wrote the rows that there were has made its branch all the same.
            model.branches.setdefault(branch, self.snapshots[snapshot].rows)
            self.compare(snapshot)
        model.snapshot_ids = set(self.snapshots)
        self.compare_heads()

    def label_of(self, snapshot_id):
        return self.table.snapshot_by_id(snapshot_id).summary["step"]

    def new_snapshots(self):
        return [
            s.snapshot_id for s in self.table.snapshots() if s.snapshot_id not in self.snapshots
        ]

    def maintain(self):
        keep, age = self.rng.choice([1, 3, 8]), self.rng.choice(["0s", "0s", "1d"])
        print(f"maintain keeps {keep} and {age}")
        self.table.maintain(keep, age, None if self.writers else "0s")
        self.model = deepcopy(self.model)
        for snapshot in self.new_snapshots():
            self.snapshots[snapshot] = self.model.version_of("main")
        expired = self.snapshots.keys() - {s.snapshot_id for s in self.table.snapshots()}
        assert not expired or age == "0s"
        for snapshot in expired:
            del self.snapshots[snapshot]
        self.model.snapshot_ids = set(self.snapshots)
        for snapshot in self.snapshots:
            self.compare(snapshot)
        self.compare_heads()
        assert len(self.table.inspect.delete_files()) == 0

    def compare(self, snapshot_id, readers=(read_with_calve,)):
        assert_rows(self.table, self.snapshots[snapshot_id].bag(), snapshot_id, readers)

    def compare_heads(self):
        table, model = self.table, self.model
        assert table.schema().column_names == [column.name for column in model.columns]
        assert sorted(field.name for field in table.spec().fields) == model.partitioning
        assert table.format_version == model.version
        assert model.properties.items() <= table.properties.items()
        assert table.refs().keys() == {*model.branches, *model.tags}
        assert all(table.refs()[tag].snapshot_id == at for tag, at in model.tags.items())
        for branch, rows in model.branches.items():
            at_head = self.snapshots[table.refs()[branch].snapshot_id].rows
            assert Version(model.columns, at_head).bag() == Version(model.columns, rows).bag()
        assert_rows(table, model.version_of("main").bag(), readers=[read_with_calve])
        assert table.scan().count() == len(ids_of(table))
        row_ids = table.scan(selected_fields=("_row_id",)).to_arrow()[0].drop_null()
        assert len(row_ids.unique()) == len(row_ids)


def looks(model):
    rows = {name: model.version_of(name).bag() for name in model.branches}
    return rows, replace(model, branches={})


@pytest.mark.parametrize("seed", SEEDS)
def test_every_kept_snapshot_equals_the_model(seed, tmp_path):
    trial = Trial(seed, load_catalog("lake", type="filesystem", warehouse=str(tmp_path)))
    for _ in range(TURNS):
        trial.turn()
    while trial.writers:
        trial.commit(trial.writers.popitem()[1])
    for snapshot in trial.snapshots:
        trial.compare(snapshot, READERS)
    # Neither lost attempts nor abandoned transactions leave anything behind.
    assert stored(trial.table) == reached(trial.table)
    trial.maintain()
    trial.compare(trial.table.current_snapshot().snapshot_id, READERS)
    assert stored(trial.table) == reached(trial.table)
