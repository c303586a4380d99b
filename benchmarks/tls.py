"""Plays trials on this machine's Docker through a TLS proxy on loopback, and counts those that are lost.

    python benchmarks/tls.py [TRIALS]

It exits 1 unless every trial passes at its first attempt.
"""

import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import cleanstage
from tests.support.docker_relay import demand_certificates, docker_relay
from tests.support.shop import REFUND, shell, write_suite


def main(trials: int) -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        steps = [*[shell(f": {'x' * 200_000}; seq 9000")] * 9, REFUND]
        suite = write_suite(folder / "suite", agents={"talker": {"script": steps}})
        with docker_relay(demand_certificates(folder)) as relay:
            os.environ.update(DOCKER_HOST=relay.url, DOCKER_TLS_VERIFY="1", DOCKER_CERT_PATH=name)
            run = cleanstage.run(suite, ["talker"], repeats=trials, out=folder / "run")
        attempts = [record for trial in run.manifest.trials for record in run.attempts(trial)]
    lost = sum(record.status != "pass" for record in attempts)
    print(f"{trials} trials over TLS, {relay.containers} containers, {lost} attempts lost")
    return int(lost > 0 or len(attempts) != trials)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 50))
