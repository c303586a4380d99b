from cleanstage.suite.content import digest
from tests.support.commands import write_files


def test_an_edit_behind_a_link_moves_the_digest_of_its_folder(tmp_path):
    write_files(tmp_path, {"seeds/a.sql": "", "elsewhere.sql": "select 1;"})
    for name, target in {"b.sql": "../elsewhere.sql", "loop": "loop", "dangling": "../none"}.items():
        (tmp_path / "seeds" / name).symlink_to(target)
    before = digest(tmp_path / "seeds")
    (tmp_path / "elsewhere.sql").write_text("select 12;")
    assert digest(tmp_path / "seeds") != before
