"""Numbers as every output writes them."""

from cleanstage.report.pages.page import Cell, Estimate, HeatMap, Table, Text


def percent(value: float | None) -> str:
    if value is None:
        return "n/a"
    # Rounding must not turn one failure in thousands into a perfect score, nor one pass into none.
    shown = min(max(value, 0.001), 0.999) if 1e-9 < value < 1 - 1e-9 else value
    return f"{shown * 100:.1f}".removesuffix(".0") + "%"


def points(value: float | None) -> str:
    """A difference of rates, in percentage points."""
    return "n/a" if value is None else f"{value * 100:+z.1f}"


def number(value: float | None) -> str:
    if value is None:
        return "n/a"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 9):z.3g}"


def money(value: float | None) -> str:
    if value is None:
        return "unknown"
    size = abs(value)
    digits = 2 if size >= 1 or size < 5e-7 else 4 if size >= 0.001 else 6
    return f"{'-' if value < -5e-7 else ''}${size:,.{digits}f}"


def seconds(value: float | None) -> str:
    if value is None:
        return "n/a"
    return f"{value * 1000:.0f} ms" if 0 < value < 0.9995 else f"{number(value)} s"


def p_alone(value: float) -> str:
    return "< 0.0001" if value < 0.0001 else f"{value:.4f}"


def p_value(value: float) -> str:
    return f"p = {p_alone(value)}".replace("= <", "<")


def count(how_many: int, noun: str) -> str:
    return f"{how_many:,} {noun}{'' if how_many == 1 else 's'}"


def estimate_parts(cell: Estimate) -> tuple[str, str]:
    """The estimate, and its interval or why there is none."""
    write = {"rate": percent, "difference": points, "number": number}[cell.kind]
    value, low, high, _ = cell.interval
    bounds = f"({cell.interval.why_none})" if low is None else f"[{write(low)}, {write(high)}]"
    return write(value), bounds


def as_text(cell: Cell) -> Text:
    if isinstance(cell, Estimate):
        return Text(" ".join(estimate_parts(cell)))
    return Text(cell) if isinstance(cell, str) else cell


def as_table(heat: HeatMap) -> Table:
    rows = [[row, *map(percent, values)] for row, values in zip(heat.rows, heat.values, strict=True)]
    return Table([f"{heat.y_label} / {heat.x_label}", *heat.columns], rows)
