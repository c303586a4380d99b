import pytest

from cleanstage import settings
from cleanstage.errors import EnvironmentFailure


def test_a_cache_that_cannot_be_made_names_the_variable_that_moves_it(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CLEANSTAGE_CACHE", str(tmp_path / "file/cache"))
    with pytest.raises(EnvironmentFailure, match=r"(?s)Not a directory.*Mend: .*CLEANSTAGE_CACHE"):
        settings.cache_dir("locks")
