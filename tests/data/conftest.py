import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from shutil import which

import numpy as np
import pytest
from PIL import Image


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KENYON_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def images():
    """Three unequal classes of 16 × 16 pictures, as an .npz holds them."""
    rng = np.random.default_rng(0)
    arrays = {"classes": np.array(["ant", "bee", "émeu"])}
    for split, counts in {"train": [5, 3, 4], "test": [2, 1, 2]}.items():
        arrays[f"{split}_y"] = np.repeat(np.arange(3), counts)
        arrays[f"{split}_x"] = rng.integers(256, size=(sum(counts), 16, 16, 3), dtype=np.uint8)
    return arrays


@pytest.fixture
def image_folder(tmp_path, images):
    root = tmp_path / "mes données"
    for split in ("train", "test"):
        for number, (x, y) in enumerate(zip(images[f"{split}_x"], images[f"{split}_y"], strict=True)):
            folder = root / split / images["classes"][y]
            folder.mkdir(parents=True, exist_ok=True)
            Image.fromarray(x).save(folder / f"{99 - number}.png")
    return root


@pytest.fixture
def npz(tmp_path):
    def save(arrays, name="data.npz"):
        np.savez(tmp_path / name, **arrays)
        return tmp_path / name

    return save


@pytest.fixture
def damage():
    def zeroed(path, places=12):
        """Zeroes some bytes of a file, at one place after another from its start to its end."""
        whole = path.read_bytes()
        for start in np.linspace(0, len(whole) - 8, places, dtype=int):
            path.write_bytes(whole[:start] + bytes(8) + whole[start + 8 :])
            yield

    return zeroed


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    if not which("openssl"):
        pytest.skip("a test certificate needs the openssl program")
    folder = tmp_path_factory.mktemp("tls")
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -days 2 -subj /CN=test"
    extension = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command.split(), *extension], cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem", folder / "key.pem"


@pytest.fixture
def serve(monkeypatch):
    """Starts a server on loopback and gives its address.

    `answer(request)` returns a status and a body, then optionally the length to claim; or None for silence.
    """
    monkeypatch.setenv("no_proxy", "*")
    servers, over = [], threading.Event()

    def start(answer, certificate=None):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                if (reply := answer(self)) is None:
                    over.wait()
                    return
                status, body, *claimed = reply
                self.send_response(status)
                self.send_header("Content-Length", str(claimed[0] if claimed else len(body)))
                self.end_headers()
                if self.command != "HEAD":
                    self.wfile.write(body)

            do_POST = do_HEAD = do_GET

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
    over.set()
