"""As much of S3 as programs use on one bucket. Signatures are not checked."""

from __future__ import annotations

import base64
import itertools
import re
from collections.abc import Iterable, Iterator
from email.utils import formatdate
from time import gmtime, strftime
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from cleanstage.guest.errors import ToolError
from cleanstage.guest.servers.web import Request, Response, json_response
from cleanstage.guest.stores.objects.s3_headers import (
    has_etag,
    headers_of,
    kept_headers,
    other_service,
    properties,
    unmet,
)

if TYPE_CHECKING:
    from cleanstage.guest.stores.objects.store import Objects

# A parameter outside these asks for versions or the like, and must not be taken for a plain write.
_KNOWN = re.compile(
    r"list-type|prefix|delimiter|marker|max-keys|encoding-type|continuation-token|start-after|fetch-owner"
    r"|delete|location|uploads|uploadId|partNumber|x-.*|response-.*|AWSAccessKeyId|Signature|Expires|content-type",
    re.IGNORECASE,
)
_NOT_AS_EXPECTED = (412, "PreconditionFailed", "The object is not as the request expects")


class _Refusal(Exception):
    """The status, S3's code and a message."""


class Endpoint:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._numbers = itertools.count(1)
        self._uploads: dict[str, tuple[dict[str, Any], dict[int, dict[str, Any]]]] = {}

    def respond(self, request: Request) -> Response:
        bucket, _, key = request.path[1:].partition("/")
        ours = self._objects.bucket
        try:
            headers = headers_of(request)
            service = other_service(headers)
            if service or (not bucket and request.method not in ("GET", "HEAD")):
                return _only_s3(service or "another service", headers)
            if (request.method, bucket) == ("GET", ours) and key and "tagging" in request.query:
                tags = self._found(key).get("tags", {}).items()
                return _xml("Tagging", [("TagSet", [("Tag", [("Key", k), ("Value", v)]) for k, v in tags])])
            if unknown := [name for name in request.query if not _KNOWN.fullmatch(name)]:
                raise _Refusal(501, "NotImplemented", f"This endpoint has no ?{unknown[0]}")
            if not bucket:
                entry = [("Name", ours), ("CreationDate", _iso(0))]
                return _xml("ListAllMyBucketsResult", [("Buckets", [("Bucket", entry)])])
            if bucket != ours:
                raise _Refusal(404, "NoSuchBucket", f"The only bucket is {ours}")
            return self._on_object(request, key) if key else self._on_bucket(request)
        except _Refusal as refusal:
            status, code, message = refusal.args
        except (ValueError, KeyError, OverflowError, ElementTree.ParseError, ToolError) as error:
            status, code, message = 400, "InvalidArgument", str(error)
        return _xml("Error", [("Code", code), ("Message", message)], status)

    def _on_bucket(self, request: Request) -> Response:
        if request.method == "POST" and "delete" in request.query:
            listed = ElementTree.fromstring(request.body()).iterfind("{*}Object")
            return _xml("DeleteResult", [self._delete_listed(entry) for entry in listed])
        if request.method == "PUT" and kept_headers(headers_of(request)):
            raise _Refusal(501, "NotImplemented", "The bucket's access rules and settings cannot be changed")
        if request.method in ("HEAD", "PUT"):
            return Response(200)
        if request.method != "GET" or "uploads" in request.query:
            raise _Refusal(501, "NotImplemented", "The bucket can only be listed")
        return _xml("LocationConstraint", []) if "location" in request.query else self._list(request.query)

    def _delete_listed(self, entry: ElementTree.Element) -> tuple[str, Any]:
        key = entry.findtext("{*}Key", "")
        try:
            self._delete(key, entry.findtext("{*}ETag"))
        except _Refusal as refusal:
            _, code, message = refusal.args
            return "Error", [("Key", key), ("Code", code), ("Message", message)]
        return "Deleted", [("Key", key)]

    def _delete(self, key: str, etag: str | None) -> None:
        with self._objects.lock:
            if etag and not has_etag(self._found(key), etag):
                raise _Refusal(*_NOT_AS_EXPECTED)
            self._objects.remove(key)

    def _write(self, request: Request, key: str, blocks: Iterable[bytes], about: dict[str, Any]) -> str:
        """Returns the ETag."""
        wanted, unwanted = request.headers.get("If-Match"), request.headers.get("If-None-Match")

        def check() -> None:
            if wanted and not has_etag(self._found(key), wanted):
                raise _Refusal(*_NOT_AS_EXPECTED)
            old = self._objects.data.get(key)
            if unwanted and old and has_etag(old, unwanted):
                raise _Refusal(*_NOT_AS_EXPECTED)

        return _etag(self._objects.write(key, blocks, **about, check=check))

    def _list(self, query: dict[str, str]) -> Response:
        prefix, delimiter = query.get("prefix", ""), query.get("delimiter", "")
        limit = max(0, min(int(query.get("max-keys", 1000)), 1000))
        after = base64.urlsafe_b64decode(query.get("continuation-token", "")).decode()
        after = after or query.get("start-after") or query.get("marker", "")
        shown = quote if query.get("encoding-type") == "url" else str

        def entry(key: str) -> str:
            cut = key.find(delimiter, len(prefix)) if delimiter else -1
            return key if cut < 0 else key[: cut + len(delimiter)]

        names = dict.fromkeys(entry(key) for key in self._objects.names(prefix) if key > after)
        names.pop(after, None)
        page = list(names)[:limit]
        fields: list[tuple[str, Any]] = [("Name", self._objects.bucket), ("Prefix", shown(prefix))]
        fields += [("MaxKeys", limit), ("KeyCount", len(page))]
        fields += [("IsTruncated", "true" if page and len(names) > limit else "false")]
        fields += [("Delimiter", shown(delimiter))] if delimiter else []
        fields += [("EncodingType", "url")] if shown is quote else []
        if page and len(names) > limit:
            fields += [("NextContinuationToken", base64.urlsafe_b64encode(page[-1].encode()).decode())]
            fields += [("NextMarker", shown(page[-1]))]
        for name in page:
            if delimiter and name[len(prefix) :].endswith(delimiter):
                fields.append(("CommonPrefixes", [("Prefix", shown(name))]))
            elif record := self._objects.data.get(name):
                facts = [("Key", shown(name)), ("Size", record["size"]), ("ETag", _etag(record))]
                facts += [("LastModified", _iso(self._objects.modified(name)))]
                facts += [("StorageClass", record.get("headers", {}).get("x-amz-storage-class", "STANDARD"))]
                fields.append(("Contents", facts))
        return _xml("ListBucketResult", fields)

    def _on_object(self, request: Request, key: str) -> Response:
        if "uploads" in request.query or "uploadId" in request.query:
            return self._in_parts(request, key)
        if request.method in ("GET", "HEAD"):
            return self._get(request, key)
        if request.method == "DELETE":
            self._delete(key, request.headers.get("If-Match"))
            return Response(204)
        if request.method != "PUT":
            raise _Refusal(405, "MethodNotAllowed", "Use GET, HEAD, PUT or DELETE")
        source = self._source(request)
        about = properties(headers_of(request), source)
        if source:
            etag = self._write(request, key, self._objects.blocks(source), about)
            return _xml("CopyObjectResult", [("ETag", etag)])
        return Response(200, b"", {"ETag": self._write(request, key, _content(request), about)})

    def _source(self, request: Request) -> dict[str, Any] | None:
        headers = headers_of(request)
        if not (source := headers.get("x-amz-copy-source")):
            return None
        bucket, _, key = unquote(source.partition("?")[0]).lstrip("/").partition("/")
        if bucket != self._objects.bucket:
            raise _Refusal(404, "NoSuchBucket", f"The only bucket is {self._objects.bucket}")
        record = self._found(key)
        if unmet(headers, record, self._objects.modified(key), "x-amz-copy-source-"):
            raise _Refusal(*_NOT_AS_EXPECTED)
        return record

    def _found(self, key: str) -> dict[str, Any]:
        if record := self._objects.data.get(key):
            return record
        raise _Refusal(404, "NoSuchKey", f"There is no object {key}")

    def _get(self, request: Request, key: str) -> Response:
        record = self._found(key)
        status = unmet(headers_of(request), record, self._objects.modified(key))
        if status == 304:
            return Response(304, b"", {"ETag": _etag(record)})
        if status:
            raise _Refusal(*_NOT_AS_EXPECTED)
        span = _span(request.headers.get("Range"), record["size"])
        start, end = span or (0, record["size"])
        headers = {f"x-amz-meta-{name}": value for name, value in record["metadata"].items()}
        headers |= record.get("headers", {})
        headers |= {"Content-Length": str(end - start), "Content-Type": record["content_type"]}
        headers |= {
            "ETag": _etag(record),
            "Last-Modified": formatdate(self._objects.modified(key), usegmt=True),
        }
        if span:
            headers["Content-Range"] = f"bytes {start}-{end - 1}/{record['size']}"
        return Response(206 if span else 200, self._objects.blocks(record, start, end), headers)

    def _in_parts(self, request: Request, key: str) -> Response:
        names = [("Bucket", self._objects.bucket), ("Key", key)]
        if "uploads" in request.query:
            upload = str(next(self._numbers))
            self._uploads[upload] = properties(headers_of(request)), {}
            return _xml("InitiateMultipartUploadResult", [*names, ("UploadId", upload)])
        if (upload := request.query["uploadId"]) not in self._uploads:
            raise _Refusal(404, "NoSuchUpload", f"There is no upload {upload}")
        about, parts = self._uploads[upload]
        if request.method == "PUT":
            blocks = _content(request)
            if source := self._source(request):
                span = _span(request.headers.get("x-amz-copy-source-range"), source["size"])
                blocks = self._objects.blocks(source, *span or ())
            part = parts[int(request.query["partNumber"])] = self._objects.keep(blocks)
            return (
                _xml("CopyPartResult", [("ETag", _etag(part))])
                if source
                else Response(200, b"", {"ETag": _etag(part)})
            )
        if request.method == "DELETE":
            del self._uploads[upload]
            return Response(204)
        if request.method != "POST":
            raise _Refusal(501, "NotImplemented", "Parts cannot be listed")
        chosen = [parts[int(number)] for number in _texts(request, "PartNumber")]
        etag = self._write(request, key, itertools.chain(*map(self._objects.blocks, chosen)), about)
        del self._uploads[upload]
        return _xml("CompleteMultipartUploadResult", [*names, ("ETag", etag)])


def _only_s3(service: str, headers: dict[str, str]) -> Response:
    """An error in the form that the other service's clients read."""
    message = f"This endpoint serves S3 alone, and this request is for {service}"
    if "json" in headers.get("content-type", ""):
        return json_response(501, {"__type": "NotImplemented", "message": message})
    return _xml("ErrorResponse", [("Error", [("Code", "NotImplemented"), ("Message", message)])], 501)


def _content(request: Request) -> Iterator[bytes]:
    """The body, without the frames of a streaming signature or a trailing checksum."""
    if not request.headers.get("x-amz-content-sha256", "").startswith("STREAMING-"):
        yield from request.blocks
        return
    pending, left = b"", 0
    for block in request.blocks:
        pending += block
        while pending:
            if left:
                data, pending = pending[:left], pending[left:]
                left -= len(data)
                yield data
            elif head := re.match(rb"(?:\r\n)?([0-9a-fA-F]+)[^\r]*\r\n", pending):
                if not (left := int(head[1], 16)):
                    return
                pending = pending[head.end() :]
            elif len(pending) > 1024:
                raise ValueError("The body is not aws-chunked")
            else:
                break
    raise ValueError("The body ends early")


def _span(header: str | None, size: int) -> tuple[int, int] | None:
    found = re.fullmatch(r"bytes=(\d*)-(\d*)", header or "")
    if not found or not (found[1] or found[2]):
        return None
    start = int(found[1]) if found[1] else max(0, size - int(found[2]))
    end = min(size, int(found[2]) + 1) if found[1] and found[2] else size
    if start >= end:
        raise _Refusal(416, "InvalidRange", f"The object has {size} bytes")
    return start, end


def _texts(request: Request, tag: str) -> list[str]:
    return [
        element.text or "" for element in ElementTree.fromstring(request.body()).iterfind(f".//{{*}}{tag}")
    ]


def _etag(record: dict[str, Any]) -> str:
    return f'"{record["md5"]}"'


def _iso(seconds: float) -> str:
    return strftime("%Y-%m-%dT%H:%M:%S.000Z", gmtime(seconds))


def _xml(root: str, fields: Iterable[tuple[str, Any]], status: int = 200) -> Response:
    def element(name: str, value: Any) -> str:
        inner = "".join(element(*field) for field in value) if isinstance(value, list) else escape(str(value))
        return f"<{name}>{inner}</{name}>"

    document = '<?xml version="1.0" encoding="UTF-8"?>' + element(root, list(fields))
    return Response(status, document.encode(errors="replace"), {"Content-Type": "application/xml"})
