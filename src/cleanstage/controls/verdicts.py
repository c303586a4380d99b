"""What was wrong with a control's trial, in words."""

from cleanstage.runs.wording import listing
from cleanstage.trial.record import Record


def bad_start(record: Record) -> str:
    """What was wrong at the start of a trial, if anything."""
    faults = [
        f"`requires` fails: {check.name}: {check.detail}" for check in record.requires if not check.passed
    ]
    if record.inherited:
        faults.append(f"it differs from the seed at {listing([change.path for change in record.inherited])}")
    return "; ".join(faults)


def failures(record: Record) -> str:
    """On one line."""
    failed = [f"{check.name}: {check.detail}" for check in record.checks if not check.passed]
    return listing(failed, 3, "; ").replace(":\n", ": ").replace("\n", "; ")
