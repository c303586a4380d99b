"""The built-in tools, by the name that a suite grants. The file `tools/NAME.py` defines each set."""

TOOLSETS: dict[str, tuple[str, ...]] = {
    "sql": ("sql",),
    "shell": ("shell",),
    "files": ("read_file", "write_file", "list_files"),
    "memory": ("memory_get", "memory_put", "memory_search", "memory_delete"),
}
