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
from cleanstage.guest.servers.web import Request, Response

if TYPE_CHECKING:
    from cleanstage.guest.stores.objects import Objects

# A parameter outside these asks for tags, versions or the like, and must not be taken for a plain write.
_KNOWN = re.compile(
    r"list-type|prefix|delimiter|marker|max-keys|encoding-type|continuation-token|start-after|fetch-owner"
    r"|delete|location|uploads|uploadId|partNumber|x-.*|response-.*|AWSAccessKeyId|Signature|Expires|content-type",
    re.IGNORECASE,
)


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
        except (ValueError, KeyError, ElementTree.ParseError, ToolError) as error:
            status, code, message = 400, "InvalidArgument", str(error)
        return _xml("Error", [("Code", code), ("Message", message)], status)

    def _on_bucket(self, request: Request) -> Response:
        if request.method == "POST" and "delete" in request.query:
            keys = _texts(request, "Key")
            for key in keys:
                self._objects.remove(key)
            return _xml("DeleteResult", [("Deleted", [("Key", key)]) for key in keys])
        if request.method in ("HEAD", "PUT"):
            return Response(200)
        if request.method != "GET" or "uploads" in request.query:
            raise _Refusal(501, "NotImplemented", "The bucket can only be listed")
        return _xml("LocationConstraint", []) if "location" in request.query else self._list(request.query)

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
                facts += [("LastModified", _iso(self._objects.modified(name))), ("StorageClass", "STANDARD")]
                fields.append(("Contents", facts))
        return _xml("ListBucketResult", fields)

    def _on_object(self, request: Request, key: str) -> Response:
        if "uploads" in request.query or "uploadId" in request.query:
            return self._in_parts(request, key)
        if request.method in ("GET", "HEAD"):
            return self._get(request, key)
        if request.method == "DELETE":
            self._objects.remove(key)
            return Response(204)
        if request.method != "PUT":
            raise _Refusal(405, "MethodNotAllowed", "Use GET, HEAD, PUT or DELETE")
        old = self._objects.data.get(key)
        wanted = request.headers.get("If-Match")
        if (old and request.headers.get("If-None-Match") == "*") or (
            wanted and not (old and _etag(old) == wanted)
        ):
            raise _Refusal(412, "PreconditionFailed", "The object is not as the request expects")
        if source := self._source(request):
            replace = request.headers.get("x-amz-metadata-directive") == "REPLACE"
            record = self._objects.write(
                key, self._objects.blocks(source), **_about(request, None if replace else source)
            )
            return _xml("CopyObjectResult", [("ETag", _etag(record))])
        return Response(
            200, b"", {"ETag": _etag(self._objects.write(key, _content(request), **_about(request)))}
        )

    def _source(self, request: Request) -> dict[str, Any] | None:
        if not (source := request.headers.get("x-amz-copy-source")):
            return None
        bucket, _, key = unquote(source.partition("?")[0]).lstrip("/").partition("/")
        if bucket != self._objects.bucket:
            raise _Refusal(404, "NoSuchBucket", f"The only bucket is {self._objects.bucket}")
        return self._found(key)

    def _found(self, key: str) -> dict[str, Any]:
        if record := self._objects.data.get(key):
            return record
        raise _Refusal(404, "NoSuchKey", f"There is no object {key}")

    def _get(self, request: Request, key: str) -> Response:
        record = self._found(key)
        span = _span(request.headers.get("Range"), record["size"])
        start, end = span or (0, record["size"])
        headers = {f"x-amz-meta-{name}": value for name, value in record["metadata"].items()}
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
            self._uploads[upload] = _about(request), {}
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
        record = self._objects.write(key, itertools.chain(*map(self._objects.blocks, chosen)), **about)
        del self._uploads[upload]
        return _xml("CompleteMultipartUploadResult", [*names, ("ETag", _etag(record))])


def _about(request: Request, copied: dict[str, Any] | None = None) -> dict[str, Any]:
    if copied:
        return {"content_type": copied["content_type"], "metadata": copied["metadata"]}
    named = {name.lower(): value for name, value in request.headers.items()}
    metadata = {name[11:]: value for name, value in named.items() if name.startswith("x-amz-meta-")}
    return {"content_type": named.get("content-type"), "metadata": metadata}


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
