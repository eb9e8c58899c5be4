# Replays the committed cassette and holds it to the baseline. It needs no provider key.
name: judgetape
on: [push, pull_request]
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      # judgetape is installed from its repository. Set the repository variable JUDGETAPE_SOURCE
      # to what you gave pip, such as git+https://HOST/OWNER/judgetape@COMMIT.
      - run: pip install "${JUDGETAPE_SOURCE:?set this repository variable}"
        env:
          JUDGETAPE_SOURCE: ${{ vars.JUDGETAPE_SOURCE }}
      - run: judgetape check study.toml
      - run: pytest
