# Rebuilds what is stale, asks the gate, and registers the model from the main branch.
name: Model

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: model-${{ github.ref }}

jobs:
  model:
    runs-on: ubuntu-latest # the data are synthetic
    defaults:
      run:
        shell: bash
    timeout-minutes: 180
    env:
      DVC_REMOTE_URL: ${{ vars.DVC_REMOTE_URL }}
      AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
      AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
      MLFLOW_TRACKING_URI: ${{ secrets.MLFLOW_TRACKING_URI }}
      MLFLOW_TRACKING_USERNAME: ${{ secrets.MLFLOW_TRACKING_USERNAME }}
      MLFLOW_TRACKING_PASSWORD: ${{ secrets.MLFLOW_TRACKING_PASSWORD }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          fetch-depth: 2
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install
        run: |
          make install
          echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
      - name: Pull
        run: |
          if [ -n "$DVC_REMOTE_URL" ]; then
            dvc remote add --local --default --force ci "$DVC_REMOTE_URL"
          fi
          if [ -n "$(dvc remote list)" ]; then
            # What the remote lacks, Reproduce makes or names.
            dvc pull --allow-missing || true
            dvc fetch --type metrics --all-commits || true
          fi
          [ -d data ] || steadyslide demo data
      - name: Reproduce
        run: dvc repro
      - name: Gate
        run: |
          status=0
          steadyslide gate || status=$?
          cat reports/gate.md >> "$GITHUB_STEP_SUMMARY"
          before="$(git rev-parse --verify --quiet HEAD~ || git rev-parse HEAD)"
          printf '\n## Metrics against the previous commit\n\n' >> "$GITHUB_STEP_SUMMARY"
          dvc metrics diff --md "$before" >> "$GITHUB_STEP_SUMMARY"
          exit "$status"
      - name: Register
        if: github.ref == 'refs/heads/main' && github.event_name != 'pull_request'
        run: |
          if [ -n "$(dvc remote list)" ]; then
            dvc push
          fi
          steadyslide register
