# Entries are only read here. Nothing that an entry names is run.
name: Leaderboard

on:
  push:
    branches: [main]
  pull_request:
    paths: ["leaderboard/**", "api/cli/board.py", "docs/**", "mkdocs.yml", ".github/workflows/leaderboard.yml"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
          cache: pip
          cache-dependency-path: pyproject.toml
      - run: pip install '.[docs]'
      - name: Build the manual
        run: mkdocs build --strict
      - name: Validate the entries and build the site
        run: kenyon board leaderboard/entries --strict --all --html build/site --csv build/site/board.csv
      - uses: actions/upload-pages-artifact@v5
        with:
          path: build/site

  publish:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5
