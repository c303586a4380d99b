from pathlib import Path

from cleanstage.files.digests import digest
from cleanstage.files.privacy.paths import PrivatePaths


def test_a_suites_files_are_resolved_only_when_a_folder_is_listed(tmp_path, monkeypatch):
    """A digest is taken for each task, and a suite may have a file for each."""
    answers = tmp_path / "answers.yaml"
    resolved = []
    monkeypatch.setattr(Path, "resolve", lambda path, real=Path.resolve: resolved.append(path) or real(path))
    private_paths = PrivatePaths([answers])
    digest({"prompt": "Go."}, private_paths=private_paths)
    assert resolved == []

    without = digest(tmp_path, private_paths=private_paths)
    answers.write_text("42")
    assert digest(tmp_path, private_paths=private_paths) == without
    assert resolved.count(answers) == 1
