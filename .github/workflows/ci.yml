name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # an install by git URL cannot fetch from a shallow clone
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: bash .ci/run
