"""Telling a renamed judge from another function that has the same version.

Two functions of one version get the same requests, and may well have one name, as when a notebook
loads another model and scores again. This decides only whether a judge may take over the calls of
one that has left the study. It is no part of a digest.
"""

import inspect
from collections.abc import Iterator
from functools import partial
from hashlib import sha256
from types import CodeType, FunctionType


class _Opaque(Exception):
    """The function holds an object, such as a model, that cannot be compared with another."""


def fingerprint(function: object) -> str | None:
    try:
        return sha256(ascii(list(_parts(function, set()))).encode()).hexdigest()[:16]
    except (_Opaque, ValueError, RecursionError):
        return None


def _parts(value: object, seen: set[int]) -> Iterator[object]:
    inner: list[object] = []
    if isinstance(value, str | bytes | int | float | None):
        yield value
    elif inspect.ismodule(value) or inspect.isclass(value) or inspect.isbuiltin(value):
        yield value.__name__
    elif id(value) in seen:
        return
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names
        inner = list(value.co_consts)
    elif isinstance(value, FunctionType):
        seen.add(id(value))
        held = inspect.getclosurevars(value)
        inner = [value.__code__, value.__defaults__, value.__kwdefaults__]
        inner += [each[name] for each in (held.nonlocals, held.globals) for name in sorted(each)]
    elif isinstance(value, partial):
        inner = [value.func, value.args, value.keywords]
    elif isinstance(value, dict):
        inner = list(value.items())
    elif isinstance(value, tuple):
        inner = list(value)
    # A list or a set is most often a log that grows with each call.
    elif not isinstance(value, list | set):
        raise _Opaque
    for each in inner:
        yield from _parts(each, seen)
