name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4

      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"

      # Ubuntu packages Chromium only as a snap, and the runner's Chrome serves as well.
      - name: Provide a browser for the report's tests
        run: |
          if ! command -v chromium && chrome=$(command -v google-chrome); then
            mkdir -p "$RUNNER_TEMP/bin"
            ln -s "$chrome" "$RUNNER_TEMP/bin/chromium"
            echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
          fi

      # The runner has no reference data. With CI=false, the tests that need it are skipped.
      - name: Lint and test
        run: CI=false .ci/run
        env:
          # Optional: an index with CPU builds of torch. Without one, pip takes the default build,
          # whose CUDA libraries fill several GB, so it keeps no second copy in its cache.
          PIP_EXTRA_INDEX_URL: ${{ vars.TORCH_CPU_INDEX_URL }}
          PIP_NO_CACHE_DIR: "1"
