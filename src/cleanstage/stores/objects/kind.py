"""Objects: one bucket, behind an S3 endpoint."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, Self

from pydantic import Field, model_validator

from cleanstage.files.fields import Section, SuitePaths
from cleanstage.stores.kind import READS, WRITES, Call, Fields, Kind

if TYPE_CHECKING:
    from cleanstage.files.privacy.paths import PrivatePaths
    from cleanstage.stores.seeder import Seeder

_BUCKET = "objects"


class ObjectsKeys(Section):
    objects: SuitePaths | None = None
    """Folders whose files are the bucket's objects. An empty list gives an empty bucket."""
    bucket: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$")] = _BUCKET
    """The bucket's name at the S3 endpoint."""

    @model_validator(mode="after")
    def _bucket_has_objects(self) -> Self:
        if self.bucket != _BUCKET and self.objects is None:
            raise ValueError("`bucket` names the bucket of `objects`. Add `objects`, or remove it")
        return self


class Objects(Kind[ObjectsKeys]):
    name = "objects"
    config = ObjectsKeys
    port = 19000
    toolsets: ClassVar = {
        "objects": {
            "objects_list": READS,
            "objects_get": READS,
            "objects_put": WRITES,
            "objects_delete": WRITES,
        }
    }
    has_content = True

    def settings(self, world: ObjectsKeys) -> dict[str, object]:
        return {"port": self.port, "bucket": world.bucket}

    def check_seeds(self, worlds: Sequence[ObjectsKeys], private_paths: PrivatePaths) -> list[Path]:
        # Any file will do, so none is read.
        return []

    def seed(self, world: ObjectsKeys, seeder: Seeder) -> None:
        from cleanstage.stores.objects.seeds import upload

        for folder in self.seeds(world):
            upload(folder, seeder)

    def canary(self, world: ObjectsKeys, name: str, token: str) -> list[Call]:
        return [Call("objects_put", {"key": name, "content": token})]

    def damage(self, key: str, record: Fields) -> list[Call]:
        return [Call("objects_delete", {"key": key})]


KIND = Objects()
