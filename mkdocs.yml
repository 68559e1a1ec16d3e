site_name: ltabayes
site_description: Bayesian latent transition analysis, with two independent samplers that check each other

nav:
  - Start here: index.md
  - Analysis:
      - Reading data: data.md
      - Models and priors: models.md
      - Fitting: fitting.md
      - Tables: results.md
      - Figures and the report: figures.md
      - The command line: command-line.md
      - From Mplus or LMest: from-mplus-and-lmest.md
  - Samplers:
      - Comparing samplers: comparing.md
      - The PyMC model: pymc.md
      - Performance: performance.md
  - Reference:
      - API: api.md
      - Architecture: architecture.md

theme:
  name: material
  font: false  # the reader's own fonts, so that a page asks no other site for any
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            members: false
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
