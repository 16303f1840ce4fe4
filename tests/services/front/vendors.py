"""Short-lived credentials for one table in each cloud, and the store's check of them."""

import json
import time
import uuid
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.credentials import Credentials

from ..azurite import Azurite
from ..http_proxy import Forward, Reply, Request, everything
from ..minio import Minio
from .logins import bearer_of
from .replies import error_reply, json_reply


@dataclass
class Lease:
    # What tells this lease from others in a request to the store.
    mark: str
    properties: dict[str, str]
    is_revoked: bool = False


class Vendor:
    """Guards a bucket of `support.buckets`: only leases open it."""

    # The store's address, its refusal of a stale lease, and the property that tells the expiry.
    address: dict[str, str]
    refusal: Reply
    expiry_property: str

    def __init__(self, bucket: Any) -> None:
        self.bucket = bucket
        self.leases: list[Lease] = []
        # The stores cannot make a lease this short, so it is only announced.
        self.lifetime_seconds = 3600.0
        self.uses_config = False

    def new_lease(self, location: str) -> Lease:
        raise NotImplementedError

    def mark_of(self, request: Request) -> str | None:
        raise NotImplementedError

    def vend(self, location: str) -> dict[str, Any]:
        self.leases.append(lease := self.new_lease(location))
        expiry = int((time.time() + self.lifetime_seconds) * 1000)
        secrets = lease.properties | {self.expiry_property: str(expiry)}
        if self.uses_config:
            return {"config": self.address | secrets}
        credentials = [{"prefix": location, "config": secrets}]
        return {"config": self.address, "storage-credentials": credentials}

    def lease_of(self, request: Request) -> Lease | None:
        return next((lease for lease in self.leases if lease.mark == self.mark_of(request)), None)

    def admits(self, request: Request) -> bool:
        lease = self.lease_of(request)
        return lease is not None and not lease.is_revoked

    def revoke_all(self) -> None:
        for lease in self.leases:
            lease.is_revoked = True

    def guard(self) -> None:
        """Comes after the proxy's rules so far."""

        def check(request: Request, forward: Forward) -> Reply | None:
            return forward(request) if self.admits(request) else self.refusal

        self.bucket.proxy.on(everything, check)


def xml_error(status: int, code: str) -> Reply:
    body = f"<Error><Code>{code}</Code><Message>It has expired.</Message></Error>"
    return Reply(status, body.encode(), {"Content-Type": "application/xml"})


class StsVendor(Vendor):
    """MinIO itself holds each lease to its table."""

    refusal = xml_error(400, "ExpiredToken")
    expiry_property = "s3.session-token-expires-at-ms"

    def __init__(self, bucket: Any, minio: Minio) -> None:
        super().__init__(bucket)
        self.sts = minio.client("sts")
        self.address = {"s3.endpoint": bucket.proxy.url, "client.region": minio.region}

    def new_lease(self, location: str) -> Lease:
        files = f"arn:aws:s3:::{location.partition('://')[2]}/*"
        statement = {"Effect": "Allow", "Action": ["s3:*"], "Resource": [files]}
        bucket, _, prefix = files.partition("/")
        listing = {
            "Effect": "Allow",
            "Action": ["s3:ListBucket"],
            "Resource": [bucket],
            "Condition": {"StringLike": {"s3:prefix": [prefix]}},
        }
        keys = self.sts.assume_role(
            RoleArn="arn:aws:iam::123456789012:role/table",
            RoleSessionName="catalog",
            DurationSeconds=900,
            Policy=json.dumps({"Version": "2012-10-17", "Statement": [statement, listing]}),
        )["Credentials"]
        properties = {
            "s3.access-key-id": keys["AccessKeyId"],
            "s3.secret-access-key": keys["SecretAccessKey"],
            "s3.session-token": keys["SessionToken"],
        }
        return Lease(keys["SessionToken"], properties)

    def mark_of(self, request: Request) -> str | None:
        return request.headers["X-Amz-Security-Token"]


class SasVendor(Vendor):
    """Azurite checks the signatures, but has none that is narrower than a container."""

    refusal = xml_error(403, "AuthenticationFailed")

    def __init__(self, bucket: Any, azurite: Azurite) -> None:
        super().__init__(bucket)
        self.azurite = azurite
        self.address = bucket.address
        self.expiry_property = f"adls.sas-token-expires-at-ms.{bucket.account_host}"

    def new_lease(self, location: str) -> Lease:
        # Leases differ by their true expiry.
        expiry = time.gmtime(time.time() + 3600 * (1 + len(self.leases)))
        token = self.azurite.sas_token(expiry=time.strftime("%Y-%m-%dT%H:%M:%SZ", expiry))
        properties = {f"adls.sas-token.{self.bucket.account_host}": token}
        return Lease(parse_qs(token)["sig"][0], properties)

    def mark_of(self, request: Request) -> str | None:
        return request.query.get("sig")


class GcsVendor(Vendor):
    """The emulator checks no token, so the guard is the only check."""

    refusal = json_reply({"error": {"code": 401, "message": "Invalid Credentials"}}, 401)
    expiry_property = "gcs.oauth2.token-expires-at"

    def __init__(self, bucket: Any) -> None:
        super().__init__(bucket)
        self.address = {"gcs.service.host": bucket.proxy.url}

    def new_lease(self, location: str) -> Lease:
        token = f"gcs-{uuid.uuid4().hex}"
        return Lease(token, {"gcs.oauth2.token": token})

    def mark_of(self, request: Request) -> str | None:
        return bearer_of(request)

    def admits(self, request: Request) -> bool:
        # In GCS, the address of an upload that has begun is its credential.
        return "upload_id" in request.query or super().admits(request)


def sign_for(minio: Minio, location: str, request: Request) -> Reply:
    """S3 remote signing, for the files under `location` alone."""
    asked = json.loads(request.body)
    if not unquote(urlsplit(asked["uri"]).path).startswith(f"/{location.partition('://')[2]}/"):
        return error_reply(403, "ForbiddenException", "That is not this table's file")
    headers = {name: ",".join(values) for name, values in asked["headers"].items()}
    signed = AWSRequest(asked["method"], asked["uri"], headers)
    signed.context["client_config"] = Config(s3={"payload_signing_enabled": False})
    keys = Credentials(minio.access_key, minio.secret_key)
    S3SigV4Auth(keys, "s3", asked["region"]).add_auth(signed)
    headers = {name: [value] for name, value in signed.headers.items()}
    return json_reply({"uri": asked["uri"], "headers": headers})
