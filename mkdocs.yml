site_name: kenyon
site_description: Continual-learning benchmarks, brain-inspired agents, baselines and a leaderboard
site_dir: build/manual
theme:
  name: readthedocs
  highlightjs: false
extra_css: [manual.css]
exclude_docs: |
  *.py
  __pycache__/
  results/**/*.md
validation:
  anchors: warn
  omitted_files: warn
nav:
  - index.md
  - tutorial.md
  - classifier.md
  - Tasks: [classes.md, benchmarks.md, scenes.md, data.md]
  - Results: [standard.md, reruns.md]
  - Your own method: [agents.md, networks.md, suites.md, avalanche.md, leaderboard.md]
  - Agents: [mushroom-body.md, mb-plus.md, connectome-agent.md, baselines.md, closed-form.md, plastic.md, plastic-plus.md, fly-filter.md]
  - Reproductions: [mushroom-paper.md, connectome.md, plasticity-paper.md]
  - Reference: [reference.md, entries.md, speed.md, architecture.md]
