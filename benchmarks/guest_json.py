"""What `guest/quick_json.py` saves: the processor time of the guest's start, with and without `json`.

python benchmarks/guest_json.py
"""

import statistics
import subprocess
import sys
from pathlib import Path

import cleanstage

ROUNDS = 30
START = f"""
import sys, time
sys.path.insert(0, {str(Path(cleanstage.__file__).parents[1])!r})
import cleanstage.guest.main
from cleanstage.guest.ops import diff, inspect, loop, trial
without = time.process_time()
assert "json" not in sys.modules
import json
print(without, time.process_time())
"""


def milliseconds():
    printed = subprocess.check_output([sys.executable, "-I", "-S", "-c", START], text=True)
    return [1000 * float(seconds) for seconds in printed.split()]


if __name__ == "__main__":
    milliseconds()  # writes the bytecode
    without, with_json = map(statistics.median, zip(*(milliseconds() for _ in range(ROUNDS)), strict=True))
    print(f"without json {without:.1f} ms, with it {with_json:.1f} ms, ratio {with_json / without:.2f}")
