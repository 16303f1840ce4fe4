"""Upper bounds of text and bytes, cut to a length. There is none if all greater are longer."""

from calve import _core

__all__ = ["truncate_upper_bound_binary_string", "truncate_upper_bound_text_string"]


def truncate_upper_bound_text_string(value: str, trunc_length: int | None) -> str | None:
    bound = _core.upper_bound(value.encode(), True, trunc_length or len(value))
    return None if bound is None else bound.decode()


def truncate_upper_bound_binary_string(value: bytes, trunc_length: int | None) -> bytes | None:
    return _core.upper_bound(value, False, trunc_length or len(value))
