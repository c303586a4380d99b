import contextlib
import hashlib
import http.server
import json
import os
import sys
import threading

import docker.errors
import pytest
import trustme
from testcontainers.core.config import testcontainers_config

from cleanstage.container import engine
from cleanstage.errors import EnvironmentFailure
from tests.support.commands import cleanstage, cleanstage_json, write_files
from tests.support.docker_relay import demand_certificates, docker_relay
from tests.support.shop import REFUND, shell, write_suite

# Stands in for `ssh HOST docker system dial-stdio`.
SSH = """#!{python} -IS
import os, socket, threading
engine = socket.socket(socket.AF_UNIX)
engine.connect({path!r})
def send():
    while data := os.read(0, 65536):
        engine.sendall(data)
    engine.shutdown(socket.SHUT_WR)
threading.Thread(target=send, daemon=True).start()
with open(1, "wb") as out:
    while data := engine.recv(65536):
        out.write(data)
        out.flush()
"""


@contextlib.contextmanager
def engine_that_says(**version):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = json.dumps({"Version": "28.0", "ApiVersion": "1.48", "Os": "linux"} | version).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"tcp://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_no_docker_is_one_message_with_a_mend(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    with pytest.raises(EnvironmentFailure, match=r"cannot reach Docker at .*none.sock.*\nMend: Start Docker"):
        engine.client()


@pytest.mark.parametrize(
    ("version", "told"),
    [({"Version": "19.03", "ApiVersion": "1.40"}, "version 19.03"), ({"Os": "windows"}, "for windows")],
)
def test_an_engine_that_is_too_old_or_not_for_linux_is_named(version, told, monkeypatch):
    with engine_that_says(**version) as address:
        monkeypatch.setenv("DOCKER_HOST", address)
        with pytest.raises(EnvironmentFailure, match=rf"{told}.*\nMend: Use Docker 20.10"):
            engine.client()


def test_a_full_disk_is_told_in_the_engines_words_with_its_own_mend():
    error = docker.errors.APIError("500", explanation="mkdir /var/lib/x: no space left on device")
    with pytest.raises(EnvironmentFailure) as caught, engine.docker_errors("start a container"):
        raise error
    assert caught.value.cause.endswith(error.explanation) and "clean --images" in caught.value.mend


@pytest.mark.parametrize(
    ("properties", "variable", "chosen"),
    [
        ({"tc.host": "tcp://a:1", "docker.host": "tcp://c:1"}, "tcp://b:1", "tcp://a:1"),
        ({"docker.host": "tcp://c:1"}, "tcp://b:1", "tcp://b:1"),
        ({"docker.host": r"tcp\://c\:1"}, "", "tcp://c:1"),
    ],
)
def test_the_engine_is_chosen_in_the_order_of_testcontainers(properties, variable, chosen, monkeypatch):
    monkeypatch.setattr(testcontainers_config, "tc_properties", properties)
    monkeypatch.setenv("DOCKER_HOST", variable)
    assert engine.settings()["DOCKER_HOST"] == chosen


def test_the_properties_file_and_a_context_each_lead_the_command_to_their_engine(tmp_path):
    absent = f"unix://{tmp_path}/absent.sock"
    write_files(tmp_path, {"home/.testcontainers.properties": f"tc.host={absent}\n"})
    assert absent in cleanstage("doctor", "--json", env={"HOME": str(tmp_path / "home")}).stdout

    with engine_that_says(Version="18.09", ApiVersion="1.39") as address:
        # As `docker context create` writes it.
        context = {
            "Name": "old",
            "Metadata": {},
            "Endpoints": {"docker": {"Host": address, "SkipTLSVerify": False}},
        }
        folder = f"docker/contexts/meta/{hashlib.sha256(b'old').hexdigest()}"
        files = {
            "docker/config.json": '{"currentContext": "old"}',
            f"{folder}/meta.json": json.dumps(context),
        }
        write_files(tmp_path, files)
        env = {"DOCKER_CONFIG": str(tmp_path / "docker"), "DOCKER_HOST": "", "DOCKER_CONTEXT": ""}
        told = cleanstage("doctor", "--json", env=env).stdout
    assert "version 18.09" in told


def test_an_ssh_address_without_paramiko_says_what_to_install(tmp_path):
    write_files(tmp_path, {"paramiko.py": "raise ImportError"})
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    done = cleanstage("doctor", "--json", env={"DOCKER_HOST": "ssh://127.0.0.1:1", "PYTHONPATH": path})
    assert done.returncode == 3 and "cleanstage[ssh]" in done.stdout


def passes(tmp_path, repeats, env):
    """How many trials pass that send and fetch more than the stream's window."""
    steps = [shell(f": {'x' * 1_500_000}; seq 9000"), REFUND]
    suite = write_suite(tmp_path / "suite", agents={"talker": {"script": steps}})
    options = ["--repeats", repeats, "--out", tmp_path / "run"]
    done = cleanstage_json("run", suite, "--agent", "talker", *options, env=env)
    assert len(list((tmp_path / "run/trials").glob("**/*.json"))) == repeats, "a trial was retried"
    return done["counts"]["pass"]


@pytest.mark.docker
def test_trials_run_over_tls_whatever_bundle_requests_is_given(tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    with docker_relay(demand_certificates(tmp_path)) as relay:
        env = {"DOCKER_HOST": relay.url, "DOCKER_TLS_VERIFY": "1", "DOCKER_CERT_PATH": str(tmp_path)}
        assert passes(tmp_path, 4, env | {"REQUESTS_CA_BUNDLE": str(tmp_path / "other.pem")}) == 4
    assert relay.containers >= 4


@pytest.mark.docker
def test_trials_run_over_ssh(tmp_path):
    socket_path = engine.client().api._custom_adapter.socket_path
    write_files(tmp_path, {"bin/ssh": SSH.format(python=sys.executable, path=socket_path)})
    (tmp_path / "bin/ssh").chmod(0o755)
    env = {"DOCKER_HOST": "ssh://127.0.0.1:1", "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    assert passes(tmp_path, 2, env) == 2
