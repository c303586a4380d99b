"""The pages that users read."""

from tests.support.commands import ROOT

MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def manual_text():
    """Without the page on the architecture, which is for contributors and names inner modules."""
    return "\n".join(page.read_text(encoding="utf-8") for page in MANUAL if page.name != "architecture.md")
