"""An S3 request's headers: which service they ask for, what to keep with an object, and conditions."""

from __future__ import annotations

import re
from email.utils import mktime_tz, parsedate_tz
from typing import Any
from urllib.parse import parse_qsl

from cleanstage.guest.servers.web import Request

# These describe the content, so a copy inherits them. Access rules and the storage class it does not.
_OF_CONTENT = ("cache-control", "content-disposition", "content-encoding", "content-language", "expires")
# These say how a request travels, or are read elsewhere. Any other x-amz- header is kept with the object.
_NOT_KEPT = re.compile(
    r"x-amz-(date|content-sha256|decoded-content-length|trailer|te|user-agent|api-version|request-payer"
    r"|security-token|algorithm|credential|expires|signedheaders|signature|tagging|.*-directive"
    r"|.*expected-bucket-owner|.*-customer-key|(sdk|checksum|copy-source|meta)(-.*)?)"
)
_DEFAULTS = {"x-amz-acl": "private", "x-amz-storage-class": "STANDARD", "content-encoding": ""}
_SIGNED_FOR = re.compile(r"/([^/]+)/aws4_request")


def headers_of(request: Request) -> dict[str, str]:
    """In lower case, with those that a presigned URL carries in its query."""
    found = {name.lower(): value for name, value in request.headers.items()}
    for name, value in request.pairs:
        if name.lower().startswith("x-amz-"):
            if not (name + value).isascii() or not (name + value).isprintable():
                raise ValueError(f"{name!r} holds a character that no header can")
            found[name.lower()] = value
    return found


def other_service(headers: dict[str, str]) -> str | None:
    """SDKs send the requests of every AWS service to AWS_ENDPOINT_URL."""
    signed = _SIGNED_FOR.search(headers.get("authorization") or headers.get("x-amz-credential", ""))
    if signed and signed[1] != "s3":
        return signed[1]
    return headers.get("x-amz-target")


def kept_headers(headers: dict[str, str]) -> dict[str, str]:
    kept = {
        name: value
        for name, value in headers.items()
        if name in _OF_CONTENT or (name.startswith("x-amz-") and not _NOT_KEPT.fullmatch(name))
    }
    # aws-chunked is how the body travelled, and no encoding of the object.
    encodings = [encoding.strip() for encoding in kept.get("content-encoding", "").split(",")]
    kept["content-encoding"] = ",".join(encoding for encoding in encodings if encoding != "aws-chunked")
    return {name: value for name, value in sorted(kept.items()) if value != _DEFAULTS.get(name)}


def properties(headers: dict[str, str], source: dict[str, Any] | None = None) -> dict[str, Any]:
    """The arguments of `Objects.write`, for a new object or for a copy of `source`."""
    prefix = "x-amz-meta-"
    metadata = {name[len(prefix) :]: value for name, value in headers.items() if name.startswith(prefix)}
    content_type = headers.get("content-type")
    kept = kept_headers(headers)
    tags = dict(parse_qsl(headers.get("x-amz-tagging", ""), keep_blank_values=True))
    if source and headers.get("x-amz-metadata-directive") != "REPLACE":
        content_type, metadata = source["content_type"], source["metadata"]
        kept = {name: value for name, value in kept.items() if name not in _OF_CONTENT}
        kept |= {name: value for name, value in source.get("headers", {}).items() if name in _OF_CONTENT}
    if source and headers.get("x-amz-tagging-directive") != "REPLACE":
        tags = source.get("tags", {})
    return {"content_type": content_type, "metadata": metadata, "headers": kept, "tags": tags}


def has_etag(record: dict[str, Any], etags: str) -> bool:
    return any(etag.strip().strip('"') in ("*", record["md5"]) for etag in etags.split(","))


def unmet(headers: dict[str, str], record: dict[str, Any], modified: float, prefix: str = "") -> int | None:
    """The status that a read gets for a condition that fails. An ETag outranks a date, as in HTTP."""

    def is_newer_than(name: str) -> bool | None:
        date = parsedate_tz(headers.get(prefix + name, ""))
        return int(modified) > mktime_tz(date) if date else None

    wanted, unwanted = headers.get(f"{prefix}if-match"), headers.get(f"{prefix}if-none-match")
    if wanted and not has_etag(record, wanted):
        return 412
    if not wanted and is_newer_than("if-unmodified-since"):
        return 412
    if unwanted and has_etag(record, unwanted):
        return 304
    if not unwanted and is_newer_than("if-modified-since") is False:
        return 304
    return None
