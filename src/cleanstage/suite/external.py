"""A shared service outside the container that a trial may reach."""

import ipaddress
import re

from pydantic import Field, field_validator

from cleanstage.files.fields import Frozen

_ADDRESS = re.compile(r"([A-Za-z0-9](?:[A-Za-z0-9_.-]*[A-Za-z0-9])?):([0-9]{1,5})")


class External(Frozen):
    address: str
    """HOST:PORT as the host reaches it. The trial reaches it at the same address."""
    disposable: bool = False
    """Whether controls, which do damage on purpose, may run against it."""
    probe: str | None = Field(default=None, min_length=1)
    """A command that prints the service's state. Its output joins the start fingerprint."""

    @property
    def host(self) -> str:
        return self.address.rpartition(":")[0]

    @property
    def port(self) -> int:
        return int(self.address.rpartition(":")[2])

    @field_validator("address")
    @classmethod
    def _can_be_relayed(cls, address: str) -> str:
        found = _ADDRESS.fullmatch(address)
        if not found or not 0 < int(found[2]) < 65536:
            raise ValueError(f"{address!r} is no address. Write it as HOST:PORT, such as 127.0.0.1:6379")
        try:
            number = ipaddress.ip_address(found[1])
        except ValueError:
            return address
        if not number.is_loopback:
            raise ValueError(
                f"a trial has only a loopback interface, so it cannot answer at {number}. "
                "Give the service's host name, or forward it to 127.0.0.1"
            )
        return address
