# Copy this to .github/workflows/tests.yml in the repository that holds your lab.yaml and your tests.
name: tests

on: [push, pull_request]

permissions:
  contents: read

jobs:
  twins:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      matrix:
        seed: [0, 1, 2]  # three chips
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - run: pip install torch --index-url https://download.pytorch.org/whl/cpu
      # requirements.txt names pytest, and the lightloop that your lab uses: lightloop @ git+<its URL>@<a tag>
      - run: pip install -r requirements.txt
      - run: pytest --lightloop-seed ${{ matrix.seed }}
