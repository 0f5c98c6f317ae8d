site_name: vqa-zoo
site_dir: build/site
use_directory_urls: false # so that it opens from a folder too
exclude_docs: |
  reference.py
  images/README.md
theme:
  name: material
  font: false # which would come from another host
  features: [content.code.copy, navigation.footer, search.highlight]
nav:
  - Start: index.md
  - Data: data.md
  - Models: models.md
  - Train, fit and sweep: training.md
  - Evaluate and benchmark: evaluation.md
  - Ask, serve and share: asking.md
  - Results: results.md
  - Extend: extending.md
  - Reference: reference.md
markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true }
validation:
  anchors: warn
  unrecognized_links: warn
