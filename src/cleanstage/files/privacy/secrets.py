"""The secrets that a suite hands to a service, a migration or a program, in variables and in files."""

import functools
import io
import re
import tarfile
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from cleanstage.files.privacy import credentials
from cleanstage.files.privacy.outputs import text_of
from cleanstage.files.privacy.redaction import Secret

_SETTINGS_SUFFIXES = (".yaml", ".yml", ".json", ".toml", ".ini", ".cfg", ".conf", ".properties")
_LARGEST_SETTINGS = 2**20


def of_variables(variables: Mapping[str, str]) -> Iterator[Secret]:
    for name, text in variables.items():
        yield from (Secret(value, name) for value in credentials.secrets_in_setting(name, text))


@functools.lru_cache(maxsize=16)
def of_files(packed: bytes) -> tuple[Secret, ...]:
    """Those in the credential files and the settings of a packed folder."""
    found: list[Secret] = []
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        for entry in archive:
            if not entry.isfile() or entry.size > _LARGEST_SETTINGS:
                continue
            file = archive.extractfile(entry)
            assert file is not None
            path, text = PurePosixPath(entry.name), text_of(file.read())
            if credentials.is_credential_file(path.parent.name, path.name, text):
                found += [Secret(value, name) for name, value in credentials.secrets_in_file(path.name, text)]
            else:
                found += of_settings(path, text)
    return tuple(found)


def of_settings(path: PurePosixPath, text: str) -> Iterator[Secret]:
    """Those of a file such as config.json. It enters a world whole, as it holds much else."""
    if path.suffix not in _SETTINGS_SUFFIXES or credentials.NOT_SECRET in text:
        return
    for name, value in credentials.named_secrets(text):
        # Here a name such as `token` may as well be that of a package or a label.
        if re.search(r"[A-Za-z]\d|\d[A-Za-z]", value):
            yield Secret(value, name)
