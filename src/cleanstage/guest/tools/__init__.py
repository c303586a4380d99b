"""The built-in tools: a file for each set in `toolsets`, and a function for each tool.

A tool's schema comes from its signature and docstring, as for a suite's own `@tool`.
"""
