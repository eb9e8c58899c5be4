"""Downloads through the real client, from a stand-in for the hub on loopback."""

import hashlib
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from judgetape.data.reader import read_comparisons
from tests.support import native_sources as native

COMMIT = "c0ffee" + "0" * 34
HUB = {
    "helpsteer3": ("nvidia/HelpSteer3", "preference/train.jsonl.gz preference/validation.jsonl.gz"),
    "feedbackqa": (
        "McGill-NLP/feedbackQA",
        "data/feedback_train.json data/feedback_valid.json data/feedback_test.json",
    ),
    "coval": ("openai/coval", "comparisons.jsonl"),
}


@pytest.fixture
def hub(tmp_path):
    """The files to serve, by URL path, and a way to run `sample` against them."""
    files = {}

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            body = files.get(self.path.replace("/main/", f"/{COMMIT}/"), b"")
            self.send_response(200 if body else 404)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        # The client reads its settings on import, hence a process of its own.
        environment = {k: v for k, v in os.environ.items() if not k.startswith(("HF_", "HUGGING"))}
        environment |= {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path / "cache"),
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "no_proxy": "127.0.0.1",
        }

        def run(source):
            command = [sys.executable, "-m", "judgetape", "sample", source, "-o", "out.jsonl"]
            return subprocess.run(
                command, cwd=tmp_path, env=environment, capture_output=True, text=True
            )

        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield files, run
        server.shutdown()


@pytest.mark.parametrize("source", HUB)
def test_files_come_from_the_hub_with_their_revision_and_hashes(hub, tmp_path, source):
    files, run = hub
    repository, names = HUB[source]
    for seed, name in enumerate(names.split()):
        path = native.write_native_sources(tmp_path, 3, seed=seed)[source]
        files[f"/datasets/{repository}/resolve/{COMMIT}/{name}"] = path.read_bytes()
    result = run(source)
    assert result.returncode == 0, result.stderr
    comparisons = read_comparisons(tmp_path / "out.jsonl")
    assert len(comparisons) == 3 * len(files)
    provenance = comparisons[0].metadata["provenance"]
    assert (provenance["repository"], provenance["revision"]) == (repository, COMMIT)
    assert {file["sha256"] for file in provenance["files"]} == {
        hashlib.sha256(body).hexdigest() for body in files.values()
    }


def test_a_failed_download_names_the_other_way(hub):
    result = hub[1]("coval")
    assert result.returncode == 2
    assert "cannot download comparisons.jsonl" in result.stderr
    assert "--from" in result.stderr


def test_without_the_extra_it_says_what_to_install(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    assert (
        "pip install huggingface-hub"
        in cli("sample", "coval", "-o", tmp_path / "o", exit_code=2).stderr
    )
