"""The agent's long-term memory. A record is `{"value": ...}`."""

from cleanstage.guest.stores import Mapping

STORE = Mapping
