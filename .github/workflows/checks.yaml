name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          # Without micromamba, to show that these need only Go.
          - name: test
            run: make size demo test RACE=1
          - name: lint
            run: make lint
            micromamba: true
          - name: integration
            # Ubuntu's chromium is a snap, which cannot see the test's files. The runner has Chrome.
            run: sudo ln -sf "$(command -v google-chrome)" /usr/local/bin/chromium && make test-integration RACE=1
            micromamba: true
          - name: release files
            run: make release PLATFORMS=linux/amd64
            packages: buildah
            micromamba: true
          - name: faults
            run: hack/tool duckdb && sudo --preserve-env env "PATH=$PATH" make faults
            micromamba: true
          - name: Kafka
            run: make e2e-kafka SHORT=1
            packages: kcat maven
            micromamba: true
          - name: end to end
            run: kind create cluster --name dedup --wait 5m && make e2e KIND_CLUSTER=dedup
            micromamba: true
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - if: matrix.micromamba
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - if: matrix.packages
        run: sudo apt-get update && sudo apt-get install -y ${{ matrix.packages }}
      - run: ${{ matrix.run }}
