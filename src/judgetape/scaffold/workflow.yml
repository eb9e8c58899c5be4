# Replays the committed cassette and holds it to the baseline. It needs no provider key.
name: "@NAME@"
on:
  # Other branches are checked through their pull requests, so each change runs once.
  push:
    branches: [main, master]
  pull_request:
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    defaults:
      run:
        working-directory: "@FOLDER@"
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "@PYTHON@"
          cache: pip
          cache-dependency-path: "@WORKFLOW@"
      # The judgetape that wrote this file. To upgrade, change this line.
      - run: |
          pip install @REQUIREMENT@
      - run: judgetape cassette verify .
      - run: judgetape check study.toml
      - run: pytest
