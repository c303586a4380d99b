"""The shelf: a label for each slot. A seed has one `SLOT=LABEL` on each line."""

from cleanstage.errors import InputError
from cleanstage.files.fields import Section, SuitePaths
from cleanstage.files.text import read_text
from cleanstage.stores.kind import DAMAGED, READS, WRITES, Call, Kind


class ShelfKeys(Section):
    shelf: SuitePaths | None = None
    """Files of slots and their labels."""


class Shelf(Kind[ShelfKeys]):
    name = "shelf"
    config = ShelfKeys
    toolsets = {"shelf": {"shelf_look": READS, "shelf_label": WRITES}}  # noqa: RUF012

    def read(self, seed, private_paths):
        for number, line in enumerate(read_text(seed).splitlines(), 1):
            slot, equals, label = line.partition("=")
            if not equals:
                raise InputError("this line has no label", file=seed, line=number, mend="Write SLOT=LABEL.")
            yield slot, {"label": label}

    def canary(self, world, name, token):
        return [Call("shelf_label", {"slot": name, "label": token})]

    def damage(self, key, record):
        return [Call("shelf_label", {"slot": key, "label": DAMAGED})]


KIND = Shelf()
