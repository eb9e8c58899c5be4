"""Knowing a function by its own source text, so that an edited one is not given old replies.

The text is read without importing it, so replay needs none of the function's libraries. Neither
line endings nor Python's version change it.
"""

import ast
import inspect
import linecache
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from hashlib import sha256
from importlib.machinery import PathFinder, SourceFileLoader
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType
from typing import Any

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_UNREADABLE = (OSError, SyntaxError, ValueError, ImportError, RecursionError)


def marks_of(function: Callable[..., Any]) -> dict[str, str]:
    """The marks of a function that a program holds."""
    inner = _innermost(function)
    if not hasattr(inner, "__code__"):
        return _source_mark([getattr(inner, "__qualname__", type(inner).__qualname__)])
    functions = _with_captured(inner)
    texts = list(map(_text_of, functions))
    if all(texts):
        return _source_mark(texts)
    # It was typed at a prompt. Its bytecode tells it apart only within one version of Python.
    codes = (code for function in functions for code in _codes_in(function.__code__))
    return {f"code-{sys.implementation.cache_tag}": _hashed(map(_gist, codes))}


def marks_in_file(module: str, name: str, folder: Path) -> dict[str, str]:
    """The marks of the function that a study file names. Its text may not be at hand."""
    try:
        texts = list(_texts_of(module, name, folder, set()))
    except _UNREADABLE:
        texts = []
    return {"function": name} | (_source_mark(texts) if texts else {})


def is_outdated(function: Callable[..., Any]) -> bool:
    """Whether the function's text was edited after this process loaded it."""
    inner = _innermost(function)
    loader = getattr(inner, "__globals__", {}).get("__loader__")
    # Other loaders, such as pytest's, rewrite the code that they load.
    if type(loader) is not SourceFileLoader or inner.__code__.co_filename != loader.path:
        return False
    try:
        current = set(map(_gist, _codes_in(code_in(Path(loader.path)))))
    except _UNREADABLE:
        return False
    return not current.issuperset(map(_gist, _codes_in(inner.__code__)))


def code_in(file: Path) -> CodeType:
    """Compile a file afresh: Python's cache of bytecode misses an edit within the same second."""
    return compile(file.read_bytes(), str(file), "exec", dont_inherit=True)


class _Module:
    def __init__(self, text: str) -> None:
        self._tree = ast.parse(text)
        self._lines = text.encode().splitlines()

    def text_of(self, node: ast.stmt | ast.expr) -> str:
        lines = self._lines[_first_line(node) - 1 : node.end_lineno]
        lines[-1] = lines[-1][: node.end_col_offset]
        indent = b" " * node.col_offset
        rest = (line.removeprefix(indent) for line in lines[1:])
        return b"\n".join(map(bytes.rstrip, [lines[0][node.col_offset :], *rest])).decode()

    def functions_at(self, code: CodeType) -> list[ast.stmt | ast.expr]:
        return [
            node
            for node in ast.walk(self._tree)
            if isinstance(node, (*_DEFINITIONS, ast.Lambda))
            and _first_line(node) == code.co_firstlineno
            and getattr(node, "name", "<lambda>") == code.co_name
        ]

    def bindings(self, name: str, scope: ast.AST | None = None) -> Iterator[ast.stmt]:
        """The statements that define `name` at the top level, also within an `if` or a `try`."""
        for node in ast.iter_child_nodes(scope or self._tree):
            if isinstance(node, _DEFINITIONS):
                yield from [node] * (node.name == name)
            elif isinstance(node, ast.ImportFrom):
                yield from [node] * any(
                    (alias.asname or alias.name) == name for alias in node.names
                )
            elif isinstance(node, ast.Assign | ast.AnnAssign):
                yield from [node] * (name in _names_in(node, ast.Store))
            else:
                yield from self.bindings(name, node)


_parsed = lru_cache(maxsize=8)(_Module)


def _texts_of(module: str, name: str, folder: Path, seen: set[str]) -> Iterator[str]:
    """For `score = partial(rate, 2)` that is this statement, and then the text of `rate`."""
    if f"{module}:{name}" in seen:
        return
    seen.add(f"{module}:{name}")
    file = _file_of(module, folder)
    source = _parsed(SourceFileLoader(module, str(file)).get_source(module) or "")
    head, dot, attribute = name.partition(".")
    for node in source.bindings(head):
        if isinstance(node, ast.ImportFrom):
            package = module if file.stem == "__init__" else module.rpartition(".")[0]
            origin = resolve_name("." * node.level + (node.module or ""), package)
            imported = next(
                alias.name for alias in node.names if (alias.asname or alias.name) == head
            )
            # A library's text is not the function's own, and differs between machines.
            if node.level or len(seen) == 1 or _is_beside(origin, folder):
                yield from _texts_of(origin, imported + dot + attribute, folder, seen)
            continue
        yield source.text_of(node) + dot + attribute
        if not isinstance(node, _DEFINITIONS):
            for used in _names_in(node, ast.Load):
                yield from _texts_of(module, used, folder, seen)


def _is_beside(module: str, folder: Path) -> bool:
    top = module.partition(".")[0]
    return (folder / top).is_dir() or (folder / f"{top}.py").is_file()


def _file_of(module: str, folder: Path) -> Path:
    top, *parts = module.split(".")
    PathFinder.invalidate_caches()
    spec = PathFinder.find_spec(top, [str(folder)]) or find_spec(top)
    for part in parts:
        spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    if not (spec and spec.origin and spec.origin.endswith(".py")):
        raise ModuleNotFoundError(module)
    return Path(spec.origin)


def _names_in(node: ast.AST, use: type[ast.expr_context]) -> list[str]:
    return [
        name.id
        for name in ast.walk(node)
        if isinstance(name, ast.Name) and isinstance(name.ctx, use)
    ]


def _first_line(node: ast.stmt | ast.expr) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def _innermost(function: Any) -> Any:
    """The Python function behind a decorator, a partial, a method or a callable object."""
    function = inspect.unwrap(function)
    if isinstance(function, partial):
        return _innermost(function.func)
    if inspect.ismethod(function):
        return _innermost(function.__func__)
    call = type(function).__call__
    return _innermost(call) if inspect.isfunction(call) else function


def _with_captured(function: Any) -> list[Any]:
    """A decorator without `functools.wraps` holds the user's function only in its closure."""
    # A library's text differs between machines.
    libraries = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    functions = [function]
    for holder in functions:
        for cell in getattr(holder, "__closure__", None) or ():
            with suppress(ValueError):
                held = cell.cell_contents
                is_new = inspect.isfunction(held) and held not in functions
                if is_new and not held.__code__.co_filename.startswith(libraries):
                    functions.append(held)
    return functions


def _text_of(function: Any) -> str:
    """Empty if the text is not at hand."""
    code = function.__code__
    try:
        linecache.checkcache(code.co_filename)
        module = _parsed("".join(linecache.getlines(code.co_filename, function.__globals__)))
        return "\n".join(map(module.text_of, module.functions_at(code)))
    except _UNREADABLE:
        return ""


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)


def _gist(code: CodeType) -> str:
    """What the code does, whichever lines it stands on."""
    constants = [
        sorted(map(ascii, value)) if isinstance(value, frozenset) else value
        for value in code.co_consts
        if not isinstance(value, CodeType)
    ]
    return ascii((code.co_name, code.co_code, code.co_names, constants))


def _source_mark(texts: Iterable[str]) -> dict[str, str]:
    return {"source": _hashed(texts)}


def _hashed(texts: Iterable[str]) -> str:
    return sha256("\n".join(texts).encode()).hexdigest()[:12]
