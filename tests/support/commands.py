"""Suites on disk and the command line, as a user has them."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


def write_files(folder, files):
    """Writes texts (dedented), bytes, and dicts or lists (as JSON, which is YAML too)."""
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict | list):
            content = json.dumps(content, indent=1, ensure_ascii=False)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
    return Path(folder)


def cleanstage(*arguments, env=None, cwd=None, timeout=300, input=None):
    done = subprocess.run(
        [sys.executable, "-m", "cleanstage", *map(str, arguments)],
        env=os.environ | (env or {}),
        cwd=cwd,
        input=input or "",
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert 'cleanstage/cli/__init__.py", line' not in done.stderr, done.stderr
    return done


def cleanstage_json(*arguments, code=0, **options):
    done = cleanstage(*arguments, "--json", **options)
    assert done.returncode == code, done.stderr + done.stdout[-3000:]
    return json.loads(done.stdout)
