"""Downloads from a stand-in for Hugging Face on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import onnx
import pytest
from huggingface_hub import try_to_load_from_cache

import opweave
from exports import parrot
from opweave.generate import Generator

NAME, COMMIT = "owner/parrot", "ab" * 20


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, file = self.server, self.path.removeprefix(f"/{NAME}/resolve/{COMMIT}/")
        if self.path == f"/api/models/{NAME}/revision/main?blobs=true":
            siblings = [{"rfilename": name, "size": len(it)} for name, it in hub.files.items()]
            return self.answer(200, json.dumps({"sha": COMMIT, "siblings": siblings}).encode())
        hub.tokens.append(self.headers["Authorization"])
        if file in hub.moved:
            self.send_response(302)
            self.send_header("Location", hub.moved.pop(file))
            return self.end_headers()
        if file in hub.unmeasured:
            self.send_response(200)
            self.end_headers()
            return self.wfile.write(hub.files[file][: hub.unmeasured.pop(file)])
        if file not in hub.files:
            return self.answer(404, b"")
        if hub.token and self.headers["Authorization"] != f"Bearer {hub.token}":
            return self.answer(401, b"")
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        hub.downloads.append((file, start))
        self.answer(206 if start else 200, hub.files[file][start:], hub.breaks.pop(file, None))

    def answer(self, status, body, end=None):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:end])

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    folder = parrot(tmp_path / "repository", "abc</s>", path="onnx/model.onnx")
    model = onnx.load(folder / "onnx/model.onnx")
    data = {"save_as_external_data": True, "location": "model_q4.onnx_data"}
    onnx.save(model, folder / "onnx/model_q4.onnx", **data)
    with HTTPServer(("127.0.0.1", 0), Handler) as hub:
        paths = [path for path in folder.rglob("*") if path.is_file()]
        hub.files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
        hub.downloads, hub.breaks, hub.token = [], {}, None
        hub.tokens, hub.moved, hub.unmeasured = [], {}, {}
        for name in ["HF_TOKEN", "HF_TOKEN_PATH", "HF_HUB_CACHE", "HF_HUB_OFFLINE"]:
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        threading.Thread(target=hub.serve_forever, args=[0.01]).start()
        yield hub
        hub.shutdown()


def test_one_variant_is_fetched_once_into_the_shared_cache(hub, tmp_path, monkeypatch):
    reports = []
    generator = Generator(NAME, on_download=lambda *report: reports.append(report))
    assert generator.generate("a").text == "bc"
    assert {file for file, _ in hub.downloads} == set(hub.files) - {"onnx/model.onnx"}
    size = len(hub.files["onnx/model_q4.onnx"])
    assert reports[-1] == ("onnx/model_q4.onnx", size, size)
    assert try_to_load_from_cache(NAME, "tokenizer.json", tmp_path / "home/hub")

    hub.downloads.clear()
    Generator(NAME, variant="fp32")
    assert hub.downloads == [("onnx/model.onnx", 0)]
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert Generator(NAME).generate("b").text == "c"


def test_a_broken_download_is_no_model_and_is_resumed(hub, monkeypatch):
    hub.breaks["onnx/model_q4.onnx_data"] = 1000
    with pytest.raises(opweave.Error, match="broke off"):
        Generator(NAME)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(opweave.Error, match="has not been downloaded"):
        Generator(NAME)
    monkeypatch.delenv("HF_HUB_OFFLINE")
    assert Generator(NAME).generate("a").text == "bc"
    assert ("onnx/model_q4.onnx_data", 1000) in hub.downloads


def test_a_short_body_without_a_length_is_not_kept(hub):
    hub.unmeasured["onnx/model_q4.onnx"] = 8
    with pytest.raises(opweave.Error, match="8 bytes instead of"):
        Generator(NAME)
    assert Generator(NAME).generate("a").text == "bc"


def test_the_token_follows_a_redirect_only_within_the_hub(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "made-up")
    with HTTPServer(("127.0.0.1", 0), Handler) as store:
        store.files, store.token, store.tokens, store.downloads = hub.files, None, [], []
        store.breaks, store.moved, store.unmeasured = {}, {}, {}
        threading.Thread(target=store.handle_request, daemon=True).start()
        own = f"/{NAME}/resolve/{COMMIT}/"
        hub.moved["tokenizer.json"] = own + "tokenizer.json"
        model = "onnx/model_q4.onnx"
        hub.moved[model] = f"http://127.0.0.1:{store.server_port}{own}{model}"
        assert Generator(NAME).generate("a").text == "bc"
    assert store.tokens == [None]
    assert set(hub.tokens) == {"Bearer made-up"}


def test_refusals_name_their_cause(hub, monkeypatch):
    with pytest.raises(opweave.NoSuchFile, match="has no such model"):
        Generator("owner/other")
    with pytest.raises(opweave.NoSuchFile, match="no file or folder"):
        Generator("./owner/parrot")
    hub.token = "made-up"
    with pytest.raises(opweave.Error, match="is gated"):
        Generator(NAME)
    monkeypatch.setenv("HF_TOKEN", hub.token)
    Generator(NAME)
    hub.files["../config.json"] = b"{}"
    with pytest.raises(opweave.Error, match="leads out of the cache"):
        Generator(NAME)
