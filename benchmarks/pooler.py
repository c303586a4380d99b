"""Runs `init --from-postgres` through PgBouncer in transaction mode, and counts the runs that do harm.

python benchmarks/pooler.py [--runs 20] [--source PATH/TO/src]

Needs PostgreSQL's server programs and pgbouncer. Both run on loopback, in a temporary folder.
"""

import argparse
import contextlib
import glob
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psycopg

CLIENTS = 3
SCHEMA = """
create table orders (id int primary key, status text, hits int default 0);
insert into orders select n, 'paid' from generate_series(1, 20000) n;
create function open_orders() returns bigint language sql as 'select count(*) from orders';
alter database postgres set statement_timeout = '30s';
"""
SESSION = """
select current_setting('search_path'), current_setting('statement_timeout'), current_setting('row_security'),
       current_setting('extra_float_digits'), (select count(*) from pg_catalog.pg_prepared_statements)
"""


def program(name):
    folders = [os.environ["PATH"], "/usr/sbin", *sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True)]
    return shutil.which(name, path=os.pathsep.join(folders)) or sys.exit(f"{name} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as held:
        return held.getsockname()[1]


def connect(url):
    return psycopg.connect(url, autocommit=True, prepare_threshold=None)


def as_server(folder):
    """Neither server runs as root."""
    quiet = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return quiet | ({"user": "nobody"} if os.geteuid() == 0 else {})


@contextlib.contextmanager
def serving(command, folder, port):
    url = f"postgresql://shop@127.0.0.1:{port}/postgres"
    with subprocess.Popen(command, **as_server(folder)) as process:
        try:
            while process.poll() is None:
                with contextlib.suppress(psycopg.OperationalError), connect(url):
                    break
                time.sleep(0.1)
            yield url
        finally:
            process.terminate()


@contextlib.contextmanager
def postgres(folder):
    create = [program("initdb"), "-D", "data", "-U", "shop", "-A", "trust", "-E", "UTF8", "--no-sync"]
    subprocess.run(create, check=True, **as_server(folder))
    port = free_port()
    command = [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
    with serving(command, folder, port) as url:
        with connect(url) as connection:
            connection.execute(SCHEMA)
        yield port


def pooler(folder, server_port):
    port = free_port()
    (folder / "pooler.ini").write_text(
        f"[databases]\npostgres = host=127.0.0.1 port={server_port} user=shop\n[pgbouncer]\n"
        f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        f"pool_mode = transaction\ndefault_pool_size = {CLIENTS}\n"
    )
    return serving([program("pgbouncer"), "pooler.ini"], folder, port)


def sessions(url):
    """The state of every session in the pool. Transactions that are open at once hold one each."""
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(connect(url)) for _ in range(CLIENTS)]
        for connection in held:
            connection.execute("begin")
        return {connection.execute(SESSION).fetchone() for connection in held}


def client(url, number, stop, answered, errors):
    with connect(url) as connection:
        while not stop.wait(0.002):
            try:
                connection.execute("update orders set hits = hits + 1 where id = %s", [number])
                answered.append(number)
            except psycopg.Error as error:
                errors.append(error)


def one_run(url, out, environment):
    before = sessions(url)
    stop, answered, errors = threading.Event(), [], []
    traffic = [
        threading.Thread(target=client, args=(url, number + 1, stop, answered, errors))
        for number in range(CLIENTS)
    ]
    for thread in traffic:
        thread.start()
    command = [sys.executable, "-m", "cleanstage", "init", out, "--from-postgres", url]
    try:
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    finally:
        stop.set()
        for thread in traffic:
            thread.join()
    return done, len(answered), len(errors), sessions(url) != before


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--source", help="the `src` of another checkout, to measure in place of this one")
    options = parser.parse_args()
    environment = os.environ | ({"PYTHONPATH": options.source} if options.source else {})
    harmed = failed = 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
        with postgres(folder) as port:
            for run in range(1, options.runs + 1):
                # A new pool each time, so that one run's harm is not counted against the next.
                with pooler(folder, port) as url:
                    done, answered, errors, changed = one_run(url, folder / f"suite-{run}", environment)
                harmed += bool(errors or changed)
                failed += bool(done.returncode)
                state = "changed" if changed else "as before"
                print(
                    f"{run:3}: exit {done.returncode}, {answered} queries, {errors} failed, sessions {state}"
                )
                print(done.stderr if done.returncode else "", end="")
    print(f"{harmed} of {options.runs} runs harmed the application, and {failed} wrote no suite")
    sys.exit(bool(harmed or failed))


if __name__ == "__main__":
    main()
