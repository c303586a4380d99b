"""The release. It stands apart, so that nothing has to import the package's front door for it."""

__version__ = "0.1.0"
