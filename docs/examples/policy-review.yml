# Checks and tests the policies in policies/, and comments on a pull request with what its change
# lets through. Copy it to .github/workflows/, and set the repository variable POLICYEVAL_SOURCE to
# what pip should install: git+https://HOST/OWNER/policyeval@COMMIT.
#
# A pull request is untrusted. Its files are read as data and never run, and none of its text
# (title, body, branch name) is put into a script. Do not change the event to pull_request_target.
#
# A file in policies/accepted/ lets a looser change pass, and the change's author can write one.
# So require a code owner's review, dismiss approvals on a new push, and put in .github/CODEOWNERS:
#   /policies/accepted/  @OWNER/TEAM
#   /.github/            @OWNER/TEAM
name: Policy review

on:
  pull_request:
    paths: ["policies/**"]

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: policy-review-${{ github.event.pull_request.number }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      # Before the checkout, so that no file of the pull request can take part in it.
      - name: Install policyeval
        env:
          SOURCE: ${{ vars.POLICYEVAL_SOURCE }}
        run: pip install "${SOURCE:?set the repository variable POLICYEVAL_SOURCE}"

      # HEAD is the pull request merged into its base, so HEAD^1 is the base. Its history shows
      # which acceptances have been used.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false

      - name: Check and test
        run: |
          policyeval fmt --check policies
          policyeval check policies
          if [ -n "$(find policies -name '*.test.y*ml' -o -name '*.test.json')" ]; then
            policyeval test policies
          else
            echo "::notice::No test cases yet: those of NAME.cedar go in NAME.test.yaml beside it."
          fi

      # Fails unless it is proved that nothing more gets through, or the change is accepted: the
      # report says how. Add `--corpus FILE` to measure the change on your own scenarios as well.
      - name: Compare with the base
        if: ${{ !cancelled() }}
        run: |
          policyeval diff --base 'HEAD^1' policies --format markdown \
            --fail-on looser --accepted policies/accepted |
            tee "$RUNNER_TEMP/review.md" >> "$GITHUB_STEP_SUMMARY"

      # A fork's token cannot write, so there the job summary is the only copy.
      - name: Comment
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          if [ -s "$RUNNER_TEMP/review.md" ]; then
            head -c 65000 "$RUNNER_TEMP/review.md" |
              gh pr comment "$NUMBER" --edit-last --create-if-none --body-file -
          fi
