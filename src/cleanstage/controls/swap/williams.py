"""Orders in which every task comes straight after every other."""


def williams(n: int) -> list[list[int]]:
    """The rows of a Williams design on 0 to n - 1. An odd n is padded with a dummy, which is dropped."""
    if n < 2:
        return [list(range(n))]
    m = n + n % 2
    first = [(at + 1) // 2 if at % 2 else (m - at // 2) % m for at in range(m)]
    return [[task for item in first if (task := (item + row) % m) < n] for row in range(m)]
