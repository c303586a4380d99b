from pathlib import Path
from types import SimpleNamespace

from cleanstage.files.digests import digest
from cleanstage.files.privacy.paths import PrivatePaths
from tests.support.commands import write_files


def test_an_edit_behind_a_link_moves_the_digest_of_its_folder(tmp_path):
    write_files(tmp_path, {"seeds/a.sql": "", "elsewhere.sql": "select 1;"})
    for name, target in {"b.sql": "../elsewhere.sql", "loop": "loop", "dangling": "../none"}.items():
        (tmp_path / "seeds" / name).symlink_to(target)
    before = digest(tmp_path / "seeds", private_paths=PrivatePaths([]))
    (tmp_path / "elsewhere.sql").write_text("select 12;")
    assert digest(tmp_path / "seeds", private_paths=PrivatePaths([])) != before


def test_an_edit_within_one_tick_of_the_clock_changes_the_digest(tmp_path, monkeypatch):
    (seed := tmp_path / "seed.sql").write_text("select 1")
    before, facts, stat = digest(seed, private_paths=PrivatePaths([])), seed.stat(), Path.stat
    seed.write_text("select 2")
    monkeypatch.setattr(Path, "stat", lambda path, **how: facts if path == seed else stat(path, **how))
    monkeypatch.setattr("cleanstage.files.content.time", SimpleNamespace(time=lambda: facts.st_ctime + 0.001))
    assert digest(seed, private_paths=PrivatePaths([])) != before
