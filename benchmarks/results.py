"""Rewrites the tables of docs/results.md, each from the script that the comment above it names."""

import argparse
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "results.md"

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scripts", nargs="+", help="such as rings, for every table of benchmarks/rings.py")
    for script in parser.parse_args().scripts:
        commands = re.findall(rf"<!-- (benchmarks/{re.escape(script)}\.py.*) -->", PAGE.read_text(encoding="utf-8"))
        if not commands:
            sys.exit(f"{PAGE} has no table of benchmarks/{script}.py")
        for command in commands:
            words = [sys.executable, *command.split()]
            table = subprocess.run(words, cwd=ROOT, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout.strip()
            print(f"{command}\n\n{table}\n", flush=True)
            before, mark, rest = PAGE.read_text(encoding="utf-8").partition(f"<!-- {command} -->")
            PAGE.write_text(f"{before}{mark}\n\n{table}\n\n{rest[rest.index('<!-- end -->') :]}", encoding="utf-8")
