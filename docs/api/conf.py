"""Sphinx's settings for the front page and the Python reference. tools/api_docs runs it."""

import ast
import os
import re
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx import addnodes

PACKAGE = Path(__file__).parents[2] / "python/kiln"

project = "Kiln"
release = os.environ["KILN_API_VERSION"]
html_title = f"Kiln {release} API reference"
html_theme = "furo"
html_show_copyright = False
html_copy_source = False
default_role = "code"  # Docstrings put code between single backticks.
maximum_signature_line_length = 88

# AutoAPI parses the package and its stub, so the extension module need not be built.
extensions = ["sphinx.ext.autodoc", "autoapi.extension"]
autoapi_dirs = [str(PACKAGE)]
autoapi_generate_api_docs = False
autodoc_default_options = {"undoc-members": True, "show-inheritance": True}
autodoc_member_order = "groupwise"
python_use_unqualified_type_names = True


def exported_names() -> list[str]:
    for node in ast.parse((PACKAGE / "__init__.py").read_text()).body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
            return list(ast.literal_eval(node.value))
    raise LookupError("the package kiln has no __all__")


def skip_unexported(_app: Any, _what: str, name: str, member: Any, *_: Any) -> bool | None:
    """AutoAPI's directives list all that a module imports, whatever its __all__ says."""
    is_hidden = member.id == f"kiln.{name}" and name not in exported_names()
    return True if is_hidden else None


def use_public_names(_app: Any, _domain: str, _kind: str, content: Any) -> None:
    """Links a type such as kiln._native.Artifact to kiln.Artifact."""
    for node in content.parent.findall(addnodes.pending_xref):
        if private := re.fullmatch(r"(?:kiln\.)?_\w+\.(\w+)", node["reftarget"]):
            node["reftarget"] = f"kiln.{private[1]}"
            node[:] = [nodes.Text(private[1])]


def setup(app: Any) -> None:
    app.connect("autodoc-skip-member", skip_unexported)
    app.connect("object-description-transform", use_public_names)
