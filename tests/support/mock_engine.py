"""An engine on a socket of the test's own, which knows the image calls of Docker's API and notes each."""

import base64
import contextlib
import json
import socketserver
import tempfile
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from testcontainers.core.config import testcontainers_config


@dataclass
class Request:
    path: str
    query: dict
    headers: dict

    def decoded(self, header):
        return json.loads(base64.urlsafe_b64decode(self.headers[header])) if header in self.headers else None


class MockEngine:
    def __init__(self, architecture):
        self.architecture = architecture
        self.images = {}
        self.requests = []
        self.answers = {}
        """By path: a status, and the events to send. An event of None cuts the connection."""

    def add_image(self, name, **inspected):
        plain = {"Id": f"sha256:{name}", "Architecture": self.architecture, "RootFS": {"Layers": ["a"]}}
        self.images[name] = plain | inspected

    def refuse_pulls(self, words, *, status=500):
        event = {"errorDetail": {"message": words}} if status == 200 else {"message": words}
        self.answers["pull"] = (status, [{"status": "Pulling"}] * (status == 200) + [event])

    def sent(self, path):
        return [request for request in self.requests if request.path == path]

    @property
    def pulls(self):
        return self.sent("pull")

    def answer(self, request):
        path, query = request.path, request.query
        if path in self.answers:
            return self.answers[path]
        if path == "/version":
            return 200, [{"ApiVersion": "1.44", "Os": "linux", "Arch": self.architecture}]
        if path == "pull":
            name = query["fromImage"] + ("@" if ":" in query["tag"] else ":") + query["tag"]
            self.add_image(name, Architecture=query.get("platform", f"/{self.architecture}").split("/")[1])
        elif path == "/images/create":
            self.add_image(f"{query['repo']}:{query['tag']}")
        elif path == "/build":
            self.add_image(query["t"])
        else:
            image = self.images.get(path.removeprefix("/images/").removesuffix("/json"))
            return (200, [image]) if image else (404, [{"message": "No such image"}])
        return 200, [{"status": "Done"}]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        path = "pull" if "fromImage" in query else unquote(url.path).removeprefix("/v1.44")
        request = Request(path, query, dict(self.headers))
        self.server.engine.requests.append(request)
        status, events = self.server.engine.answer(request)
        self.send_response(status)
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()
        # A client hangs up at the first event that is an error.
        with contextlib.suppress(OSError):
            for event in events:
                if event is None:
                    return
                data = json.dumps(event).encode() + b"\r\n"
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
            self.wfile.write(b"0\r\n\r\n")

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def mock_engine(folder, architecture="amd64"):
    """Also sets aside the user's own settings. Docker's are read from `folder`/config.json."""
    # A socket's path may have only about a hundred bytes.
    with (
        tempfile.TemporaryDirectory() as short,
        socketserver.ThreadingUnixStreamServer(f"{short}/engine", _Handler) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        server.engine = MockEngine(architecture)
        server.daemon_threads = True
        (folder / "config.json").write_text("{}")
        patch.setattr(testcontainers_config, "tc_properties", {})
        patch.setenv("DOCKER_HOST", f"unix://{short}/engine")
        patch.setenv("DOCKER_CONFIG", str(folder))
        patch.setenv("CLEANSTAGE_CACHE", str(folder / "cache"))
        for name in (
            "CLEANSTAGE_NO_REGISTRY",
            "DOCKER_AUTH_CONFIG",
            "DOCKER_CERT_PATH",
            "DOCKER_CONTEXT",
            "DOCKER_TLS_VERIFY",
            "TESTCONTAINERS_HUB_IMAGE_NAME_PREFIX",
        ):
            patch.delenv(name, raising=False)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.engine
        finally:
            server.shutdown()
