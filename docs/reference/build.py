"""Write the API reference from the docstrings, with pdoc: build.py FOLDER.

It fails if the reference would show a name, a parameter or a type that it does not describe.
"""

import re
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
    kind.own_members, kind.inherited_members = kept, {}
    kind.members = {each.name: each for each in kept}
    for each in kept:
        each.docstring = re.sub(r"^Alias for field number \d+", "", each.docstring)
    return kept


def shown_in(module: Module) -> Iterator[tuple[Doc, Doc]]:
    for doc in module.members.values():
        yield doc, module
        if isinstance(doc, Class):
            yield from ((member, doc) for member in pruned(doc))


def linked(html: str, pages: dict[str, str], root: str) -> str:
    """Link each class to its page. pdoc looks for one only in the packages above its module."""

    def link(match: re.Match[str]) -> str:
        name = match["dotted"] or match["quoted"]
        if name not in pages:
            return match[0]
        anchor = f'<a href="{root}{pages[name]}.html#{name}">{name}</a>'
        return anchor if match["dotted"] else f"<code>{anchor}</code>"

    # In a signature, each word and each dot of a name is highlighted apart.
    dot = r'(?:\.|</span><span class="o">\.</span><span class="n">)'
    dotted = rf"(?<=[>\[ ])judgetape(?:{dot}[a-z_]+)+{dot}(?P<dotted>[A-Z]\w+)"
    return re.sub(rf"{dotted}|<code>(?P<quoted>\w+)</code>", link, html)


# pdoc reads a module's dict, and the package loads its public names only on first use.
vars(judgetape).update({name: getattr(judgetape, name) for name in judgetape.__all__})
# pdoc only warns of a name or an annotation that it cannot resolve.
warnings.filterwarnings("error", module="pdoc")
# This alias is a string, so that pandas is not imported. The annotation is shown as it is written.
warnings.filterwarnings("ignore", "Error parsing type annotation Table ")

# pdoc caches each module, so it renders the very objects that are pruned here.
modules = map(Module.from_name, pdoc.extract.walk_specs(PAGES))
shown = [pair for module in modules for pair in shown_in(module)]
if gaps := list(gaps_in(shown)):
    sys.exit("\n".join(gaps))
folder = Path(sys.argv[1])
pdoc.render.configure(docformat="google", show_source=False)
pdoc.pdoc(*PAGES, output_directory=folder)
pages = {doc.name: it.fullname.replace(".", "/") for doc, it in shown if isinstance(doc, Class)}
for path in folder.rglob("*.html"):
    root = "../" * (len(path.relative_to(folder).parts) - 1)
    path.write_text(linked(path.read_text("utf-8"), pages, root), "utf-8")
