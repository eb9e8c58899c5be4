"""Finding the function that a study file names. For a judge, only recording does this."""

import inspect
import sys
from collections.abc import Callable
from functools import reduce
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from judgetape.core.errors import InputError, choices
from judgetape.judges.python.source import code_in

_LOADED: dict[str, bytes] = {}
"""The text from which each study's module was loaded, by its name."""


class NamedFunction(NamedTuple):
    module: str
    name: str
    folder: Path
    """The study's, which is searched before the installed packages."""

    def imported(self, place: str) -> Callable[..., Any]:
        try:
            module = self._module()
        except (Exception, SystemExit) as error:
            is_absent = isinstance(error, ModuleNotFoundError)
            if is_absent and f"{self.module}.".startswith(f"{getattr(error, 'name', '')}."):
                file = self.module.replace(".", "/")
                remedy = f"Put {file}.py in {self.folder}, or install its package."
            else:
                remedy = "Install what it needs." if is_absent else "Mend the module."
            raise InputError(
                f"{place}: {self.module} cannot be imported: {type(error).__name__}: {error}. "
                f"{remedy}"
            ) from error
        try:
            function: Any = reduce(getattr, self.name.split("."), module)
        except AttributeError:
            defined = [name for name, value in vars(module).items() if inspect.isfunction(value)]
            remedy = choices(self.name, defined) if defined else "Define it there."
            raise InputError(f"{place}: {self.module} has no {self.name!r}. {remedy}") from None
        if not callable(function):
            raise InputError(f"{place}: {self.name} cannot be called. Name a function.")
        return function  # type: ignore[no-any-return]

    def _module(self) -> ModuleType:
        folder = self.folder
        # It stays on the path, since the function may import its neighbours when it is called.
        if str(folder) not in sys.path:
            sys.path.insert(0, str(folder))
        file = folder / f"{self.module}.py"
        if not file.is_file():
            return import_module(self.module)
        # Another study's module or a library may have the same name.
        name = self.module
        if getattr(sys.modules.get(name), "__file__", str(file)) != str(file):
            name = f"{self.module} in {folder}"
        # Calls are marked with the text in the file, so that is the code that must run.
        text = file.read_bytes()
        if name in sys.modules and _LOADED.setdefault(name, text) == text:
            return sys.modules[name]
        spec = spec_from_file_location(name, file)
        assert spec is not None
        module = sys.modules[name] = module_from_spec(spec)
        try:
            exec(code_in(file), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
        _LOADED[name] = text
        return module
