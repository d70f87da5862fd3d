site_name: thermogym
site_dir: build/site
strict: true
use_directory_urls: false
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/hooks.py]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from the web
  navigation_depth: 3
extra_css: [site.css, pygments.css]

markdown_extensions:
  - mkdocs-click
  - pymdownx.highlight: { pygments_lang_class: true }
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/doctests.py]
            merge_init_into_class: true
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            members_order: source
            filters: ["!^_"]
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }

nav:
  - Home: README.md
  - Tutorials:
      - first-comparison.md
      - log-to-report.md
      - adding-a-plant.md
  - How to:
      - logs.md
      - fitting.md
      - checking.md
      - weather.md
      - controllers.md
      - benchmark.md
      - suite.md
      - export.md
      - fleets.md
      - research.md
      - studies.md
  - Environments:
      - environments.md
      - fridge.md
      - room.md
      - dx.md
  - Methods:
      - calibration.md
      - planners.md
      - validation.md
      - speed.md
  - Reference:
      - api.md
      - commands.md
      - formats.md
      - CHANGELOG.md
      - CONTRIBUTING.md
  - Shipped models: model_zoo
  - Results: benchmarks
