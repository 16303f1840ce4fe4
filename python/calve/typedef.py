"""Names for the plain types in calve's signatures."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Protocol

Identifier = tuple[str, ...]
Properties = Mapping[str, Any]

EMPTY_DICT: Properties = MappingProxyType({})


class ArrowStream(Protocol):
    """A pyarrow table or reader, a pandas or Polars frame, a DuckDB relation, a scan."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class Record(tuple[Any, ...]):
    """A file's partition values."""

    def __repr__(self) -> str:
        return f"Record[{', '.join(map(str, self))}]"


def _as_text(properties: Properties) -> dict[str, str]:
    return {
        key: str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in properties.items()
        if value is not None
    }
