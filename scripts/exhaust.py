"""Search every small council: python scripts/exhaust.py [--seats 4] [--rounds 2]."""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor

from consensus.faults import Violation
from consensus.faults.simulator.exhaustive import exhaust, small_settings


def search(settings):
    began = time.process_time()
    try:
        return exhaust(settings).steps, time.process_time() - began, None
    except Violation as violation:
        return 0, 0, str(violation)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seats", type=int, default=4)
    parser.add_argument("--rounds", type=int, choices=(1, 2), default=2)
    parser.add_argument("--workers", type=int, help="by default, one for each core")
    options = parser.parse_args()
    with ProcessPoolExecutor(options.workers) as pool:
        for seats in range(1, options.seats + 1):
            for rounds in range(1, options.rounds + 1):
                steps, seconds, violations = zip(*pool.map(search, small_settings(seats, rounds)), strict=True)
                if violation := next(filter(None, violations), None):
                    raise SystemExit(violation)
                print(
                    f"seats={seats} rounds={rounds}: {len(steps)} settings, {sum(steps):,} steps, no violation, "
                    f"{sum(seconds):.0f} s of CPU",
                    flush=True,
                )


if __name__ == "__main__":
    main()
