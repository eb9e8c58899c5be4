"""Write the API reference from the docstrings, with pdoc: build.py FOLDER."""

import sys
import warnings
from pathlib import Path

import pdoc

import judgetape

# pdoc reads a module's dict, and the package loads its public names only on first use.
vars(judgetape).update({name: getattr(judgetape, name) for name in judgetape.__all__})
# pdoc only warns of a name or an annotation that it cannot resolve.
warnings.filterwarnings("error", module="pdoc")
# This alias is a string, so that pandas is not imported. The annotation is shown as it is written.
warnings.filterwarnings("ignore", "Error parsing type annotation Table ")

pdoc.render.configure(docformat="google", show_source=False)
pdoc.pdoc(
    "judgetape",
    "judgetape.testing.server",
    Path(__file__).with_name("returned.py"),
    output_directory=Path(sys.argv[1]),
)
