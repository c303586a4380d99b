"""What all the trials of a run share: the rate limit and the budget."""

import threading
import time


class RateAndBudget:
    """No method blocks, and all take and give plain values, so a remote proxy can stand in for it."""

    def __init__(self, budget: float | None = None, spent: float = 0) -> None:
        self._budget = budget
        self._spent = spent
        self._next: dict[str, float] = {}
        self._lock = threading.Lock()

    def reserve(self, endpoint: str, per_minute: float | None) -> float:
        """Takes the next place in the endpoint's queue, and gives the seconds until it comes."""
        with self._lock:
            now = time.monotonic()
            place = max(now, self._next.get(endpoint, now))
            self._next[endpoint] = place + (60 / per_minute if per_minute else 0)
            return place - now

    def hold(self, endpoint: str, seconds: float) -> None:
        """The endpoint asked for a pause, which then holds for every trial."""
        with self._lock:
            self._next[endpoint] = max(self._next.get(endpoint, 0), time.monotonic() + seconds)

    def spend(self, cost: float) -> None:
        with self._lock:
            self._spent += cost

    def balance(self) -> tuple[float, float | None]:
        """What has been spent, and the budget."""
        return self._spent, self._budget
