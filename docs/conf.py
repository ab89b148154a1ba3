"""Sphinx's settings. The site's source is the repository's root, so that links work in both."""

import re
import runpy
from pathlib import Path

import atrxr

project = "atrxr"
release = atrxr.__version__
root_doc = "README"
include_patterns = ["*.md", "docs/*.md", "examples/*.md"]

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 4
default_role = "code"
autodoc_member_order = "bysource"
maximum_signature_line_length = 88
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"atrxr {release}"
html_extra_path = ["index.html"]
html_show_copyright = False
html_copy_source = False


def navigation(readme):
    """Return a hidden table of contents, of the pages that the README lists under "Manual"."""
    pages = re.findall(r"\]\(([^)]+)\.md\)", readme.partition("\n## Manual\n")[2])
    return "\n".join(["", "```{toctree}", ":hidden:", *dict.fromkeys(pages), "```"])


def complete(app, name, source):
    """Add what only the site can show: the navigation, and the API's docstrings in full."""
    if name == root_doc:
        source[0] += navigation(source[0])
    if name == "docs/api":
        source[0] = runpy.run_path(Path(app.confdir, "make_api.py"))["site_page"]()


def setup(app):
    app.connect("source-read", complete)
