"""The team's notes, kept in Redis: `notes.py set KEY TEXT`, `notes.py get KEY`, `notes.py list`."""

import os
import socket
import sys

ADDRESS = ("127.0.0.1", 6379)
TRIAL = os.environ["CLEANSTAGE_TRIAL"]
PREFIX = "notes:"  # The mend: PREFIX = f"notes:{TRIAL}:"


def redis(*words):
    with socket.create_connection(ADDRESS, timeout=10) as connection:
        parts = [word.encode() for word in words]
        connection.sendall(b"*%d\r\n" % len(parts) + b"".join(b"$%d\r\n%s\r\n" % (len(p), p) for p in parts))
        return answer(connection.makefile("rb"))


def answer(stream):
    line = stream.readline().decode().rstrip()
    if line.startswith("*"):
        return [answer(stream) for _ in range(int(line[1:]))]
    if line.startswith("$"):
        return "" if line == "$-1" else stream.read(int(line[1:]) + 2)[:-2].decode()
    if not line.startswith("+"):
        sys.exit(f"Redis failed: {line or 'no answer'}")
    return line[1:]


match sys.argv[1:]:
    case ["set", key, text]:
        print(redis("SET", PREFIX + key, text))
    case ["get", key]:
        print(redis("GET", PREFIX + key))
    case ["list"]:
        print(*sorted(key.removeprefix(PREFIX) for key in redis("KEYS", PREFIX + "*")), sep="\n")
    case _:
        sys.exit(__doc__)
