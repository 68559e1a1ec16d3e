"""The manual's settings. From the repository's root: `sphinx-build -c docs . site/html`.

The root is the source folder, so that a link between pages, notebooks and code is the same here as
in the repository. The pages are plain Markdown; what only Sphinx needs is added as they are read.
"""

import logging
import sys
from pathlib import Path

import ltabayes

sys.path.insert(0, str(Path(__file__).parent / "_site"))
logging.basicConfig()  # before a colour scheme turns on every library's chatter

project, release, author = "ltabayes", ltabayes.__version__, "The ltabayes developers"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "plain_pages"]

root_doc = "docs/index"
include_patterns = ["CHANGELOG.md", "docs", "docs/*.md", "notebooks", "notebooks/*.ipynb"]
include_patterns += ["notebooks/README.md"]
sidebar = {
    "Analysis": [
        "data",
        "gallery",
        "models",
        "fitting",
        "maximum-likelihood",
        "results",
        "continuous-time",
        "distal",
        "surveys",
        "figures",
        "command-line",
        "from-mplus-and-lmest",
    ],
    "Samplers": ["comparing", "arviz", "pymc", "performance"],
    "Lessons": ["Overview </notebooks/README>", "/notebooks/[0-9]*"],
    "Reference": ["mathematics", "api", "architecture", "/CHANGELOG"],
}

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "off"  # the stored outputs; the tests run the notebooks
nb_code_prompt_show, nb_code_prompt_hide = "Show the code", "Hide the code"

default_role = "literal"  # a docstring's `name`, as in Markdown
autodoc_typehints = "none"  # the docstrings give the types, with shapes
add_module_names = False
toc_object_entries_show_parents = "hide"
napoleon_use_ivar, napoleon_use_rtype, napoleon_use_param = True, False, False

html_theme, html_title = "furo", project
html_show_copyright = html_copy_source = False
html_static_path, html_css_files = ["_site/manual.css"], ["manual.css"]
html_extra_path = ["_site/index.html"]
