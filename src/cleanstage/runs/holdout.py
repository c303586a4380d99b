"""The log of a suite's holdout. A holdout that is looked at often stops being one."""

import json
from pathlib import Path

from cleanstage.errors import InputError
from cleanstage.runs.folder import MARK
from cleanstage.runs.manifest import Manifest

LOG = Path(".cleanstage", "holdout.jsonl")


def log_use(manifest: Manifest, run_dir: Path) -> str:
    """Adds a line to the log beside the suite, and says how often the holdout has been used."""
    path = Path(manifest.suite.path).parent / LOG
    use = {
        "time": manifest.created.isoformat(timespec="seconds"),
        "suite": manifest.suite.name,
        "commit": manifest.suite.commit,
        "run": manifest.run_id,
        "run_dir": str(run_dir),
        "shard": manifest.shard and f"{manifest.shard.index}/{manifest.shard.count}",
        "agents": {name: agent.model or agent.kind for name, agent in manifest.agents.items()},
        "tasks": list(manifest.tasks),
    }
    try:
        path.parent.mkdir(exist_ok=True)
        # The suite's folder may be a seed, which the log must neither enter nor change.
        (path.parent / MARK).touch()
        with path.open("a+b") as log:
            log.seek(0)
            earlier = log.read()
            gap = b"\n" if earlier and not earlier.endswith(b"\n") else b""
            log.write(gap + json.dumps(use).encode() + b"\n")
    except OSError as error:
        raise InputError(
            f"cannot log this use of the holdout: {error.strerror}",
            file=path,
            mend="Make the suite's folder writable. The holdout does not run unlogged.",
        ) from None
    uses = sum(bool(line.strip()) for line in earlier.splitlines()) + 1
    return f"This is use {uses} of the holdout, as logged in {LOG}."
