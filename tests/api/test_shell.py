import pytest

from cleanstage.api.shell import spec_of
from cleanstage.errors import InputError
from tests.support.commands import write_files
from tests.support.desk import SOUND, desk_suite


@pytest.mark.parametrize(
    ("target", "options", "told"),
    [
        ("suite", {"task": "clos"}, "(?s)no task 'clos'.*close"),
        ("run", {}, "this is a run"),
        ("run", {"trial": "1", "task": "close"}, "has its task already"),
    ],
)
def test_a_shell_that_names_no_one_world_is_refused(tmp_path, target, options, told):
    desk_suite(tmp_path / "suite", SOUND)
    write_files(tmp_path, {"run/manifest.json": "{}"})
    with pytest.raises(InputError, match=told):
        spec_of(tmp_path / target, **options)
