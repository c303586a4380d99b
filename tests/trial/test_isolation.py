import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from cleanstage.trial import isolation


def test_containers_take_turns_to_start_and_then_run_together(monkeypatch):
    starting, seen, third = [], [], threading.Event()
    all_running = threading.Barrier(5, timeout=60)

    class Slow:
        def start(self):
            starting.append(self)
            seen.append(len(starting))
            if len(starting) > 2:
                third.set()
            third.wait(0.1)
            starting.remove(self)
            return self

        def close(self, *_):
            pass

    monkeypatch.setattr(isolation, "container_for", lambda _: Slow())

    def trial(_):
        with staged.enter(SimpleNamespace(baked=SimpleNamespace(id="image"))):
            all_running.wait()

    with isolation.stages(starts=2) as staged, ThreadPoolExecutor(5) as threads:
        list(threads.map(trial, range(5)))
    assert len(seen) == 5
    assert max(seen) <= 2
