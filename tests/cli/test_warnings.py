import pytest

from tests.support.commands import cleanstage, write_files

SUITE = """\
    name: a
    gate: {margin: 0.05, slices: [few]}
    agents: {x: {command: echo c, about: {model_revision: latest}}}
    tasks: [{id: a, prompt: b, tags: [few], checks: [{reply: last, equals: c}]}]
    """


@pytest.mark.docker
def test_run_warns_once_of_a_small_slice_and_of_a_moving_name(tmp_path):
    suite = write_files(tmp_path / "suite", {"suite.yaml": SUITE})
    done = cleanstage("run", suite, "--agent", "x", "--out", tmp_path / "run")
    for warning in ("to pass the slice 'few'", "latest is a moving name"):
        assert (done.stdout.count(warning), done.stderr.count(warning)) == (1, 0), done.stderr
