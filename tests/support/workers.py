"""Jobs for worker processes. A spawned worker imports this, so it imports no SDK."""

import json
import urllib.request
from contextlib import suppress


def fetch(url, prompt):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": prompt}]}).encode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"{url}/v1/chat/completions", body) as answer:
        return json.load(answer)["choices"][0]["message"]["content"]


def fetch_quietly(url, prompt):
    with suppress(Exception):
        fetch(url, prompt)
