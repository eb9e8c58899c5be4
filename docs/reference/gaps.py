"""Find what the reference shows without describing it."""

import inspect
import re
from collections.abc import Iterator

from pdoc.doc import Class, Doc, Function, Variable

# The docstrings that use these spell out their values or keys.
_EXPLAINED_IN_PLACE = {"AnalysisOptions", "Choice", "NamedFunction"}


def gaps_in(shown: list[tuple[Doc, Doc]]) -> Iterator[str]:
    """`shown` has each name of the reference, with the module or class that holds it."""
    classes = {doc.name for doc, _ in shown if isinstance(doc, Class)} | _EXPLAINED_IN_PLACE
    for doc, holder in shown:
        # A class's docstring may describe its fields, and the parameters of its constructor.
        is_part_of_class = isinstance(doc, Variable) or doc.name == "__init__"
        around = _named_in(holder.docstring) if is_part_of_class else set()
        if not (_own_docstring(doc) or doc.name in {*around, "__init__"}):
            yield f"{doc.fullname} has no description."
        if isinstance(doc, Function):
            wanted = set(doc.signature.parameters) - {"self", "cls"}
            for name in sorted(wanted - around - _named_in(doc.docstring)):
                yield f"{doc.fullname} does not describe its parameter `{name}`."
        if any(line.count("`") % 2 for line in doc.docstring.replace("```", "").splitlines()):
            yield f"{doc.fullname} has a line break within backticks, which pdoc may garble."
        for name in sorted(_classes_in(doc) - classes):
            yield f"{doc.fullname} takes or gives a {name}, which the reference lacks."


def _own_docstring(doc: Doc) -> str:
    """A class would otherwise pass on its base's docstring, or on one that Python made up."""
    if isinstance(doc, Class):
        own = inspect.cleandoc(vars(doc.obj).get("__doc__") or "")
        return "" if own.startswith(f"{doc.name}(") else own
    return doc.docstring


def _named_in(docstring: str) -> set[str]:
    """The words that stand in backticks, or before the colon of an argument."""
    return {a or b for a, b in re.findall(r"`(\w+)|^ +\**(\w+):", docstring, re.MULTILINE)}


def _classes_in(doc: Doc) -> set[str]:
    if isinstance(doc, Function):
        return set(re.findall(r"judgetape[\w.]*\.(\w+)", str(doc.signature)))
    return set(re.findall(r"judgetape[\w.]*\.(\w+)", getattr(doc, "annotation_str", "")))
