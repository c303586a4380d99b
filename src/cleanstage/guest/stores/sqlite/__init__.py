"""SQLite databases: the guest's half."""

from cleanstage.guest import layout

FOLDER = layout.store_folder("sqlite")


def file_of(name: str) -> str:
    return f"{FOLDER}/{name}.db"
