"""Write the API reference from the docstrings, with pdoc: build.py FOLDER.

It fails if the reference would show a name, a parameter or a type that it does not describe.
"""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import pdoc
from gaps import gaps_in
from pdoc.doc import Class, Doc, Module

import judgetape

HERE = Path(__file__).parent
PAGES = ("judgetape", "judgetape.testing.server", HERE / "returned.py", HERE / "subclassing.py")

# These classes serve judgetape itself too, and only the members named here are for its users.
# Elsewhere, "@private" in a docstring keeps a member out.
ONLY = {
    "Call": "stage attempt messages system prompt",
    "Comparison": "id dataset context answer_a answer_b gold rationale metadata inputs cluster",
    "DiagnosisReport": "diagnosis results offers text to_json",
    "Failure": "__init__",
    "FunctionJudge": "__init__",
    "Player": "played recorded failed unplayed",
    "Price": "per_million of_tokens batch_share",
    "Protocol": "name description stages",
    "Report": "results html figures write export",
    "Scorer": "__init__",
    "Simulation": "estimates contrasts shapley grid notes to_json to_csv",
    "Stage": "name sees schema max_tokens",
}


def pruned(kind: Class) -> list[Doc]:
    """Leave `kind` with the members that users need, and return them."""
    if kind.name in ONLY:
        kept = [kind.members[name] for name in ONLY[kind.name].split()]
    else:
        kept = [
            each
            for each in kind.own_members
            if (each.name == "__init__" and kind.name == "Study")
            or not (each.name.startswith("_") or "@private" in each.docstring)
        ]
    kind.own_members = kept
    if kind.name in ONLY:
        kind.inherited_members = {}
    return kept


def shown_in(module: Module) -> Iterator[tuple[Doc, Doc]]:
    for doc in module.members.values():
        yield doc, module
        if isinstance(doc, Class):
            yield from ((member, doc) for member in pruned(doc))


# pdoc reads a module's dict, and the package loads its public names only on first use.
vars(judgetape).update({name: getattr(judgetape, name) for name in judgetape.__all__})
# pdoc only warns of a name or an annotation that it cannot resolve.
warnings.filterwarnings("error", module="pdoc")
# This alias is a string, so that pandas is not imported. The annotation is shown as it is written.
warnings.filterwarnings("ignore", "Error parsing type annotation Table ")

# pdoc caches each module, so it renders the very objects that are pruned here.
modules = map(Module.from_name, pdoc.extract.walk_specs(PAGES))
if gaps := list(gaps_in([pair for module in modules for pair in shown_in(module)])):
    sys.exit("\n".join(gaps))
pdoc.render.configure(docformat="google", show_source=False)
pdoc.pdoc(*PAGES, output_directory=Path(sys.argv[1]))
