"""A headless Firefox, driven through Marionette, its own remote protocol.

Playwright drives only its own builds and recent releases, and Debian ships the long-term one.
"""

import json
import socket
import subprocess
import time
from base64 import b64decode

# Every request goes to a proxy on a closed local port, so Firefox reaches nothing.
PREFERENCES = {
    "marionette.port": 0,
    "network.proxy.type": 1,
    **{f"network.proxy.{scheme}": "127.0.0.1" for scheme in ("http", "ssl")},
    **{f"network.proxy.{scheme}_port": 9 for scheme in ("http", "ssl")},
    "toolkit.telemetry.enabled": False,
}


class Firefox:
    def __init__(self, program, profile):
        lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in PREFERENCES.items())
        (profile / "user.js").write_text("".join(lines))
        command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen(command, **quiet)
        port = profile / "MarionetteActivePort"
        until(lambda: port.exists() and port.read_text().strip(), seconds=60)
        with socket.create_connection(("127.0.0.1", int(port.read_text())), 60) as connection:
            self._stream = connection.makefile("rwb")
        self._read()
        self._send("WebDriver:NewSession")

    def _read(self):
        size = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(size)))

    def _send(self, command, **parameters):
        message = json.dumps([0, 1, command, parameters]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        *_, error, result = self._read()
        assert error is None, error
        return (result or {}).get("value")

    def goto(self, url):
        self._send("WebDriver:Navigate", url=url)

    def go_back(self):
        self._send("WebDriver:Back")

    def evaluate(self, expression):
        return self._send("WebDriver:ExecuteScript", script=f"return {expression}", sandbox=None)

    def click(self, selector):
        (found,) = self._send(
            "WebDriver:FindElement", using="css selector", value=selector
        ).values()
        self._send("WebDriver:ElementClick", id=found)

    def pdf(self, path):
        path.write_bytes(b64decode(self._send("WebDriver:Print")))

    def close(self):
        self._stream.close()
        self._process.terminate()
        self._process.wait()


def until(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not come about"
        time.sleep(0.05)
