"""Tools: how they are found, described and called, and the two that belong to no one store.

A built-in tool's schema comes from its signature and docstring, as for a suite's own `@tool`.
"""
