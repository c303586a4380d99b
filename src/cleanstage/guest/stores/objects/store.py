"""One bucket. An object's bytes lie in a file named by their digest, and its record describes them."""

from __future__ import annotations

import os
import time

from cleanstage.guest import layout
from cleanstage.guest.errors import ToolError
from cleanstage.guest.servers.listen import listen_http
from cleanstage.guest.state import state
from cleanstage.guest.stores import Full, Mapping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

    from cleanstage.guest.servers.web import Request, Response
    from cleanstage.guest.stores import Record
    from cleanstage.guest.stores.objects.s3 import Endpoint

_FOLDER = f"{layout.PRIVATE}/objects"
_BLOCK = 2**18
_MAX_CONTENT = 2**16
_MAX_KEY = 1024


class Objects(Mapping):
    """`settings` has the `bucket` and the `port`."""

    _endpoint: Endpoint | None = None
    _kept = 0

    @property
    def bucket(self) -> str:
        return str(self.settings["bucket"])

    def create(self) -> None:
        super().create()
        os.makedirs(_FOLDER, exist_ok=True)
        state.world["environment"] |= {
            "S3_BUCKET": self.bucket,
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.settings['port']}",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_REGION": "us-east-1",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def start(self) -> None:
        self._started = time.time()
        self._written_at: dict[str, float] = {}
        listen_http(self.settings["port"], self._respond)

    def _respond(self, request: Request) -> Response:
        from cleanstage.guest.stores.objects.s3 import Endpoint

        with self.lock:
            self._endpoint = self._endpoint or Endpoint(self)
        return self._endpoint.respond(request)

    def names(self, prefix: str) -> list[str]:
        return sorted(key for key, _ in self.data.texts(prefix))

    def modified(self, key: str) -> float:
        """No part of the record, as an object that is written again unchanged is no change."""
        return self._written_at.get(key, self._started)

    def keep(self, blocks: Iterable[bytes]) -> Record:
        """Stores bytes under no key, and returns what a record says of them."""
        import hashlib

        sha256, md5 = hashlib.sha256(), hashlib.md5(usedforsecurity=False)
        size, head = 0, b""
        partial = f"{_FOLDER}/partial-{os.urandom(8).hex()}"
        try:
            with open(partial, "wb") as file:
                for block in blocks:
                    size += len(block)
                    if self._kept + size > state.trial.get("disk", float("inf")):
                        raise Full("The bucket has reached the trial's limit on disk")
                    head += block if size <= _MAX_CONTENT else b""
                    sha256.update(block)
                    md5.update(block)
                    file.write(block)
        except BaseException:
            os.unlink(partial)
            raise
        os.replace(partial, f"{_FOLDER}/{sha256.hexdigest()}")
        self._kept += size
        record = {"size": size, "sha256": sha256.hexdigest(), "md5": md5.hexdigest()}
        try:
            return {"content": head.decode()} | record if size <= _MAX_CONTENT else record
        except UnicodeDecodeError:
            return record

    def write(
        self,
        key: str,
        blocks: Iterable[bytes],
        content_type: str | None = None,
        metadata: dict[str, str] | None = None,
        headers: dict[str, str] | None = None,
        tags: dict[str, str] | None = None,
        check: Callable[[], None] = lambda: None,
    ) -> Record:
        """`check` may refuse the write by raising. No other write comes between the two."""
        from mimetypes import guess_type

        if not 0 < len(key) <= _MAX_KEY:
            raise ToolError(f"A key has 1 to {_MAX_KEY} characters")
        content_type = content_type or guess_type(f"/{key}")[0] or "application/octet-stream"
        record = self.keep(blocks) | {"content_type": content_type, "metadata": metadata or {}}
        if headers:
            record["headers"] = headers
        if tags:
            record["tags"] = tags
        with self.lock:
            check()
            self.data[key] = record
        if self.data.sealed:
            self._written_at[key] = time.time()
        return record

    def remove(self, key: str) -> bool:
        with self.lock:
            return self.data.pop(key, None) is not None

    def blocks(self, record: Record, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        left = (record["size"] if end is None else end) - start
        with open(f"{_FOLDER}/{record['sha256']}", "rb") as file:
            file.seek(start)
            while left > 0 and (block := file.read(min(left, _BLOCK))):
                left -= len(block)
                yield block


STORE = Objects
