site_name: kenyon
site_description: Continual-learning benchmarks, brain-inspired agents, baselines and a leaderboard
site_dir: build/site/manual  # `kenyon board --html build/site` builds the leaderboard around it
use_directory_urls: false
theme:
  name: material
  font: false  # nothing is loaded from other hosts
  features: [navigation.tabs, navigation.sections, navigation.footer, toc.integrate, content.code.copy, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: teal}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal}
extra_css: [manual.css]
hooks: [docs/hooks/manual.py]  # also adds the Leaderboard link to the nav
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_signature_annotations: true
            separate_signature: true
            merge_init_into_class: true
            members_order: source
            docstring_style: null
            filters: ["!^_"]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}
exclude_docs: |
  *.py
  __pycache__/
  results/**/*.md
validation:
  anchors: warn
  omitted_files: warn
nav:
  - Guides:
      - Start here: index.md
      - Tutorial: tutorial.md
      - coming-from.md
      - agents.md
      - data.md
      - classifier.md
      - networks.md
      - suites.md
      - leaderboard.md
      - avalanche.md
      - connectome.md
      - architecture.md
  - Reference:
      - reference.md
      - api.md
      - entries.md
      - ranking.md
      - Tasks: [classes.md, benchmarks.md, scenes.md]
      - Class agents: [baselines.md, closed-form.md, mushroom-body.md]
      - Scene agents: [plastic.md]
  - Results:
      - standard.md
      - class-results.md
      - scene-results.md
      - speed.md
      - Our agents: [mb-plus.md, mb-pixels.md, plastic-plus.md, plastic-sparse.md, fly-filter.md]
      - Reproductions: [reruns.md, mushroom-paper.md, connectome-results.md, plasticity-paper.md]
