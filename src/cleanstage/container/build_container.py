"""A build container: takes files, runs one command as root, and may become an image."""

import contextlib
import io
import shlex
import tarfile
import uuid
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO

import docker.errors
from docker.types import LogConfig

from cleanstage.container import events, images
from cleanstage.container.engine import RUN_LABEL, check_disk, client, docker_errors
from cleanstage.container.janitor import janitor


@dataclass(frozen=True)
class BuildContainer:
    id: str
    image: str

    def put(self, tar: events.Upload, folder: str = "/") -> None:
        client().api.put_archive(self.id, folder, tar)

    def get(self, path: str, out: IO[bytes]) -> None:
        """Writes `path` to `out` as a tar file, whose names start with the path's last part."""
        out.writelines(client().api.get_archive(self.id, path)[0])
        out.seek(0)

    def run(self) -> str:
        """Runs the command, and returns the end of its output. Raises `BuildFailure` if it fails."""
        api = client().api
        try:
            api.start(self.id)
        except docker.errors.APIError as error:
            check_disk(str(error.explanation))
            raise images.BuildFailure(str(error.explanation)) from None
        code = api.wait(self.id)["StatusCode"]
        lines = deque(api.logs(self.id, tail=200).decode(errors="replace").splitlines(), maxlen=25)
        log = "\n".join(line[:1000] for line in lines)
        if code:
            check_disk(log)
            raise images.BuildFailure(log or f"exit code {code}")
        return log

    def commit(
        self,
        tag: str,
        kind: str,
        labels: Mapping[str, str] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        """The new image starts as its parent does, and not with this container's command."""
        images.commit(self.id, tag, kind, labels or {}, variables=env, starts_as=images.get(self.image))


@contextlib.contextmanager
def build_container(
    image: str,
    command: list[str],
    *,
    network: bool = False,
    env: Mapping[str, str] | None = None,
    in_memory: Sequence[str] = (),
) -> Iterator[BuildContainer]:
    """`env` would go into a committed image: pass secrets only to a container that makes none."""
    run_id = f"build-{uuid.uuid4().hex[:12]}"
    with docker_errors("build an image"), janitor(run_id):
        api = client().api
        created = api.create_container(
            image,
            command[1:],
            entrypoint=command[:1],
            user="0:0",
            environment=dict(env or {}),
            labels={RUN_LABEL: run_id},
            healthcheck={"test": ["NONE"]},
            host_config=api.create_host_config(
                tmpfs=dict.fromkeys(in_memory, ""),
                network_mode="default" if network else "none",
                log_config=LogConfig(type="json-file"),
            ),
            use_config_proxy=False,
        )
        yield BuildContainer(created["Id"], image)


def tar_of(files: Mapping[str, bytes], mode: int = 0o644) -> bytes:
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name.lstrip("/"))
            entry.size, entry.mode = len(content), mode
            archive.addfile(entry, io.BytesIO(content))
    return out.getvalue()


def proxy_variables() -> dict[str, str]:
    """Those that Docker's settings give to builds."""
    return dict(client().api._proxy_configs.get_environment())  # type: ignore[attr-defined]


def network_script(script: str) -> bytes:
    """A shell script that sees Docker's proxy settings, which so stay out of the image's environment."""
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in proxy_variables().items())
    return f'rm -f "$0"\n{exports}set -e\n{script}\n'.encode()
