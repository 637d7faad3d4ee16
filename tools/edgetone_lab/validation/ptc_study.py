"""The Fast PTC beside the two edge searches, on the same dead ears."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from dsp.scales import Floats, to_cam
from edgetone import Exam
from edgetone.records.request import DEFAULT_TESTS
from edgetone.records.result import ExamRecord, Ptc
from edgetone.sounds.steps import Entry
from edgetone.stages.ptc.stage import FastPtc
from edgetone_lab.validation.markdown import picture, table
from edgetone_lab.validation.marking import Job
from edgetone_lab.workers import run_all

_SHARE_OF_EARS = 4
"""A Fast PTC costs ten searches to simulate, so it is run on one ear in this many."""
_TIPS = {
    "reference tip": "tip_hz",
    "moving average": "moving_average_tip_hz",
    "quadratic": "quadratic_tip_hz",
}


def study(ears: int, seed: int, folder: Path) -> str:
    jobs = [Job("dead", seed, number) for number in range(ears // _SHARE_OF_EARS)]
    true_hz = np.array([job.case.edge_hz for job in jobs], float)
    robust, searched_s = zip(*run_all(_with_ptc, jobs, "Fast PTC"), strict=True)
    published = run_all(Job.run, [replace(job, method="published") for job in jobs], "Published")
    searches = {"robust": (robust, searched_s), "published": (published, [r.duration_s for r in published])}
    rows = []
    for method, (records, times_s) in searches.items():
        edges_hz = [edge.estimate_hz if (edge := r.ears["right"].edge) else None for r in records]
        rows.append(_row(f"Screen and search, {method}", edges_hz, true_hz, times_s))
    ptcs = [record.ears["right"].ptc for record in robust]
    ptcs_s = [r.duration_s - s for r, s in zip(robust, searched_s, strict=True) if r.ears["right"].ptc]
    for name, field in _TIPS.items():
        rows.append(_row(f"Fast PTC, {name}", [getattr(ptc, field, None) for ptc in ptcs], true_hz, ptcs_s))
    header = ("", "No result", "RMS error, Cam", "Mean error, Cam", "Within 0.3 Cam", "Minutes")
    return f"""## The Fast PTC

{len(jobs)} dead ears, tracked after the robust search by a slow hand that sometimes loses the tone.

{table(header, rows)}

{picture(_examples(ptcs, true_hz), folder, "ptc", "Six Fast PTCs")}
"""


def _with_ptc(job: Job) -> tuple[ExamRecord, float]:
    """The exam, and the seconds to the end of its search."""
    starts_s = []

    def observe(exam: Exam, _: Entry) -> None:
        if isinstance(exam.stage, FastPtc):
            starts_s.append(exam.duration_s)

    record = job.run(observe, tests=(*DEFAULT_TESTS, "ptc"))
    return record, min(starts_s, default=record.duration_s)


def _row(name: str, found_hz: Sequence[int | None], true_hz: Floats, times_s: Sequence[float]) -> list[str]:
    errors_cam = to_cam(np.array(found_hz, float)) - to_cam(true_hz)
    errors_cam = errors_cam[~np.isnan(errors_cam)]
    figures = ("", "", "")
    if errors_cam.size:
        rms_cam, close = np.sqrt(np.mean(errors_cam**2)), np.mean(np.abs(errors_cam) <= 0.3)
        figures = (f"{rms_cam:.2f}", f"{errors_cam.mean():+.2f}", f"{close:.0%}")
    failed = f"{len(found_hz) - errors_cam.size} of {len(found_hz)}"
    return [name, failed, *figures, f"{np.mean(times_s) / 60:.1f}"]


def _examples(ptcs: Sequence[Ptc | None], true_hz: Floats) -> Figure:
    figure = Figure(figsize=(10, 5.6), layout="constrained")
    figure.suptitle("The first simulated Fast PTCs: the masker's level at each reversal", fontsize="medium")
    shown = [(ptc, edge_hz) for ptc, edge_hz in zip(ptcs, true_hz, strict=True) if ptc]
    for axes, (ptc, edge_hz) in zip(figure.subplots(2, 3).ravel(), shown, strict=False):
        for sweep in ptc.sweeps:
            colour = {"up": "black", "down": "#0072B2"}[sweep.direction] if sweep.used else "0.8"
            axes.plot(sweep.track.freq_hz, sweep.track.values, color=colour, linewidth=0.8)
        axes.plot(ptc.signal_hz, ptc.signal_db_spl, "k*")
        axes.axvline(edge_hz, color="#D55E00")
        if ptc.tip_hz:
            axes.axvline(ptc.tip_hz, color="black", linestyle=":")
        axes.set_title(f"Tip at {ptc.tip_hz} Hz" if ptc.tip_hz else "No clear tip", fontsize="small")
    figure.supxlabel(
        "Masker frequency (Hz). Black: up. Blue: down. Grey: not used. Orange: true edge. Star: signal.",
        fontsize="medium",
    )
    figure.supylabel("Level (dB SPL)", fontsize="medium")
    return figure
