from __future__ import annotations

from cleanstage.guest.stores import Mapping, store


def shelf_look(slot: str) -> object:
    """Returns a slot's label, or null.

    Args:
        slot: The slot's name.
    """
    return store("shelf", Mapping).data.get(slot, {}).get("label")


def shelf_label(slot: str, label: str) -> str:
    """Labels a slot.

    Args:
        slot: The slot's name.
        label: Replaces the label that it had.
    """
    store("shelf", Mapping).data[slot] = {"label": label}
    return f"Labelled {slot}"


TOOLS = (shelf_look, shelf_label)
