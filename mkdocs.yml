site_name: zoospore
site_dir: build/site
strict: true
use_directory_urls: false
theme:
  name: readthedocs
  navigation_depth: 2
hooks: [tools/api_reference.py]
extra_css: [style.css]
markdown_extensions:
  - toc: {permalink: "#"}
validation:
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Start here: index.md
  - Guides:
      - guides/migrate.md
      - guides/first-model.md
      - guides/language-model.md
      - guides/gpu.md
      - guides/several-devices.md
      - guides/slow-steps.md
      - guides/export.md
  - Reference:
      - API: reference/api/index.md
      - reference/settings.md
      - reference/concurrency.md
      - graph-mode.md
      - training.md
      - data.md
      - files.md
      - export.md
      - gpu.md
      - distributed.md
      - sharding.md
      - debugging.md
      - profiling.md
      - custom-operators.md
      - map-tensors.md
      - rewrite.md
      - differences.md
      - coverage.md
      - libraries.md
      - performance.md
  - Design:
      - architecture.md
      - glossary.md
      - adding-an-operator.md
      - adding-a-pass.md
      - adding-a-back-end.md
not_in_nav: reference/api/*
