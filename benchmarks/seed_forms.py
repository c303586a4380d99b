"""Whether a database gives the same records in every form that it can be seeded in.

    python benchmarks/seed_forms.py Chinook_PostgreSql_SerialPKs.sql

Loads the script, dumps and exports the database in each form, and loads each of those in turn.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support import dumps


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("script", type=Path)
    script = parser.parse_args().script
    differing = 0
    with dumps.server() as server, tempfile.TemporaryDirectory() as folder:
        server.load(script)
        original = server.records()
        print(f"{script.name}: {len(original):,} records")
        for form, seeds in server.export(Path(folder)).items():
            began = time.perf_counter()
            server.load(*seeds)
            seconds, records = time.perf_counter() - began, server.records()
            paths = [path for path in original | records if original.get(path) != records.get(path)]
            print(
                f"{form:22} {len(records):,} records, {len(paths)} differ, loaded in {seconds:.1f} s",
                *paths[:3],
            )
            differing += len(paths)
    return int(differing > 0)


if __name__ == "__main__":
    sys.exit(main())
