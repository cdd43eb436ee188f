name: nightly campaign
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  fuzz:
    runs-on: ubuntu-latest
    timeout-minutes: 240
    strategy:
      fail-fast: false
      matrix:
        torch: ["2.13.0", "2.16.0"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install "torch==${{ matrix.torch }}" .
      - uses: actions/cache/restore@v4
        with:
          path: history
          key: history-${{ matrix.torch }}-${{ github.run_id }}
          restore-keys: history-${{ matrix.torch }}-
      - run: regional-harness fuzz --seed "$GITHUB_RUN_NUMBER" --seconds 10800 --out campaign --history history
      - uses: actions/cache/save@v4
        if: always() # above all on a red night
        with:
          path: history
          key: history-${{ matrix.torch }}-${{ github.run_id }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: campaign-torch-${{ matrix.torch }}
          path: campaign
  python:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        python: ["3.10", "3.12"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: ./run suite
  newest-torch: # some regression cases run only there
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: ./run python tools/matrix.py 2.16.0
  sweeps:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: ./run python tools/bug_claims.py
      - run: ./run tests --nightly
