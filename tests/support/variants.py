"""A decoder of the variant encoding, written from Parquet's spec, and random JSON to try it on."""

import struct
from datetime import UTC, date, datetime, time, timedelta
from decimal import Context, Decimal
from uuid import UUID

EPOCH = datetime(1970, 1, 1)
KEYS = ["id", "kind", "price", "user", "tags", "ok", "Kind", "a.b", "", "it's", "é", "😀", "value"]


def unsigned(data, at, width):
    return int.from_bytes(data[at : at + width], "little")


def keys_of(metadata):
    width = (metadata[0] >> 6) + 1
    count = unsigned(metadata, 1, width)
    offsets = [unsigned(metadata, 1 + width * (1 + i), width) for i in range(count + 1)]
    texts = metadata[1 + width * (count + 2) :]
    keys = [texts[offsets[i] : offsets[i + 1]].decode() for i in range(count)]
    return keys, texts[offsets[-1] :]


def primitive(kind, data):
    def signed(size, at=0):
        return int.from_bytes(data[at : at + size], "little", signed=True)

    def decimal(size):
        return Decimal(signed(size, 1)).scaleb(-data[0], Context(prec=38))

    def sized():
        return data[4 : 4 + unsigned(data, 0, 4)]

    def moment():
        return EPOCH + timedelta(microseconds=signed(8))

    if kind <= 2:
        return [None, True, False][kind]
    if kind <= 6:
        return signed(1 << (kind - 3))
    return {
        7: lambda: struct.unpack_from("<d", data)[0],
        8: lambda: decimal(4),
        9: lambda: decimal(8),
        10: lambda: decimal(16),
        11: lambda: date(1970, 1, 1) + timedelta(days=signed(4)),
        12: lambda: moment().replace(tzinfo=UTC),
        13: moment,
        14: lambda: ("float", struct.unpack_from("<f", data)[0]),
        15: sized,
        16: lambda: sized().decode(),
        17: lambda: time.fromisoformat(moment().time().isoformat()),
        18: lambda: ("nanos in UTC", signed(8)),
        19: lambda: ("nanos", signed(8)),
        20: lambda: UUID(bytes=data[:16]),
    }[kind]()


def value_of(keys, data):
    basic, header = data[0] & 3, data[0] >> 2
    if basic == 0:
        return primitive(header, data[1:])
    if basic == 1:
        return data[1 : 1 + header].decode()
    is_object = basic == 2
    count_width = 4 if header & (16 if is_object else 4) else 1
    count = unsigned(data, 1, count_width)
    id_width, width = ((header >> 2) & 3) + 1 if is_object else 0, (header & 3) + 1
    offsets = 1 + count_width + count * id_width
    start = offsets + (count + 1) * width
    items = [
        value_of(keys, data[start + unsigned(data, offsets + i * width, width) :])
        for i in range(count)
    ]
    if not is_object:
        return items
    names = [keys[unsigned(data, 1 + count_width + i * id_width, id_width)] for i in range(count)]
    assert names == sorted(set(names), key=str.encode)
    return dict(zip(names, items, strict=True))


def decode(variant):
    """Takes a row of Arrow's extension type, or the two parts joined."""
    if variant is None:
        return None
    joined = variant if isinstance(variant, bytes) else variant["metadata"] + variant["value"]
    return value_of(*keys_of(joined))


def random_value(random, depth=0):
    choice = random.randrange(9 if depth < 3 else 7)
    if choice == 7:
        return [random_value(random, depth + 1) for _ in range(random.randrange(4))]
    if choice == 8:
        return {key: random_value(random, depth + 1) for key in random.sample(KEYS, 3)}
    return [
        None,
        random.random() < 0.5,
        random.randrange(-9, 9),
        random.randrange(-(2**63), 2**63),
        random.uniform(-5, 5),
        random.choice(KEYS),
        "long " * random.randrange(30),
    ][choice]


def drifting_payload(random, drift=0.1):
    """Mostly an object of one shape, in which each part may be missing or anything else."""

    def mostly(value):
        return random_value(random, 1) if random.random() < drift else value

    members = {
        "id": mostly(random.randrange(100)),
        "kind": mostly(random.choice(["click", "view", "buy"])),
        "price": mostly(random.randrange(1000) / 8 + 0.0625),
        "ok": mostly(random.random() < 0.5),
        "user": mostly({"id": mostly(random.randrange(10)), "é": mostly("x")}),
        random.choice(KEYS[6:]): random_value(random),
    }
    return mostly({key: value for key, value in members.items() if random.random() >= drift})
