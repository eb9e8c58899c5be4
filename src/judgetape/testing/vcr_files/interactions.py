"""The interactions of one of vcrpy's YAML files, one at a time, so that memory stays small."""

from collections.abc import Iterator
from typing import Any, TextIO

import yaml
from vcr.serializers import yamlserializer


class _Loader(yamlserializer._CassetteLoader, yaml.composer.Composer):  # type: ignore[misc]
    """vcrpy's safe loader, which can also compose a single node."""


def interactions_in(stream: TextIO) -> Iterator[Any]:
    loader = _Loader(stream)  # type: ignore[call-arg]
    loader.anchors = {}
    has_interactions = False
    for start in (yaml.StreamStartEvent, yaml.DocumentStartEvent, yaml.MappingStartEvent):
        _expect(loader, start)
    while not loader.check_event(yaml.MappingEndEvent):
        if _next_value(loader) != "interactions":
            loader.compose_node(None, None)
            continue
        has_interactions = True
        _expect(loader, yaml.SequenceStartEvent)
        while not loader.check_event(yaml.SequenceEndEvent):
            yield _next_value(loader)
        loader.get_event()
    if not has_interactions:
        raise LookupError("interactions")


def _expect(loader: _Loader, kind: type) -> None:
    if not isinstance(loader.get_event(), kind):
        raise TypeError("it has another shape")


def _next_value(loader: _Loader) -> Any:
    return loader.construct_document(loader.compose_node(None, None))
