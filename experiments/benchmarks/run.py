"""Speed against the peers, and memory, all in one run: `make bench`."""

from __future__ import annotations

import argparse
import json
import tempfile
from pathlib import Path

from experiments.benchmarks import flights, growth, scoring, stages
from experiments.benchmarks.harness import Bench
from spanwatch.files import writable_folder, write_file
from spanwatch.progress import core_count

BENCHMARKS = [
    flights.detection,
    flights.start_up,
    stages.hog,
    stages.genetic_search,
    stages.svm_scoring,
    stages.selective_search,
    flights.deep,
    flights.paper,
    scoring.evaluation,
    growth.growth,
    growth.memory,
]


def _rounded(number: str) -> float:
    return float(f"{float(number):.3g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder that holds data/")
    parser.add_argument("--peers", type=Path, required=True, help="Python with peers.txt installed")
    parser.add_argument("--only", nargs="*", choices=[job.__name__ for job in BENCHMARKS])
    args, file = parser.parse_args(), writable_folder("build") / "benchmarks.json"
    figures = json.loads(file.read_bytes()) if args.only and file.exists() else {}
    with tempfile.TemporaryDirectory() as scratch:
        for job in BENCHMARKS:
            if not args.only or job.__name__ in args.only:
                own = writable_folder(Path(scratch, job.__name__))
                bench = Bench(args.shared / "data", args.peers, own)
                figures[job.__name__] = json.loads(json.dumps(job(bench)), parse_float=_rounded)
                print(job.__name__, figures[job.__name__], flush=True)
                write_file(file, json.dumps(figures | {"cores": core_count()}, indent=1) + "\n")


if __name__ == "__main__":
    main()
