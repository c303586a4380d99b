"""Shows a check's command the seed's test settings, and afterwards puts every file back as it was."""

import json
import os
import shutil
from collections.abc import Callable

from cleanstage.guest import layout, records
from cleanstage.guest.state import state
from cleanstage.guest.stores.files import store as files

# Files that test runners obey unasked. A check sees them as the seed has them.
_HOOKS = frozenset({"conftest.py", "pytest.ini", ".pytest.ini", "sitecustomize.py", "usercustomize.py"})
# These serve other tools too, so they count only if they speak to pytest.
_SETTINGS = frozenset({"pyproject.toml", "pytest.toml", ".pytest.toml", "setup.cfg", "tox.ini"})

# Paths with the record to bring back: first what the command alone changed, then what the agent had changed.
_TO_UNDO = (
    "select path, seed from after where path not in (select path from before)",
    """select path, before.now from before left join after using (path)
       where before.now is not case when after.path is null then before.seed else after.now end""",
)


def mark(store: files.Files) -> Callable[[], None]:
    # On disk, as the agent may have written more than the guest can hold.
    kept = records.connect_sqlite("")
    kept.execute("create table before (path text primary key, seed text, now text)")
    kept.execute("create table after (path text primary key, seed text, now text)")
    before = (
        (path, seed, now and files.keep_copy(store.locate(path), now)) for path, seed, now in store.changes()
    )
    kept.executemany("insert or replace into before values (?, ?, ?)", before)
    for path, seed, now in kept.execute("select * from before"):
        name = os.path.basename(path)
        if name in _HOOKS or (name in _SETTINGS and _for_pytest(name, seed) != _for_pytest(name, now)):
            _restore(store.locate(path), seed)

    def undo() -> None:
        kept.executemany("insert or replace into after values (?, ?, ?)", store.changes())
        for query in _TO_UNDO:
            for path, wanted in kept.execute(query):
                _restore(store.locate(path), wanted)
        kept.close()

    return undo


def _for_pytest(name: str, text: str | None) -> object:
    """What a file of settings says to pytest. One that can't be read is equal only to itself."""
    import configparser
    import tomllib

    try:
        content = json.loads(text)["content"] if text else ""
        if name.endswith(".toml"):
            document = tomllib.loads(content)
            return document.get("pytest"), document.get("tool", {}).get("pytest")
        sections = configparser.RawConfigParser()
        sections.read_string(content)
        return {title: dict(sections[title]) for title in sections if "pytest" in title}
    except (KeyError, ValueError, AttributeError, configparser.Error):
        return text


def _restore(file: str, text: str | None) -> None:
    """Writes a file as its record has it, or removes it. No link on the way is followed."""
    record = json.loads(text) if text else {}
    if "unread" in record:
        return
    folder = os.path.dirname(file)
    tops = state.agent_folders()
    top = max((top for top in tops if file.startswith(top)), key=len)
    walked = top
    for name in filter(None, folder[len(top) :].split("/")):
        walked = f"{walked}/{name}"
        if os.path.islink(walked) or not os.path.isdir(walked):
            if not record:
                return
            _remove(walked)
            os.mkdir(walked)
            files.give_to_agent(walked)
    if file.endswith(files.FOLDER):
        os.chmod(file, int(record["mode"], 8))
        return
    _remove(file)
    if "link" in record:
        os.symlink(record["link"], file)
    elif "content" in record:
        with open(file, "xb") as out:
            out.write(record["content"].encode())
    elif record:
        shutil.copyfile(f"{layout.BLOBS}/{record['sha256']}", file)
    if record:
        os.chown(file, layout.USERS["agent"], layout.USERS["agent"], follow_symlinks=False)
    if "mode" in record:
        os.chmod(file, int(record["mode"], 8))


def _remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)
