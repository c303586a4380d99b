import pytest

from cleanstage.container import images
from cleanstage.container.build_container import build_container
from cleanstage.errors import InputError
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.image.custom.build import built_image, context_of
from cleanstage.image.custom.dockerfile import read_dockerfile
from cleanstage.suite.backend import Build
from cleanstage.watcher import SILENT


def build_of(folder, recipe):
    (folder / "Dockerfile").write_text(recipe)
    return Build(build=folder)


@pytest.mark.parametrize(
    ("step", "feature"),
    [
        ("RUN <<EOF\ntouch /a\nEOF", "a here-document"),
        ("run cat > /a <<-'END-OF.TEXT' && true\n\tFROM x\n\tEND-OF.TEXT", "a here-document"),
        ('COPY <<"two words" /a\nb\ntwo words', "a here-document"),
        ("RUN true && \\\n  python3 - << \\PY\nprint(1)\nPY", "a here-document"),
        ("ONBUILD RUN <<1\ntrue\n1", "a here-document"),
        ("COPY --chown=1 --exclude=*.key . /app", "`COPY --exclude`"),
        ("COPY --parents a/b /app/", "`COPY --parents`"),
        ("RUN --mount=type=cache,target=/c true", "`RUN --mount`"),
    ],
)
def test_what_only_buildkit_builds_is_refused_with_its_line_before_any_image_is_fetched(
    tmp_path, step, feature
):
    with pytest.raises(InputError) as caught:
        built_image(build_of(tmp_path, f"FROM absent:1\n\n{step}\n"), None, PrivatePaths([]), SILENT)
    assert (caught.value.file, caught.value.line) == (tmp_path / "Dockerfile", 3)
    assert caught.value.cause.startswith(f"{feature} needs BuildKit")


@pytest.mark.parametrize(
    "step",
    [
        "RUN echo $((1<<4))",
        "RUN echo '<<EOF' \"<<EOF\" && cat <<<EOF && \\\nEOF",
        "# RUN <<EOF",
        "COPY --from=0 --chown=1 /a /a",
        "RUN pip install --no-cache-dir --pre a",
    ],
)
def test_what_only_looks_like_buildkit_is_built(step):
    assert read_dockerfile(f"FROM a\n{step}\n", str).needs_buildkit is None


def test_a_build_knows_its_platform_and_a_failed_step_keeps_its_line(tmp_path):
    recipe = f"""# syntax=docker/dockerfile:1
ARG TARGETOS
ARG BUILDARCH=own
FROM base AS for-{images.architecture()}
FROM for-${{TARGETARCH}}
ARG TARGETARCH
ARG TARGETOS
ARG BUILDARCH
RUN echo $TARGETOS $TARGETARCH $BUILDARCH "[$TARGETPLATFORM]" > /platform
"""
    with build_container(
        built_image(build_of(tmp_path, recipe), None, PrivatePaths([]), SILENT), ["cat", "/platform"]
    ) as container:
        assert container.run().split() == ["linux", images.architecture(), "own", "[]"]
    with pytest.raises(InputError) as caught:
        built_image(build_of(tmp_path, f"{recipe}RUN false\nUSER root\n"), None, PrivatePaths([]), SILENT)
    assert caught.value.line == 10


def test_a_context_brings_its_history_unless_that_holds_the_suite(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "Dockerfile").write_text("FROM base")
    build = Build.model_construct(build=tmp_path)
    assert ".git" in dict(context_of(build, PrivatePaths([tmp_path.parent / "suite.yaml"])))
    assert ".git" not in dict(context_of(build, PrivatePaths([tmp_path / "evals/suite.yaml"])))
