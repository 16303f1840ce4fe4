"""An empty bucket in each object store. calve reaches it through a proxy, PyIceberg directly."""

import re
import uuid
from io import BytesIO
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

import pytest
import requests
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from pyiceberg.io import InputFile, OutputFile
from pyiceberg.io.pyarrow import PyArrowFileIO
from services.http_proxy import HttpProxy
from services.process import HOST

from support.lakes import as_options, ids_of, newest_version


def fresh_name():
    return f"lake-{uuid.uuid4().hex[:12]}"


def call(method, url, **options):
    reply = requests.request(method, url, **options)
    reply.raise_for_status()
    return reply


class Bucket:
    """Also tells the requests of its store's protocol apart."""

    def use(self, calve, changes=None, root=None):
        """Makes the bucket `calve`'s filesystem catalog. A change to None removes a property."""
        properties = {k: v for k, v in (self.properties | (changes or {})).items() if v is not None}
        calve.options = ["--catalog", root or self.root, *as_options(properties)]
        return self

    def peer_table(self, directory="db/t"):
        return newest_version(f"{self.root}/{directory}", self.peer_properties)

    def peer_ids(self):
        return ids_of(self.peer_table())

    def key_of(self, request):
        return request.path.partition(f"/{self.name}/")[2]

    def is_write(self, request):
        return request.method in ("PUT", "POST")

    def is_commit(self, request):
        return self.is_write(request) and re.search(r"/v\d+\.metadata\.json$", self.key_of(request))

    def is_data_read(self, request):
        return request.method == "GET" and self.key_of(request).endswith(".parquet")

    def authorize(self, request):
        """Makes the store accept a request that was changed on its way."""

    def changing(self, query, without_header=""):
        """An action for the proxy. A parameter whose new value is None is removed."""

        def act(request, forward):
            pairs = [pair for pair in (request.query | query).items() if pair[1] is not None]
            path = request.target.partition("?")[0]
            request.target = f"{path}?{urlencode(pairs, quote_via=quote)}".rstrip("?")
            del request.headers[without_header]
            self.authorize(request)
            return forward(request)

        return act

    def data_keys(self):
        return [key for key in self.keys() if key.endswith(".parquet")]


class S3Bucket(Bucket):
    page_size_parameter, page_token_parameter = "max-keys", "continuation-token"

    def __init__(self, minio, proxy):
        self.s3, self.proxy, self.name = minio.s3, proxy, minio.new_bucket()
        self.root = f"s3://{self.name}"
        self.secret = minio.secret_key
        self.peer_properties = minio.properties
        self.properties = minio.properties | {"s3.endpoint": proxy.url}

    def keys(self):
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket=self.name)
        return [entry["Key"] for page in pages for entry in page.get("Contents", [])]

    def read(self, key):
        return self.s3.get_object(Bucket=self.name, Key=key)["Body"].read()

    def write(self, key, content):
        self.s3.put_object(Bucket=self.name, Key=key, Body=content)

    def unfinished_uploads(self):
        def uploads(**choice):
            return self.s3.list_multipart_uploads(Bucket=self.name, **choice).get("Uploads", [])

        # Unless it is asked for one key, MinIO lists the uploads of all buckets.
        keys = {upload["Key"] for upload in uploads()}
        return [upload for key in keys for upload in uploads(Prefix=key)]

    def is_part(self, request):
        return "partNumber" in request.query

    def is_listing(self, request):
        return "list-type" in request.query

    def authorize(self, request):
        signed = AWSRequest(request.method, self.proxy.url + request.target, data=request.body)
        credentials = Credentials(self.properties["s3.access-key-id"], self.secret)
        S3SigV4Auth(credentials, "s3", self.properties["s3.region"]).add_auth(signed)
        for name, value in signed.headers.items():
            del request.headers[name]
            request.headers[name] = value


class GcsInputFile(InputFile):
    def __init__(self, location, host):
        super().__init__(location)
        bucket, _, key = location.removeprefix("gs://").partition("/")
        self.url = f"{host}/storage/v1/b/{bucket}/o/{quote(key, safe='')}"

    def __len__(self):
        return int(call("GET", self.url).json()["size"])

    def exists(self):
        return requests.get(self.url).ok

    def open(self, seekable=True):
        return BytesIO(call("GET", f"{self.url}?alt=media").content)


class GcsOutputFile(GcsInputFile, OutputFile):
    def __init__(self, location, host):
        super().__init__(location, host)
        self.host = host

    def to_input_file(self):
        return self

    def create(self, overwrite=False):
        bucket, _, key = self.location.removeprefix("gs://").partition("/")
        url = f"{self.host}/upload/storage/v1/b/{bucket}/o"

        class Upload(BytesIO):
            def close(self):
                if not self.closed:
                    query = {"uploadType": "media", "name": key}
                    call("POST", url, params=query, data=self.getvalue())
                super().close()

        return Upload()


class GcsFileIO(PyArrowFileIO):
    """Works for PyIceberg, since Arrow's client does not work with the emulator."""

    def new_input(self, location):
        return GcsInputFile(location, self.properties["gcs.service.host"])

    def new_output(self, location):
        return GcsOutputFile(location, self.properties["gcs.service.host"])


class GcsBucket(Bucket):
    page_size_parameter, page_token_parameter = "maxResults", "pageToken"
    secret = "gcs-test-token"

    def __init__(self, gcs, proxy):
        self.proxy, self.name = proxy, fresh_name()
        self.root = f"gs://{self.name}"
        self.host = f"http://{HOST}:{gcs.port}"
        self.objects = f"storage/v1/b/{self.name}/o"
        call("POST", f"{self.host}/storage/v1/b", json={"name": self.name})
        self.properties = {"gcs.service.host": proxy.url, "gcs.oauth2.token": self.secret}
        self.peer_properties = {
            "gcs.service.host": self.host,
            "py-io-impl": "support.buckets.GcsFileIO",
        }

    def keys(self):
        listing = call("GET", f"{self.host}/{self.objects}").json()
        return [entry["name"] for entry in listing.get("items", [])]

    def read(self, key):
        return call("GET", f"{self.host}/{self.objects}/{quote(key, safe='')}?alt=media").content

    def write(self, key, content):
        query = {"uploadType": "media", "name": key}
        call("POST", f"{self.host}/upload/{self.objects}", params=query, data=content)

    def key_of(self, request):
        return request.query.get("name") or request.path.partition(f"/{self.name}/o/")[2]

    def is_part(self, request):
        return "upload_id" in request.query and request.body

    def is_listing(self, request):
        return request.method == "GET" and request.path.endswith(self.objects)


class AzuriteFileIO(PyArrowFileIO):
    """PyIceberg would take `container@account…` for the container's name."""

    @staticmethod
    def parse_location(location, properties=None):
        return PyArrowFileIO.parse_location(re.sub("@[^/]*", "", location, count=1))


class AzureBucket(Bucket):
    page_size_parameter, page_token_parameter = "maxresults", "marker"

    def __init__(self, azurite, proxy):
        self.proxy, self.name = proxy, fresh_name()
        self.account_host = f"{azurite.account}.dfs.core.windows.net"
        self.root = f"abfss://{self.name}@{self.account_host}"
        self.secret = azurite.key
        self.url = f"http://{HOST}:{azurite.port}/{azurite.account}/{self.name}"
        self.sas_token = azurite.sas_token()
        call("PUT", f"{self.url}?restype=container&{self.sas_token}")
        login = {"adls.account-name": azurite.account, "adls.account-key": azurite.key}
        self.address = {
            "adls.blob-storage-authority": f"{HOST}:{proxy.port}",
            "adls.blob-storage-scheme": "http",
        }
        self.properties = login | self.address
        self.peer_properties = login | {"py-io-impl": "support.buckets.AzuriteFileIO"}
        for service in ("blob", "dfs"):
            self.peer_properties[f"adls.{service}-storage-authority"] = f"{HOST}:{azurite.port}"
            self.peer_properties[f"adls.{service}-storage-scheme"] = "http"

    def keys(self):
        listing = call("GET", f"{self.url}?restype=container&comp=list&{self.sas_token}").content
        return [name.text for name in ElementTree.fromstring(listing).iterfind(".//Blob/Name")]

    def read(self, key):
        return call("GET", f"{self.url}/{quote(key)}?{self.sas_token}").content

    def write(self, key, content):
        headers = {"x-ms-blob-type": "BlockBlob"}
        call("PUT", f"{self.url}/{quote(key)}?{self.sas_token}", headers=headers, data=content)

    def is_part(self, request):
        return request.query.get("comp") == "block"

    def is_listing(self, request):
        return request.query.get("comp") == "list"

    def authorize(self, request):
        del request.headers["Authorization"]
        request.target += ("&" if request.query else "?") + self.sas_token


@pytest.fixture
def s3_bucket(minio):
    with HttpProxy(minio.port) as proxy:
        yield S3Bucket(minio, proxy)


@pytest.fixture
def gcs_bucket(gcs):
    with HttpProxy(gcs.port) as proxy:
        yield GcsBucket(gcs, proxy)


@pytest.fixture
def azure_bucket(azurite):
    with HttpProxy(azurite.port) as proxy:
        yield AzureBucket(azurite, proxy)
