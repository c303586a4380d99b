# Runs the base branch's agent beside the pull request's, on the pull request's tasks, and judges the
# suite's gate. Copy it to .github/workflows/, and set SUITE, AGENT and the key that the agent needs.
# The Compare step fails on an established loss. The gate's `must_pass` and `min_pass_rate` fail the run step.
name: Compare with the base branch

on: pull_request

permissions:
  contents: read

concurrency:
  group: compare-${{ github.ref }}
  cancel-in-progress: true

env:
  SUITE: evals
  AGENT: support

jobs:
  compare:
    # A fork's pull request gets no secrets, so it could not call the model.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          # The merge with the base branch, and its two parents.
          fetch-depth: 2
          persist-credentials: false
      - name: Put the base branch outside the checkout
        run: git worktree add --detach "$RUNNER_TEMP/base" HEAD^1
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install the cleanstage that the suite pins
        run: pip install -r "$SUITE/requirements-ci.txt"

      - name: Name the bakes
        id: bakes
        run: |
          key=$(cleanstage bake "$SUITE" --key)
          echo "key=$key" >> "$GITHUB_OUTPUT"
      - uses: actions/cache/restore@v4
        id: restored
        with:
          path: ${{ runner.temp }}/bakes.tar
          key: ${{ steps.bakes.outputs.key }}
      - name: Load the bakes
        if: steps.restored.outputs.cache-hit == 'true'
        run: cleanstage bake "$SUITE" --load "$RUNNER_TEMP/bakes.tar"
      - name: Bake
        if: steps.restored.outputs.cache-hit != 'true'
        run: cleanstage bake "$SUITE" --save "$RUNNER_TEMP/bakes.tar"
      - uses: actions/cache/save@v4
        if: steps.restored.outputs.cache-hit != 'true'
        with:
          path: ${{ runner.temp }}/bakes.tar
          key: ${{ steps.bakes.outputs.key }}
      # Entries are named by their content, so an old cache is safe: only edited tasks are audited again.
      - uses: actions/cache@v4
        with:
          path: ~/.cache/cleanstage/audits
          key: cleanstage-audits-${{ github.job }}-${{ github.sha }}
          restore-keys: cleanstage-audits-

      # One run interleaves the two agents, so that an outage hits both.
      - name: Run both agents
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: >-
          cleanstage run "$SUITE" --agent "base=$RUNNER_TEMP/base/$SUITE:$AGENT" --agent "$AGENT"
          --repeats 3 --out results/run --junit results/run.xml
      # Add `--inconclusive warn` while the suite is too small for its margin.
      - name: Compare
        if: ${{ !cancelled() && hashFiles('results/run/manifest.json') != '' }}
        run: >-
          cleanstage compare results/run:base "results/run:$AGENT"
          --junit results/compare.xml --markdown results/compare.md
      - name: Report
        if: ${{ !cancelled() && hashFiles('results/run/manifest.json') != '' }}
        run: cleanstage report results/run --out results/report.html
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: comparison
          path: results
