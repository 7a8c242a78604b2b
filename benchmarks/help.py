"""`kinegate --help` as a whole process. Usage: python -m benchmarks.help"""

import statistics
import timeit

from tests.support.commands import run

if __name__ == "__main__":
    print(f"{statistics.median(timeit.repeat(lambda: run('--help'), number=1, repeat=21)):.2f} s")
