"""What calve raises: PyIceberg's exceptions, and built-in ones where PyIceberg raises those."""

from typing import Any as _Any


class CalveError(Exception):
    """The base class of calve's errors."""

    kind = "invalid"
    retryable = False
    # Set by `calve.sync`: a pyarrow table of what it had done.
    report: _Any = None


class InvalidError(CalveError, ValueError):
    """A statement, filter, name or value is wrong."""


class UnsupportedError(CalveError, NotImplementedError, ValueError):
    """The request is valid, but calve does not support it."""

    kind = "unsupported"


class _NoSuchFileError(CalveError, FileNotFoundError): ...


class _CorruptFileError(CalveError, OSError, ValueError): ...


class _StorageError(CalveError, OSError): ...


class QueryError(CalveError):
    """The source of the rows rejected the query, or failed while it ran."""


class NoSuchTableError(CalveError):
    kind = "no_such_table"


class NoSuchViewError(CalveError): ...


class NoSuchNamespaceError(CalveError): ...


class _UnqualifiedNameError(NoSuchTableError, NoSuchNamespaceError, InvalidError): ...


class _NoRowsError(InvalidError, TypeError): ...


class TableAlreadyExistsError(CalveError): ...


class ViewAlreadyExistsError(CalveError): ...


class NamespaceAlreadyExistsError(CalveError): ...


class NamespaceNotEmptyError(CalveError): ...


class CommitFailedException(CalveError): ...


class RESTError(CalveError): ...


class CommitStateUnknownException(RESTError): ...


class ForbiddenError(RESTError, PermissionError): ...


class ServiceUnavailableError(RESTError, OSError): ...


class _TimedOutError(ServiceUnavailableError, TimeoutError): ...


# PyIceberg tells these errors apart and calve does not, so each is an alias of a broader class.
NoSuchIcebergTableError = NoSuchIdentifierError = NoSuchTableError
BadRequestError = NoSuchPropertyException = ResolveError = ValidationError = InvalidError
AuthorizationExpiredError = OAuthError = UnauthorizedError = ForbiddenError
ServerError = TooManyRequestsError = ServiceUnavailableError
ValidationException = CommitFailedException
SignError = ForbiddenError
NotInstalledError = ModuleNotFoundError

_BY_KIND: dict[str, type[CalveError]] = {
    "usage": InvalidError,
    "invalid": InvalidError,
    "unsupported": UnsupportedError,
    "no_such_table": NoSuchTableError,
    "no_such_namespace": NoSuchNamespaceError,
    "table_exists": TableAlreadyExistsError,
    "namespace_exists": NamespaceAlreadyExistsError,
    "namespace_not_empty": NamespaceNotEmptyError,
    "no_such_file": _NoSuchFileError,
    "corrupt": _CorruptFileError,
    "denied": ForbiddenError,
    "query": QueryError,
    "no_space": _StorageError,
    "unavailable": ServiceUnavailableError,
    "timeout": _TimedOutError,
    "conflict": CommitFailedException,
    "commit_unknown": CommitStateUnknownException,
}


def _from_core(kind: str, message: str, retryable: bool) -> CalveError:
    error = _BY_KIND.get(kind, CalveError)(message)
    error.kind = kind
    error.retryable = retryable
    return error
