"""The testcontainers `DockerContainer` that every trial and bake runs in."""

import functools
import threading
from collections.abc import Callable
from typing import Any, Self

import testcontainers.core.container
from testcontainers.core.container import DockerContainer
from testcontainers.core.docker_client import DockerClient
from testcontainers.core.labels import create_labels

from cleanstage.container import janitor
from cleanstage.container.attachment import Attachment
from cleanstage.container.engine import client
from cleanstage.errors import EnvironmentFailure

_constructing = threading.Lock()


class _SharedClient(DockerClient):
    """The library's own would connect, log in to a registry and set DOCKER_HOST, for every container."""

    def __init__(self) -> None:
        self.client = client()


@functools.cache
def _session_labels() -> dict[str, str]:
    """They put a container in this process's Testcontainers session, for that project's tools."""
    return create_labels("", None)


class AttachedContainer(DockerContainer):
    """`files` is a tar file that is unpacked at / before the start. `options` are docker-py's.

    Ryuk is not started: it needs a registry, and removes images by labels that a commit copies. The
    janitor does its work.
    """

    def __init__(
        self, image: str, *, files: bytes | None, on_attach: Callable[[Attachment], None], **options: Any
    ) -> None:
        shared = _SharedClient()
        library: Any = testcontainers.core.container
        # The constructor takes no client, but makes one by this name.
        with _constructing:
            original, library.DockerClient = library.DockerClient, lambda **_: shared
            try:
                super().__init__(image)
            finally:
                library.DockerClient = original
        # The library puts a registry's prefix before every name, but ours is an image that the engine has.
        self.image = image
        self.id = ""
        self._files = files
        self._on_attach = on_attach
        self.with_kwargs(**options | {"labels": _session_labels() | options["labels"]})

    def start(self) -> Self:
        """The library's own has no step between create and start, and pulls an image that is missing."""
        engine = self.get_docker_client()
        created = self._container = engine.client.containers.create(self.image, **self._kwargs)
        self.id = self.get_container_id()
        network = created.attrs["HostConfig"]["NetworkMode"]
        if network != self._kwargs["network_mode"]:
            raise EnvironmentFailure(
                f"the container was given the network {network}, which was not asked for"
            )
        if self._files:
            created.put_archive("/", self._files)
        # Attached before the start, so that a guest that dies at once still leaves its last words.
        streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
        self._on_attach(Attachment(engine.client.api.attach_socket(self.id, params=streams)))
        engine.start(created)
        return self

    def stop(self, force: bool = True, delete_volume: bool = True) -> None:
        """Returns when the container is gone. The library's own would close the shared client."""
        if self.id:
            janitor.remove(self.id)
