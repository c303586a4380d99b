from cleanstage.guest.stores import Mapping

STORE = Mapping
