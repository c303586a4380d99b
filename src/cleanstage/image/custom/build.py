"""Builds a user's Dockerfile."""

import io
import os
import re
import tarfile
import tempfile
from pathlib import Path

from cleanstage.container import dockerfile_build, images
from cleanstage.errors import InputError
from cleanstage.files.content import unreadable, walk
from cleanstage.files.digests import digest, digest_data
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.files.text import read_text
from cleanstage.files.watched_inputs import WatchedInputs
from cleanstage.image.custom.dockerfile import platform_arguments, read_dockerfile
from cleanstage.image.custom.named import named_image
from cleanstage.suite.backend import Build
from cleanstage.watcher import Watcher


def context_of(build: Build, private_paths: PrivatePaths) -> list[tuple[str, Path]]:
    """What a build may see: its folder, less the suite's answers and what .dockerignore lists."""
    # A build may need its repository, as for a version. But the history of a suite holds its answers.
    holds_suite = private_paths.any_below(build.build)
    entries = list(walk(build.build, private_paths=private_paths, git=not holds_suite))
    ignore = build.build / ".dockerignore"
    if not ignore.exists():
        return entries
    lines = (line.strip() for line in read_text(ignore).splitlines())
    kept = dockerfile_build.not_ignored(
        build.build, [line for line in lines if line and not line.startswith("#")]
    )
    return [(name, path) for name, path in entries if name.replace("/", os.sep) in kept]


def content_key(image: str | Build, private_paths: PrivatePaths) -> str:
    """A hash of the image as the suite writes it. Needs no Docker."""
    if isinstance(image, str):
        return image
    files = [
        (name, os.readlink(path) if path.is_symlink() else None if path.is_dir() else path)
        for name, path in context_of(image, private_paths)
    ]
    return digest(
        [files, image.build / image.dockerfile, image.args, image.bases], private_paths=PrivatePaths([])
    )


def built_image(build: Build, platform: str | None, private_paths: PrivatePaths, watcher: Watcher) -> str:
    """The tag of the image, which is built unless the engine has it."""
    file = build.build / build.dockerfile
    text = read_text(file)
    feature = read_dockerfile(text, lambda name: name).needs_buildkit
    if feature:
        raise InputError(
            f"{feature.name} needs BuildKit, and cleanstage builds with Docker's classic builder",
            file=file,
            line=feature.line,
            mend="Write the step without it, or run `docker build -t NAME` yourself and write `image: NAME`.",
        )
    engines_own = f"linux/{images.architecture()}"
    predefined = platform_arguments(text, platform or engines_own, engines_own)
    # A bare `ARG TARGETARCH` above FROM would clear the value. A default of the file's own still wins.
    arguments = {name: value for name, value in predefined.items() if not re.search(rf"\b{name}=", text)}
    arguments |= build.args
    parents: list[str] = []

    def local(name: str) -> str:
        if "$" not in name:  # else only Docker knows which image it is
            name = named_image(build.bases.get(name, name), platform, watcher)
            parents.append(name)
        return name

    try:
        recipe = read_dockerfile(text, local, build.args, predefined)
    except InputError as error:
        mend = f"{error.mend} A stand-in for it goes under `bases`."
        raise InputError(error.cause, file=file, mend=mend) from None
    key = content_key(build, private_paths)
    parent_keys = [images.get(parent).content_key for parent in parents]
    tag = f"cleanstage-built:{digest_data([key, parent_keys, platform, predefined])[:24]}"
    # The parents are here already. The engine pulls one again only if the file asks for another platform.
    may_pull = parents if "--platform" in text else []

    def make() -> None:
        files = [path for _, path in context_of(build, private_paths) if path.is_file()]
        inputs = WatchedInputs(
            [file, *files], key, lambda: content_key(build, private_paths), private_paths=private_paths
        )
        watcher.doing(f"Building {file}")
        with tempfile.TemporaryFile() as context:
            with tarfile.open(fileobj=context, mode="w") as archive:
                _add_context(archive, context_of(build, private_paths), recipe.text.encode())
            inputs.check()
            context.seek(0)
            try:
                dockerfile_build.build(
                    context, tag, "built", show_step, arguments, platform=platform, may_pull=may_pull
                )
            except images.BuildFailure as failure:
                raise InputError(
                    f"cannot build the image:\n{failure.log}",
                    file=file,
                    line=dict(enumerate(recipe.lines, 1)).get(failure.step),
                    mend="Mend that step, or run `docker build -t NAME` yourself and write `image: NAME`.",
                ) from None

    def show_step(line: str) -> None:
        if line.startswith("Step ") and images.LABEL not in line:
            watcher.doing(line[:100])

    return images.ensure(tag, make, watcher)


def _add_context(archive: tarfile.TarFile, entries: list[tuple[str, Path]], recipe: bytes) -> None:
    def owned_by_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
        return entry

    try:
        for name, path in entries:
            if name != "Dockerfile":
                archive.add(path, name, recursive=False, filter=owned_by_root)
    except OSError as error:
        raise unreadable(error) from None
    entry = tarfile.TarInfo("Dockerfile")
    entry.size = len(recipe)
    archive.addfile(entry, io.BytesIO(recipe))
