"""Loading a study's protocols, and settling which judge is run under which."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from judgetape.core.errors import InputError, choices
from judgetape.judges.judge import Judge
from judgetape.judges.python.importing import NamedFunction
from judgetape.protocols.function import function_protocol
from judgetape.protocols.protocol import Protocol, load_protocol, protocol_of
from judgetape.protocols.variants.loading import load_variants
from judgetape.study.settings import JudgeProtocols, StudySettings


def load_protocols(
    file: StudySettings, judges: Mapping[str, Judge], path: Path
) -> tuple[list[Protocol], dict[str, set[str]]]:
    """All that any judge is run under, and each judge's by name. A variant goes with its base."""
    brought = {judge.own_protocol for judge in judges.values() if judge.own_protocol}
    loader = _ProtocolLoader(path.parent, brought, file.variants)
    listed = loader.load(file.protocols, f"{path}: protocols")
    followed = {}
    for name, judge in judges.items():
        place = f"{path}: judges.{name}"
        if judge.own_protocol:
            if judge.protocols is not None:
                raise InputError(f"{place}: a scorer takes no prompts. Take `protocols` out.")
            followed[name] = [judge.own_protocol]
        elif judge.protocols is not None:
            own_list = JudgeProtocols.checked({"protocols": judge.protocols}, place).protocols
            followed[name] = loader.load(own_list, f"{place}: protocols")
        elif listed:
            followed[name] = listed
        else:
            raise InputError(f'{path}: protocols: none is for {name}. Add one, as "standard".')
    used = {protocol for protocols in followed.values() for protocol in protocols}
    if not used:
        raise InputError(f"{path}: every judge has protocols = []. Give one of them a protocol.")
    protocols = [protocol for protocol in (*loader.loaded, *brought) if protocol in used]
    names = [protocol.name for protocol in protocols]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"{path}: protocols: two are called {twice!r}. Drop or rename one.")
    readers = [name for name, judge in judges.items() if not judge.own_protocol]
    protocols += load_variants(file.variants, protocols, readers, file.seed, path)
    return protocols, {name: {protocol.name for protocol in followed[name]} for name in judges}


class _ProtocolLoader:
    """Loads each protocol once, whether a list gives it by its name or as it was first given."""

    def __init__(self, folder: Path, brought: Iterable[Protocol], variants: Iterable[str]) -> None:
        self._folder = folder
        self._implied = {*(protocol.name for protocol in brought), *variants}
        self._given: list[tuple[Any, Protocol]] = []

    @property
    def loaded(self) -> list[Protocol]:
        return [protocol for _, protocol in self._given]

    def load(self, entries: Sequence[Any], place: str) -> list[Protocol]:
        earlier, protocols = self._given.copy(), []
        for number, entry in enumerate(entries, 1):
            found = next(
                (protocol for given, protocol in earlier if entry in (given, protocol.name)), None
            )
            if found is None and not (isinstance(entry, str) and entry in self._implied):
                try:
                    found = self._read(entry, number)
                except InputError as error:
                    raise InputError(f"{place}: {error}") from None
                self._given.append((entry, found))
            protocols += [found] if found else []
        return protocols

    def _read(self, entry: Any, number: int) -> Protocol:
        if isinstance(entry, dict):
            return protocol_of(entry, f"table {number}")
        if callable(entry):
            return function_protocol(entry)
        module, _, name = entry.partition(":")
        if name and not entry.lower().endswith(".toml"):
            module = module.removesuffix(".py")
            return function_protocol(
                NamedFunction(module, name, self._folder.resolve()).imported(entry)
            )
        return load_protocol(entry, self._folder)


def check_answerers(judge: str, protocol: Protocol, roster: Mapping[str, Judge]) -> None:
    """Raise unless each stage's judge exists, and can answer the stages that it is given."""
    names = {stage: stage.judge or judge for stage in protocol.stages}
    for stage, name in names.items():
        if stage.judge and (name not in roster or roster[name].own_protocol):
            prompted = [name for name, other in roster.items() if not other.own_protocol]
            raise InputError(
                f"protocol {protocol.name!r}: stage {stage.name!r}: the study has no judge "
                f"{name!r} that takes prompts. {choices(name, prompted)}"
            )
    for name in dict.fromkeys(names.values()):
        stages = tuple(stage for stage in protocol.stages if names[stage] == name)
        # A simulated judge needs the stages before its own, to know what it is reading.
        is_whole = stages == protocol.stages or roster[name].simulated
        roster[name].check_protocol(protocol if is_whole else replace(protocol, stages=stages))
