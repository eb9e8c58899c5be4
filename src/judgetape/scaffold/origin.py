"""Where this judgetape was installed from, as a requirement that installs the same one again."""

import json
import re
import subprocess
from contextlib import suppress
from importlib.metadata import distribution
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

_REMOTE = re.compile(
    r"(?:https://(?:[^/]*@)?(?P<web>[^/@]+)/|ssh://(?:[^/]*@)?(?P<ssh>[^/@:]+)(?::\d+)?/"
    r"|[^/@:]+@(?P<scp>[^/:]+):/?)(?P<path>\S+)"
)


class Origin(NamedTuple):
    requirement: str
    is_local: bool
    """Whether it names a file of this machine, which a hosted CI runner cannot reach."""


def installed_origin() -> Origin:
    installed = distribution("judgetape")
    direct = installed.read_text("direct_url.json")
    return (
        origin_of(json.loads(direct))
        if direct
        else Origin(f"judgetape=={installed.version}", False)
    )


def origin_of(direct: dict[str, Any]) -> Origin:
    """From the direct_url.json that an installer leaves, as the packaging standards define it."""
    url, vcs = direct["url"], direct.get("vcs_info")
    revision = vcs and vcs["commit_id"]
    if url.startswith("file:") and "archive_info" not in direct:
        # A clone stands for the repository that it came from.
        folder = url2pathname(urlsplit(url).path)
        remote = _REMOTE.fullmatch(_git(folder, "remote", "get-url", "origin"))
        if remote and not _git(folder, "rev-parse", "--show-prefix"):
            url, revision = remote[0], revision or _git(folder, "rev-parse", "HEAD")
    # A runner has no SSH key, and a password must not be committed.
    if remote := _REMOTE.fullmatch(url):
        url = f"https://{remote['web'] or remote['ssh'] or remote['scp']}/{remote['path']}"
    url = re.sub(r"^http://[^/]*@", "http://", url)
    is_local = url.startswith("file:")
    if revision:
        url = f"{vcs['vcs'] if vcs else 'git'}+{url}@{revision}"
    if within := direct.get("subdirectory"):
        url += f"#subdirectory={within}"
    return Origin(f"judgetape @ {url}", is_local)


def _git(folder: str, *arguments: str) -> str:
    """What git prints, or nothing if it fails or is not installed."""
    with suppress(OSError):
        command = ["git", "-C", folder, *arguments]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()
    return ""
