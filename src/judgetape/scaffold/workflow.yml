# Replays the committed cassette and holds it to the baseline. That needs no provider key.
name: "@NAME@"
on:
  # Other branches are checked through their pull requests, so each change runs once.
  push:
    branches: [main, master]
  pull_request:
  # The job `drift` runs when you start this by hand. To run it weekly too, uncomment these.
  # schedule:
  #   - cron: "17 6 * * 1"
  workflow_dispatch:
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
      # The judgetape that wrote this file. To upgrade, change this line in both jobs.
      - run: |
          pip install @REQUIREMENT@
      - run: judgetape cassette verify .
      - run: judgetape check study.toml
      - run: pytest
  # Fails if a judge no longer behaves as the cassette does. It makes paid calls, up to the cap.
  drift:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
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
      - run: |
          pip install @REQUIREMENT@
      - run: judgetape drift study.toml -n 100 --max-cost 5
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
