"""Results for people and for CI: HTML, JUnit, Markdown and CSV."""
