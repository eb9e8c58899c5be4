"""The interactions of one of vcrpy's YAML files, one at a time, so that memory stays small."""

from collections import ChainMap
from collections.abc import Iterator
from typing import Any, TextIO

import yaml
from vcr.serializers import yamlserializer

_MERGE = object()
"""The key `<<`, whose value has further keys."""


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
    """Texts, lists and mappings are built here, since PyYAML's way through nodes is slow."""
    event = loader.peek_event()
    kind = type(event)
    if kind is not yaml.AliasEvent and event.tag is None and event.anchor is None:
        if kind is yaml.MappingStartEvent:
            return _next_mapping(loader)
        if kind is yaml.SequenceStartEvent:
            loader.get_event()
            items = []
            while type(loader.peek_event()) is not yaml.SequenceEndEvent:
                items.append(_next_value(loader))
            loader.get_event()
            return items
        # Unless it is quoted, its first character says whether it may be a number, a date or such.
        if event.style or event.value[:1] not in loader.yaml_implicit_resolvers:
            return loader.get_event().value
    node = loader.compose_node(None, None)
    return _MERGE if node.tag == "tag:yaml.org,2002:merge" else loader.construct_document(node)


def _next_mapping(loader: _Loader) -> dict[Any, Any]:
    loader.get_event()
    mapping = {}
    while type(loader.peek_event()) is not yaml.MappingEndEvent:
        key = _next_value(loader)
        mapping[key] = _next_value(loader)
    loader.get_event()
    if _MERGE in mapping:
        merged = mapping.pop(_MERGE)
        return dict(ChainMap(mapping, *(merged if isinstance(merged, list) else [merged])))
    return mapping
