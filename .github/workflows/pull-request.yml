# The tests, the linters, and a short campaign that draws the same cases every time.
name: pull request

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  ULPHOUND_ROUTE: conda

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: ci/frameworks onnxruntime mnn
      - run: ci/test
      - run: ci/readme
      - run: ci/consumers

  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: ci/lint

  campaign:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: ci/fuzz --seed 1 --cases 1000 --jobs 1 --known fuzz/ledgers/onednn --require --out out/onednn
      - if: failure() && hashFiles('out/onednn/campaign.json') != ''
        run: build/bin/ulphound report out/onednn --html out/report.html --junit out/junit.xml
      - if: failure()
        uses: actions/upload-artifact@v6
        with:
          name: campaign
          path: out
          retention-days: 14
