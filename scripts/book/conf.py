"""Sphinx's settings for the site. scripts/build_site.py gathers the sources."""

import inspect
from pathlib import Path

from docutils import nodes

from zslcore.course.pages import STYLE, mathml

project = html_title = "zslcore"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc", "sphinx_copybutton"]

html_theme = "furo"
html_static_path = [str(STYLE), "site.css"]
html_css_files = [STYLE.name, "site.css"]
html_show_copyright = html_copy_source = False
html_math_renderer = "mathml"
highlight_language = "text"
smartquotes = False

nb_execution_mode = "off"  # the committed notebooks hold their outputs
nb_merge_streams = True
myst_enable_extensions = ["dollarmath", "amsmath"]
myst_dmath_double_inline = True
myst_heading_anchors = 4

templates_path = [str(Path(__file__).with_name("templates"))]
default_role = "literal"
autodoc_typehints = "none"  # the docstrings give the types
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"


def write_formula(translator, node):
    translator.body.append(mathml(node.astext(), display=isinstance(node, nodes.math_block)))
    raise nodes.SkipNode


def skip_foreign_members(app, what, name, member, skip, options):
    """List what zslcore defines, inherited or not, and none of scikit-learn's plumbing, such as set_fit_request."""
    function = getattr(member, "fget", None) or getattr(member, "__func__", None) or getattr(member, "func", member)
    is_ours = inspect.isfunction(function) and function.__module__.startswith("zslcore")
    return skip or not is_ours


def setup(app):
    app.add_html_math_renderer("mathml", (write_formula, None), (write_formula, None))
    app.connect("autodoc-skip-member", skip_foreign_members)
