"""The ways in which a catalog tells who is calling. Each `refusal` is None for a welcome caller."""

import hashlib
import math
import re
import uuid
from base64 import b64decode
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from ..http_proxy import Reply, Request
from .replies import error_reply, json_reply


def bearer_of(request: Request) -> str:
    return request.headers.get("Authorization", "").removeprefix("Bearer ")


@dataclass
class Tokens:
    """Bearer tokens, and the OAuth2 endpoint that gives them for a client's credentials."""

    client_id: str | None = "plant-client"
    client_secret: str = "oauth secret+&=:%41"
    scopes: frozenset[str] = frozenset({"catalog"})
    # Counting uses, not seconds, lets tokens expire alike on a slow machine.
    uses_per_token: float = math.inf
    expired_status: int = 401
    reply_fields: dict[str, Any] = field(
        default_factory=lambda: {
            "expires_in": 3600,
            "issued_token_type": "urn:ietf:params:oauth:token-type:access_token",
        }
    )
    uses_left: dict[str, float] = field(default_factory=dict)
    forms: list[dict[str, str]] = field(default_factory=list)

    @property
    def credential(self) -> str:
        return f"{self.client_id}:{self.client_secret}"

    def issue(self) -> str:
        token = f"bearer-{uuid.uuid4().hex}"
        self.uses_left[token] = self.uses_per_token
        return token

    def expire_all(self) -> None:
        self.uses_left = dict.fromkeys(self.uses_left, 0)

    def grant(self, request: Request, *_: object) -> Reply:
        form = dict(parse_qsl(request.body.decode()))
        self.forms.append(form)
        scheme, _, basic = request.headers.get("Authorization", "").partition(" ")
        posted = f"{form.get('client_id')}:{form.get('client_secret')}"
        if request.headers.get_content_type() != "application/x-www-form-urlencoded":
            return json_reply({"error": "invalid_request"}, 400)
        if form.get("grant_type") != "client_credentials":
            return json_reply({"error": "unsupported_grant_type"}, 400)
        if (b64decode(basic).decode() if scheme == "Basic" else posted) != self.credential:
            return json_reply({"error": "invalid_client", "error_description": "Who?"}, 401)
        if set(form.get("scope", "").split()) != self.scopes:
            return json_reply({"error": "invalid_scope"}, 400)
        token = {"access_token": self.issue(), "token_type": "bearer"}
        return json_reply(token | self.reply_fields)

    def refusal(self, request: Request) -> Reply | None:
        token = bearer_of(request)
        if token not in self.uses_left:
            return error_reply(401, "NotAuthorizedException", "Who?")
        self.uses_left[token] -= 1
        if self.uses_left[token] < 0:
            return error_reply(self.expired_status, "AuthenticationTimeoutException", "Too late")
        return None


@dataclass
class Signatures:
    """AWS Signature Version 4, worked out anew by botocore."""

    credentials: Credentials
    region: str
    service: str

    def refusal(self, request: Request) -> Reply | None:
        if self.is_signed(request):
            return None
        return json_reply({"message": "The request's signature does not match."}, 403)

    def is_signed(self, request: Request) -> bool:
        pattern = r"AWS4-HMAC-SHA256 Credential=(.+?)/.*SignedHeaders=(.+?), ?Signature=(\w+)"
        claim = re.fullmatch(pattern, request.headers.get("Authorization", ""))
        digest = hashlib.sha256(request.body).hexdigest()
        if (
            not claim
            or claim[1] != self.credentials.access_key
            or request.headers.get("X-Amz-Security-Token") != self.credentials.token
            or request.headers.get("X-Amz-Content-SHA256", digest) != digest
        ):
            return False
        headers = {name: request.headers[name] for name in claim[2].split(";")}
        url = f"http://{request.headers['Host']}{request.target.partition('?')[0]}"
        # As AWS does, the query is decoded and encoded anew.
        copy = AWSRequest(request.method, url, headers, request.body, request.query)
        copy.context["timestamp"] = request.headers["X-Amz-Date"]
        signer = SigV4Auth(self.credentials, self.service, self.region)
        text = signer.string_to_sign(copy, signer.canonical_request(copy))
        return bool(signer.signature(text, copy) == claim[3])
