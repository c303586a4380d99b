"""The built-in tools, by the name that a suite grants."""

TOOLSETS: dict[str, tuple[str, ...]] = {
    "sql": ("sql",),
    "shell": ("shell",),
    "files": ("read_file", "write_file", "list_files"),
    "memory": ("memory_get", "memory_put", "memory_search", "memory_delete"),
    "index": ("index_search", "index_read", "index_add", "index_remove"),
    "objects": ("objects_list", "objects_get", "objects_put", "objects_delete"),
    "mail": ("mail_list", "mail_read", "mail_send", "mail_move", "mail_delete"),
    "payments": (
        "payments_list",
        "payments_get",
        "payments_charge",
        "payments_capture",
        "payments_cancel",
        "payments_refund",
    ),
    "http": ("http",),
}


def module_of(toolset: str) -> str:
    """The module under `guest` that defines the set."""
    return f"tools.{toolset}" if toolset in ("sql", "shell") else f"stores.{toolset}.tools"
