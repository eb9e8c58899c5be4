"""What the user has said about which calls are recorded, and what they are matched by."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from judgetape.core.errors import InputError

Normalize = Callable[[Any], Any]


@dataclass(frozen=True)
class Rules:
    ignore: tuple[str, ...] = ()
    normalize: Normalize | None = None
    passthrough: tuple[str, ...] = ()
    match_headers: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        ignore: Iterable[str] = (),
        normalize: Normalize | None = None,
        passthrough: Iterable[str] = (),
        match_headers: Iterable[str] = (),
    ) -> "Rules":
        if normalize is not None and not callable(normalize):
            raise InputError(f"normalize is a function of a request's body, and not {normalize!r}.")
        paths = _texts(ignore, "ignore", "metadata.run")
        for path in paths:
            if "" in _steps(path):
                raise InputError(f'ignore: {path!r} is no dotted path, such as "metadata.run".')
        urls = _texts(passthrough, "passthrough", "huggingface.co")
        return cls(paths, normalize, urls, _texts(match_headers, "match_headers", "x-tenant"))

    def __or__(self, test: "Rules") -> "Rules":
        """A suite's rules, with those of one test added."""
        return Rules(
            self.ignore + test.ignore,
            test.normalize or self.normalize,
            self.passthrough + test.passthrough,
            self.match_headers + test.match_headers,
        )

    @property
    def change_bodies(self) -> bool:
        return self.normalize is not None or any(path[0] != "?" for path in self.ignore)

    def ignores_parameter(self, name: str) -> bool:
        return f"?{name}" in self.ignore

    def matched_part(self, body: Any, url: str) -> Any:
        """What is matched of a JSON body. `body` itself may be changed."""
        if self.normalize:
            try:
                body = self.normalize(body)
            except Exception as error:
                raise InputError(
                    f"normalize raised {error!r} for a request to {url}. It is given the body of "
                    "every JSON request, so return those that it does not know as they are."
                ) from error
            if body is None:
                raise InputError("normalize returned None. It must return the body to match.")
        for path in self.ignore:
            _drop(body, _steps(path))
        return body

    def lets_pass(self, url: str) -> bool:
        if not self.passthrough:
            return False
        parts = urlsplit(url)
        bare = f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}{parts.path or '/'}"
        return any(
            _url_pattern(pattern).match(f"{bare}?{parts.query}" if "?" in pattern else bare)
            for pattern in self.passthrough
        )

    def may_pass_to(self, host: str) -> bool:
        """Whether any address on `host` could pass. A connection is made before its path shows."""
        return any(re.fullmatch(_glob(_host_of(url)), host.lower()) for url in self.passthrough)

    def passing_hosts(self) -> list[str]:
        """The hosts whose calls pass through, as `NO_PROXY` lists them."""
        return [_host_of(pattern).removeprefix("*") or "*" for pattern in self.passthrough]


def _texts(given: object, name: str, example: str) -> tuple[str, ...]:
    texts = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not all(isinstance(text, str) and text for text in texts):
        raise InputError(f'{name} is a list of texts, such as ["{example}"], and not {given!r}.')
    return texts


@cache
def _steps(path: str) -> tuple[str, ...]:
    """`messages[0].id`, as a miss prints it, is `messages.0.id`."""
    return tuple(re.sub(r"\[(\d+|\*)\]", r".\1", path).removeprefix(".").split("."))


def _drop(value: Any, steps: tuple[str, ...]) -> None:
    step, rest = steps[0], steps[1:]
    if isinstance(value, dict):
        for key in list(value) if step == "*" else value.keys() & {step}:
            if rest:
                _drop(value[key], rest)
            # An object that held only the ignored field is the same as none.
            if not rest or value[key] == {}:
                del value[key]
    elif isinstance(value, list):
        for index, item in enumerate(value):
            if step != "*" and not step.isdecimal():
                _drop(item, steps)
            elif step in ("*", str(index)):
                if rest:
                    _drop(item, rest)
                else:
                    value[index] = None


def _parts(pattern: str) -> tuple[str, str, str]:
    scheme, _, rest = pattern.rpartition("://")
    host, slash, path = rest.partition("/")
    return scheme or "*", host.lower() or "*", slash + path


def _glob(text: str) -> str:
    return ".*".join(map(re.escape, text.split("*")))


@cache
def _url_pattern(pattern: str) -> re.Pattern[str]:
    """A pattern covers all below it, but `example.com` does not cover `example.com.evil.org`."""
    scheme, host, path = _parts(pattern)
    port = "" if re.search(r":[\d*]+$", host) else r"(:\d+)?"
    end = "" if path.endswith("/") else "($|[/?&])"
    return re.compile(f"{_glob(scheme)}://{_glob(host)}{port}{_glob(path)}{end}")


def _host_of(pattern: str) -> str:
    return re.sub(r":[\d*]+$", "", _parts(pattern)[1]).strip("[]")
