"""What the daemon's benchmarks share. Run each from the checkout, as `python -m benchmarks.NAME`."""

import tempfile
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from tests.rig.bench import Bench, build


@contextmanager
def bench_of(kind=Bench, **options):
    with tempfile.TemporaryDirectory() as folder, kind(build(Path(folder)), **options) as bench:
        yield bench.launch().calibrate()


def report(name, times_s):
    print(
        f"{name:58} median {1000 * median(times_s):6.1f} ms, worst {1000 * max(times_s):6.1f} ms", flush=True
    )
