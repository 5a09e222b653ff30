site_name: hepfit
site_description: Fast binned likelihood fits and limits for particle physics
strict: true
use_directory_urls: false # so that the site also works from a folder
hooks: [scripts/mkdocs_hooks.py] # the home page, the navigation, the API reference and formulas
extra_css: [docs/site.css]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

validation:
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn

markdown_extensions:
  - pymdownx.arithmatex: { generic: true }
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_options: { warn_unknown_params: false }
            members_order: source
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_root_full_path: false
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true
