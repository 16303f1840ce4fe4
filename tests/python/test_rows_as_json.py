"""The package's own writer of JSON gives what the standard library's does."""

import json
import random
import struct
from collections import OrderedDict
from datetime import date
from decimal import Decimal
from http import HTTPStatus

import numpy as np
import pytest
from calve._rows import _dumps, as_json

ODD = [None, True, False, -0.0, 1e-4, 1e15, 1e16, 2**63, -(2**63), "\ud800", b"\xff", (1, [2])]
ODD += [float("nan"), -float("inf"), date(2026, 3, 1), Decimal("1.10"), HTTPStatus.OK, range(2)]
ODD += [np.float64(0.1), np.float32(0.5), np.arange(2), OrderedDict(a=1), {1: "a", None: 2}]


def value_of(rng, depth):
    makers = [
        lambda: rng.choice(ODD),
        lambda: rng.getrandbits(rng.randrange(1, 70)) * rng.choice([1, -1]),
        lambda: struct.unpack("d", rng.randbytes(8))[0],
        lambda: round(rng.uniform(-1, 1) * 10 ** rng.randrange(-6, 18), rng.randrange(20)),
        lambda: "".join(rng.choices('a,"\\\n\0\x7fé😀', k=rng.randrange(4))),
        lambda: [value_of(rng, depth + 1) for _ in range(rng.randrange(3))],
        lambda: {makers[4](): value_of(rng, depth + 1) for _ in range(rng.randrange(4))},
    ]
    return rng.choice(makers[: 7 if depth < 3 else 5])()


def with_numbers_as_text(text):
    return json.loads(text, parse_float=str, parse_constant=str, object_pairs_hook=tuple)


def test_random_rows():
    rng = random.Random(3)
    for _ in range(20_000):
        row = {"v": value_of(rng, 0)}
        assert with_numbers_as_text(as_json(row)) == with_numbers_as_text(_dumps(row))


def test_an_iterator_is_read_once_and_whole():
    row = {"a": iter([1, 2]), 5: iter([3])}
    assert as_json(iter([row])) == b'[{"a":[1,2],"5":[3]}]'


def test_a_row_that_contains_itself_is_refused():
    row = {}
    row["a"] = row["b"] = row
    with pytest.raises(ValueError, match="Circular"):
        as_json(row)
