"""Reading and writing a table's files as bytes, and the names of the stores' properties."""

from calve import _plugins
from calve.io._files import (
    FileIO,
    InputFile,
    InputStream,
    OutputFile,
    OutputStream,
    PyArrowFileIO,
)
from calve.typedef import EMPTY_DICT, Properties

__all__ = [
    "ADLS_ACCOUNT_KEY",
    "ADLS_ACCOUNT_NAME",
    "ADLS_CLIENT_ID",
    "ADLS_CLIENT_SECRET",
    "ADLS_CONNECTION_STRING",
    "ADLS_SAS_TOKEN",
    "ADLS_TENANT_ID",
    "ADLS_TOKEN",
    "ARROW_FILE_IO",
    "AWS_ACCESS_KEY_ID",
    "AWS_PROFILE_NAME",
    "AWS_REGION",
    "AWS_ROLE_ARN",
    "AWS_ROLE_SESSION_NAME",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "FSSPEC_FILE_IO",
    "GCS_PROJECT_ID",
    "GCS_SERVICE_HOST",
    "GCS_TOKEN",
    "GCS_TOKEN_EXPIRES_AT_MS",
    "LOCATION",
    "PY_IO_IMPL",
    "S3_ACCESS_KEY_ID",
    "S3_ANONYMOUS",
    "S3_CONNECT_TIMEOUT",
    "S3_ENDPOINT",
    "S3_FORCE_VIRTUAL_ADDRESSING",
    "S3_PROFILE_NAME",
    "S3_PROXY_URI",
    "S3_REGION",
    "S3_REQUEST_TIMEOUT",
    "S3_ROLE_ARN",
    "S3_ROLE_SESSION_NAME",
    "S3_SECRET_ACCESS_KEY",
    "S3_SESSION_TOKEN",
    "S3_SIGNER",
    "WAREHOUSE",
    "FileIO",
    "InputFile",
    "InputStream",
    "OutputFile",
    "OutputStream",
    "load_file_io",
]

AWS_PROFILE_NAME = "client.profile-name"
AWS_REGION = "client.region"
AWS_ACCESS_KEY_ID = "client.access-key-id"
AWS_SECRET_ACCESS_KEY = "client.secret-access-key"
AWS_SESSION_TOKEN = "client.session-token"
AWS_ROLE_ARN = "client.role-arn"
AWS_ROLE_SESSION_NAME = "client.role-session-name"
S3_PROFILE_NAME = "s3.profile-name"
S3_ANONYMOUS = "s3.anonymous"
S3_ENDPOINT = "s3.endpoint"
S3_ACCESS_KEY_ID = "s3.access-key-id"
S3_SECRET_ACCESS_KEY = "s3.secret-access-key"
S3_SESSION_TOKEN = "s3.session-token"
S3_REGION = "s3.region"
S3_PROXY_URI = "s3.proxy-uri"
S3_CONNECT_TIMEOUT = "s3.connect-timeout"
S3_REQUEST_TIMEOUT = "s3.request-timeout"
S3_SIGNER = "s3.signer"
S3_ROLE_ARN = "s3.role-arn"
S3_ROLE_SESSION_NAME = "s3.role-session-name"
S3_FORCE_VIRTUAL_ADDRESSING = "s3.force-virtual-addressing"
ADLS_CONNECTION_STRING = "adls.connection-string"
ADLS_ACCOUNT_NAME = "adls.account-name"
ADLS_ACCOUNT_KEY = "adls.account-key"
ADLS_SAS_TOKEN = "adls.sas-token"
ADLS_TENANT_ID = "adls.tenant-id"
ADLS_CLIENT_ID = "adls.client-id"
ADLS_CLIENT_SECRET = "adls.client-secret"
ADLS_TOKEN = "adls.token"
GCS_TOKEN = "gcs.oauth2.token"
GCS_TOKEN_EXPIRES_AT_MS = "gcs.oauth2.token-expires-at"
GCS_PROJECT_ID = "gcs.project-id"
GCS_SERVICE_HOST = "gcs.service.host"
LOCATION = "location"
WAREHOUSE = "warehouse"
PY_IO_IMPL = "py-io-impl"
ARROW_FILE_IO = "pyiceberg.io.pyarrow.PyArrowFileIO"
FSSPEC_FILE_IO = "pyiceberg.io.fsspec.FsspecFileIO"


def load_file_io(properties: Properties = EMPTY_DICT, location: str | None = None) -> FileIO:
    named = properties.get(PY_IO_IMPL)
    file_io: FileIO = (_plugins.class_named(named) if named else PyArrowFileIO)(properties)
    return file_io
