"""Runs the model in worker processes, and keeps every result on disk.

A result is a function of its job alone, spike trains included. So the number of workers changes nothing,
and a run that was interrupted goes on from what the cache holds.
"""

import hashlib
import io
import multiprocessing
import os
import resource
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from threadpoolctl import threadpool_limits

from edgetone.records.audiogram import Audiogram
from edgetone_lab.spif import SpifError, nerve
from edgetone_lab.spif.aid import UNAIDED, Aid
from edgetone_lab.spif.cochlea import CFS_HZ, NORMAL, Channel, Channels, fit_channel, wanted_losses_db
from edgetone_lab.spif.neurogram import BIN_S, fibre_rates, spiking_neurograms
from edgetone_lab.spif.speech import Word
from edgetone_lab.spif.stimulus import LEAD_S, Noise, at_eardrum

REVISION = 3
"""Part of every cache key. Raise it with any change to how a neurogram or a hair-cell fit is computed."""

SpikeRole = Literal["reference", "test", "baseline", "control"]
"""Each role has its own spike trains. `baseline` and `control` are both without speech."""

PRESENTATIONS: dict[SpikeRole, int] = {"reference": 64, "test": 32, "baseline": 64, "control": 32}
"""Tuned: enough to bring silence under 10% right."""

_T = TypeVar("_T")
_Outcome = tuple[bytes, float, float]
"""A result, the CPU seconds it took, and the peak megabytes of the process that made it."""


@dataclass(frozen=True, eq=False)
class NeurogramJob:
    """One word heard by one ear. Without a level, it is silence as long as the word, or the noise alone."""

    role: SpikeRole
    word: Word | None
    seed: int
    level_db_spl: float | None = None
    cochlea: Channels = NORMAL
    aid: Aid = UNAIDED
    noise: Noise | None = None
    calibrated: bool = False

    def neurograms(self) -> NDArray[np.float16]:
        """They begin with the word."""
        rates = fibre_rates(
            at_eardrum(self.word, self.level_db_spl, self.aid, self.noise, self.calibrated), self.cochlea
        )
        lead = round(LEAD_S / BIN_S) if self.noise else 0
        name = self.word.name if self.word else ""
        rng = np.random.default_rng(int(_digest(self.seed, self.role, name, self._level), 16))
        return spiking_neurograms(rates[..., lead:], PRESENTATIONS[self.role], rng).astype(np.float16)

    def identity(self) -> str:
        sound = self.word and self.word.digest, self._level, self.noise and self.noise.digest, self.calibrated
        return _digest(self.role, PRESENTATIONS[self.role], self.seed, sound, self.cochlea, self.aid)

    @property
    def _level(self) -> float | None:
        return None if self.level_db_spl is None else float(self.level_db_spl)


class Cost(msgspec.Struct):
    """What this run had to compute. `peak_mb` is the resident memory of the largest worker."""

    computed: int = 0
    cpu_s: float = 0.0
    peak_mb: float = 0.0


class Simulator:
    def __init__(self, cache: Path, workers: int) -> None:
        self._model = f"{REVISION}-{nerve.model_version()}"
        self._cache = cache
        self.workers = workers
        self.cost = Cost()
        self._pool: ProcessPoolExecutor | None = None
        try:
            cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise self._unwritable(error) from error

    def fit(self, audiogram: Audiogram, normal_db_hl: float = 0.0) -> Channels:
        """`normal_db_hl` is the threshold that the healthy model stands for."""
        losses_db = [
            db if db is None or db < 0 else max(db - normal_db_hl, 0) for db in wanted_losses_db(audiogram)
        ]
        wanted = list(zip(CFS_HZ, losses_db, strict=True))
        tasks = {self._path(_digest(pair), "json"): partial(_fit_bytes, *pair) for pair in wanted}
        self._run("Hair-cell fits", tasks)
        return tuple(self._read(path, task, _decode_channel) for path, task in tasks.items())

    def prepare(self, jobs: Iterable[NeurogramJob]) -> None:
        """Computes whichever of the jobs the cache lacks."""
        self._run("Neurograms", {self._path(job.identity(), "npy"): partial(_job_bytes, job) for job in jobs})

    def neurograms(self, job: NeurogramJob) -> NDArray[np.float32]:
        """Spikes/s by presentation, channel and frame."""
        return self._read(self._path(job.identity(), "npy"), partial(_job_bytes, job), _decode_array)

    def _path(self, identity: str, suffix: str) -> Path:
        return self._cache / f"{self._model}-{identity}.{suffix}"

    def _read(self, path: Path, task: Callable[[], bytes], decode: Callable[[bytes], _T]) -> _T:
        try:
            return decode(path.read_bytes())
        except (OSError, ValueError, EOFError):  # not there yet, or cut short by a power loss
            self._keep(path, *_timed(task))
            return decode(path.read_bytes())

    def _run(self, title: str, tasks: Mapping[Path, Callable[[], bytes]]) -> None:
        missing = {path: task for path, task in tasks.items() if not path.exists()}
        if not missing:
            return
        with _progress(title, len(tasks) - len(missing), len(tasks)) as advance:
            for path, outcome in self._compute(missing):
                self._keep(path, *outcome)
                advance()

    def _compute(self, tasks: Mapping[Path, Callable[[], bytes]]) -> Iterator[tuple[Path, _Outcome]]:
        if self.workers == 1:
            yield from ((path, _timed(task)) for path, task in tasks.items())
            return
        context = multiprocessing.get_context("spawn")
        self._pool = self._pool or ProcessPoolExecutor(self.workers, context, _start_worker)
        paths = {}
        try:
            paths = {self._pool.submit(_timed, task): path for path, task in tasks.items()}
            for future in as_completed(paths):
                yield paths.pop(future), future.result()
        except BrokenProcessPool as error:
            raise SpifError(
                "A worker died, perhaps for want of memory. Run the command again, with fewer --workers: "
                "it goes on from the cache."
            ) from error
        finally:
            for future in paths:
                future.cancel()

    def _keep(self, path: Path, data: bytes, cpu_s: float, peak_mb: float) -> None:
        try:
            with tempfile.NamedTemporaryFile(dir=self._cache, suffix=".part", delete=False) as part:
                part.write(data)
            Path(part.name).replace(path)
        except OSError as error:
            raise self._unwritable(error) from error
        self.cost = Cost(self.cost.computed + 1, self.cost.cpu_s + cpu_s, max(self.cost.peak_mb, peak_mb))

    def _unwritable(self, error: OSError) -> SpifError:
        return SpifError(
            f"Cannot write to the cache {self._cache} ({error.strerror}). Name another folder with --cache."
        )


@contextmanager
def _progress(title: str, done: int, total: int) -> Iterator[Callable[[], None]]:
    """A bar on a terminal; elsewhere a line at each tenth. Both go to standard error."""
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, disable=not console.is_terminal, refresh_per_second=2) as bar:
        task = bar.add_task(title, completed=done, total=total)

        def advance() -> None:
            nonlocal done
            done += 1
            bar.advance(task)
            if not console.is_terminal and 10 * done // total > 10 * (done - 1) // total:
                console.out(f"{title}: {done} of {total}")

        yield advance


def _digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:32]


def _job_bytes(job: NeurogramJob) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, job.neurograms())
    return buffer.getvalue()


def _decode_array(data: bytes) -> NDArray[np.float32]:
    return np.asarray(np.load(io.BytesIO(data)), dtype=np.float32)


def _fit_bytes(cf_hz: float, loss_db: float | None) -> bytes:
    return msgspec.json.encode(fit_channel(cf_hz, loss_db))


def _decode_channel(data: bytes) -> Channel:
    return msgspec.json.decode(data, type=Channel)


def _timed(task: Callable[[], bytes]) -> _Outcome:
    start_s = time.process_time()
    data = task()
    return data, time.process_time() - start_s, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def _start_worker() -> None:
    """Ctrl-C is the parent's to handle, and a worker does not outlive a parent that was killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threadpool_limits(1)

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
