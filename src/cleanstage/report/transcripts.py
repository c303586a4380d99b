"""Transcripts as files of their own, named by model, date and number of turns."""

import json
import os
import re
from os import PathLike
from pathlib import Path

from cleanstage.errors import InputError
from cleanstage.report.output import output
from cleanstage.runs.folder import Run


def write_transcripts(run: Run, out: str | PathLike[str]) -> list[Path]:
    """One UTF-8 JSON file for each trial that has a transcript: MODEL_DATE_30turns_TRIAL.json."""
    folder = Path(os.path.expanduser(out))
    if folder.exists() and not folder.is_dir():
        raise InputError(
            "transcripts go into a folder, and this is a file", mend="Name a folder.", file=folder
        )
    written = []
    for record in run.trials:
        if not record.transcript:
            continue
        model = run.manifest.agents[record.agent].model or record.agent
        date = (record.started or run.manifest.created).date().isoformat()
        turns = max(message.turn for message in record.transcript)
        names = {"model": model, "date": date, "turns": turns}
        document = names | record.model_dump(
            include={"id", "task", "agent", "repeat", "status", "stop_reason"}
        )
        document["marks"] = run.manifest.marks
        document["dialogue"] = record.dialogue and record.dialogue.model_dump()
        document["messages"] = [
            {"turn": message.turn, "role": message.role, "content": message.content}
            | message.model_dump(exclude_defaults=True, exclude={"raw"})
            for message in record.transcript
        ]
        # The trial's id keeps the names apart, and is safe as a file name already.
        short = re.sub(r"[^A-Za-z0-9.-]+", "-", model).strip(".-")[-60:] or "model"
        path = folder / f"{short}_{date}_{turns}turns_{record.id}.json"
        with output(path, "transcript") as file:
            file.write(json.dumps(document, ensure_ascii=False, indent=2) + "\n")
        written.append(path)
    if not written:
        raise InputError(
            "no trial of this run has a transcript", mend="Finish it with `resume`.", file=run.dir
        )
    return written
