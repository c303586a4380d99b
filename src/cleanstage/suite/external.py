"""A shared service outside the container that a trial may reach."""

from cleanstage.suite.fields import Frozen


class External(Frozen):
    address: str
    disposable: bool = False
    probe: str | None = None
