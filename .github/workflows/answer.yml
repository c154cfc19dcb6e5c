# Call this from a workflow that runs on `issues`. docs/answers.md has an example.
name: Answer a TensorRT issue

on:
  workflow_call:
    inputs:
      repository:
        description: The repository that holds trt-triage, as owner/name.
        type: string
        required: true
      ref:
        description: Its tag or commit.
        type: string
        required: true
      site:
        description: The address of its published site. With one, an answer links to the error's page.
        type: string
        default: ""

permissions:
  contents: read
  issues: write

jobs:
  answer:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    # Two quick edits must not race to post two comments.
    concurrency: trt-triage-${{ github.event.issue.number }}
    steps:
      - uses: actions/checkout@v7
        with:
          repository: ${{ inputs.repository }}
          ref: ${{ inputs.ref }}
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install .
      # The issue's text stays in the event's file, and never reaches a shell.
      - run: trt-triage answer "$GITHUB_EVENT_PATH"
        env:
          GH_TOKEN: ${{ github.token }}
          TRT_TRIAGE_SITE: ${{ inputs.site }}
