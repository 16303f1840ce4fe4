"""Decimals as unscaled integers and as bytes."""

from decimal import Decimal

from calve import _core

__all__ = [
    "bytes_required",
    "bytes_to_decimal",
    "decimal_required_bytes",
    "decimal_to_bytes",
    "decimal_to_unscaled",
    "unscaled_to_decimal",
]


def decimal_to_unscaled(value: Decimal) -> int:
    sign, digits, _ = value.as_tuple()
    return int(Decimal((sign, digits, 0)))


def unscaled_to_decimal(unscaled: int, scale: int) -> Decimal:
    return Decimal(f"{unscaled}e{-scale}")


def decimal_to_bytes(value: Decimal, byte_length: int | None = None) -> bytes:
    unscaled = decimal_to_unscaled(value)
    if byte_length is None:
        return _core.to_bytes("decimal(38, 0)", unscaled)
    return unscaled.to_bytes(byte_length, "big", signed=True)


def bytes_required(value: int | Decimal) -> int:
    return len(decimal_to_bytes(Decimal(value)))


def bytes_to_decimal(value: bytes, scale: int) -> Decimal:
    number: Decimal = _core.from_bytes(f"decimal(38, {scale})", value)
    return number


def decimal_required_bytes(precision: int) -> int:
    return _core.decimal_bytes(precision)
