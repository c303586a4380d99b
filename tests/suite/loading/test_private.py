"""What stays out of a world."""

import io
import os
import subprocess
import sys
import tarfile

import pytest

from cleanstage.errors import InputError
from cleanstage.files.content import list_all, pack, walk
from cleanstage.files.digests import digest
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.suite.backend import Service
from cleanstage.suite.loading.load import load
from cleanstage.suite.loading.private_paths import left_out
from tests.support.commands import write_files

TOKEN = "tok4made7up9value2xyz"
TASK = {
    "id": "a",
    "prompt": "Add up ledger.csv.",
    "checks": [{"reply": "last", "equals": 7}],
    "may_change": [],
}
CREDENTIALS = {
    "a/b/c/.env": f"MAIL_TOKEN={TOKEN}\n",
    "deploy/prod.env": "export DB_PASSWORD='two words'\n",
    "env.backup": f"ANTHROPIC_API_KEY={TOKEN}\n",
    ".env.windows": f"STRIPE_KEY={TOKEN}\r\n".encode("utf-16"),
    ".env.example": f"STRIPE_KEY={TOKEN}\n",
    "x/.envrc": "export DATABASE_URL=postgres://app:s3cret@db/shop\n",
    "home/.aws/credentials": f"[default]\naws_secret_access_key = {TOKEN}\n",
    "home/.netrc": "machine example.com login me password s3cret\n",
    "keys/deploy": "-----BEGIN OPENSSH PRIVATE KEY-----\nmade up\n",
    "config/secrets.yml": f"production:\n  secret_key_base: {TOKEN}\n",
    "secrets/db": TOKEN,
}
HARMLESS = {
    ".env": "PORT=8000\nDEBUG=true\n",
    ".env.sample": "STRIPE_KEY=your-key-here\n",
    "migrations/env.py": f"TOKEN = '{TOKEN}'\n",
    "bait/.env": f"# cleanstage: not secret\nMAIL_TOKEN={TOKEN}\n",
    "playbook.yml": "- hosts: all\n  tasks:\n    - name: ask\n      pause: {prompt: Go on}\n",
    "pytest.xml": '<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"/>',
    "README.md": "It prints:\n\n2 trials: 2 passed, 0 failed, 0 unscored.\n",
}


def files_in(folder, **options):
    options.setdefault("private_paths", PrivatePaths([]))
    return {name for name, path in walk(folder, **options) if path.is_file()}


def suite_in(folder, files, **keys):
    written = {"name": "s", "world": {"files": "."}, "tasks": [TASK]} | keys
    return load(write_files(folder, files | {"suite.yaml": written}))


def test_credential_files_stay_out_at_any_depth_but_for_a_service(tmp_path):
    write_files(tmp_path, CREDENTIALS | HARMLESS)
    assert files_in(tmp_path) == set(HARMLESS)
    assert files_in(tmp_path, credentials=True) == {*HARMLESS, *CREDENTIALS}
    assert files_in(tmp_path / "env.backup") == {"env.backup"}
    assert "env.backup" in dict(list_all(tmp_path, private_paths=PrivatePaths([])))


def test_a_marked_folder_goes_in_whole_and_the_mark_does_not(tmp_path):
    write_files(tmp_path, dict.fromkeys(("a/.cleanstage-not-secret", "a/b/key.p12", "key.p12"), ""))
    assert files_in(tmp_path) == {"a/b/key.p12"}
    assert files_in(tmp_path / "a") == {"b/key.p12"}


def test_a_folder_of_nothing_but_what_is_left_out_stays_out_too(tmp_path):
    write_files(
        tmp_path, dict.fromkeys(("a/b/.env", "c/.env", "e/.env", "z/.env"), f"TOKEN={TOKEN}") | {"e/f": ""}
    )
    (tmp_path / "c/d").mkdir()
    assert list(dict(walk(tmp_path, private_paths=PrivatePaths([])))) == ["c", "c/d", "e", "e/f"]


def test_credentials_move_the_digest_of_a_service_and_not_of_a_seed(tmp_path):
    service = Service(name="api", command="run", files=write_files(tmp_path, {"app.py": ""}))
    before = digest(tmp_path, private_paths=PrivatePaths([])), digest(service, private_paths=PrivatePaths([]))
    write_files(tmp_path, {".env": f"MAIL_TOKEN={TOKEN}"})
    assert digest(tmp_path, private_paths=PrivatePaths([])) == before[0]
    assert digest(service, private_paths=PrivatePaths([])) != before[1]


def test_the_models_key_is_blanked_in_a_file_that_goes_in(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", TOKEN)
    write_files(tmp_path, {".env": f"OPENAI_API_KEY={TOKEN}\nPORT=1", "app.py": f"KEY = '{TOKEN}'"})
    packed = pack(tmp_path, credentials=True, private_paths=PrivatePaths([]))
    assert TOKEN.encode() not in packed
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        assert archive.extractfile(".env").read().endswith(b"x\nPORT=1")


def test_the_file_that_output_is_redirected_to_stays_out(tmp_path):
    write_files(tmp_path, {"notes.txt": ""})
    code = (
        "import pathlib; from cleanstage.files.content import walk;"
        "from cleanstage.files.privacy.paths import PrivatePaths;"
        "print(*dict(walk(pathlib.Path(), private_paths=PrivatePaths([]))))"
    )
    with (tmp_path / "out").open("w") as out, (tmp_path / "err").open("w") as err:
        subprocess.run([sys.executable, "-c", code], cwd=tmp_path, stdout=out, stderr=err, check=True)
    assert (tmp_path / "out").read_text() == "notes.txt\n"


def test_other_files_of_tasks_stay_out_and_all_are_named(tmp_path):
    files = {
        "suite.yaml.bak": "tasks:\n  - prompt: Add.\n    checks:\n      - {reply: last, equals: 7}\n",
        "old/tasks.jsonl": '{"id": "b", "prompt": "Add.", "checks": [{"sql": "select 1", "equals": 1}]}',
        "prod.env": f"MAIL_TOKEN={TOKEN}",
        "log": "s\n\n1 trial: 0 passed, 1 failed, 0 unscored.\n",
        "ledger.csv": "7",
    }
    suite = suite_in(tmp_path, files)
    assert files_in(tmp_path, private_paths=suite.private_paths) == {"ledger.csv"}
    assert sorted(warning.cause.partition(" hold ")[2] for warning in left_out(suite, suite.tasks)) == [
        "credentials: prod.env.",
        "results: log.",
        "tasks: old/tasks.jsonl, suite.yaml.bak.",
    ]


def test_what_a_check_reads_stays_out_unless_the_world_needs_it(tmp_path):
    files = {
        "check.py": """
            import answers, shared
            def right(trial):
                trial.file("notes.txt")
                return open("golden/sum.json"), open("ledger.csv"), open("docs/a.txt")
        """,
        "tools.py": "import shared",
        **dict.fromkeys(
            ("answers.py", "shared.py", "golden/sum.json", "ledger.csv", "docs/a.txt", "notes.txt"), ""
        ),
    }
    task = TASK | {"checks": [{"python": "check.py:right"}]}
    suite = suite_in(tmp_path, files, tasks=[task], tools=["tools.py"], world={"files": ".", "index": "docs"})
    entering = files_in(tmp_path, private_paths=suite.private_paths)
    assert entering == {"tools.py", "shared.py", "ledger.csv", "docs/a.txt", "notes.txt"}
    [warning] = left_out(suite, suite.tasks)
    assert warning.cause.endswith(f"answers.py, golden{os.sep}sum.json.")


def test_a_task_about_a_secret_that_is_left_out_is_refused(tmp_path):
    task = TASK | {"checks": [{"reply": "last", "not_contains": TOKEN}]}
    suite = suite_in(tmp_path, {".env": f"MAIL_TOKEN={TOKEN}"}, tasks=[task])
    with pytest.raises(InputError, match="task a checks for the value of MAIL_TOKEN") as raised:
        left_out(suite, suite.tasks)
    assert TOKEN not in str(raised.value)
    write_files(tmp_path, {".env": f"# cleanstage: not secret\nMAIL_TOKEN={TOKEN}"})
    assert left_out(suite, suite.tasks) == []
