"""The published method on ears that obey its model, and the paper's figures redone on ears that do not."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import gmean

from dsp.scales import Floats, to_cam, to_hz
from edgetone import Exam
from edgetone.inference.attention import entropy_bits
from edgetone.sounds.steps import Entry
from edgetone.stages.published.model import PLACE_STEP_CAM, EdgeBelief, hit_probability
from edgetone.stages.published.search import BACKGROUND, SCORED_TRIALS, SmartDrt
from edgetone_lab.validation.markdown import picture, table
from edgetone_lab.validation.marking import Job
from edgetone_lab.workers import run_all

_EARS = 14
_RUNS = 3
_SETTLED_CAM = 0.3


@dataclass
class Trace:
    """A published run. Beliefs and posteriors are before the first scored trial, and after each."""

    edge_hz: float
    true_spread_db: float
    beliefs: list[EdgeBelief] = field(default_factory=list)
    spreads_db: list[float] = field(default_factory=list)
    surprise: Floats = field(default_factory=lambda: np.empty(0))
    queried_bits: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def modes_hz(self) -> Floats:
        return to_hz([belief.mode_cam for belief in self.beliefs])


def own_model_study(ears: int, seed: int) -> str:
    jobs = [Job("paper", seed, number, "published") for number in range(ears)]
    traces = [trace for trace in run_all(_trace, jobs, "Its own model") if trace]
    errors_cam = np.abs([to_cam(trace.modes_hz) - to_cam(trace.edge_hz) for trace in traces])
    final = [(trace.beliefs[-1].estimate, trace.edge_hz) for trace in traces]
    held = np.mean([found.low_hz <= true_hz <= found.high_hz for found, true_hz in final])
    rows = [
        *((f"Within 0.3 Cam after {n} trials", f"{np.mean(errors_cam[:, n] <= 0.3):.1%}") for n in (50, 100)),
        ("90% interval holds", f"{held:.1%}"),
        ("Trials to settle (the paper: 33)", f"{np.mean([_trials_to_settle(t) for t in traces]):.1f}"),
    ]
    return f"""## The published method on its own model

{len(traces)} of {ears} ears that obey the paper's model failed the screen and were searched.

{table(("", "Simulated"), rows)}
"""


def figures_study(ears: int, seed: int, folder: Path) -> str:
    numbers = range(min(ears // 2, _EARS))
    jobs = [
        [Job("dead", seed, n, method, repeat=r) for n in numbers for r in range(_RUNS)]
        for method in ("published", "robust")
    ]
    traces = run_all(_trace, jobs[0], "Three runs, published")
    published_ratios = _by_ear([t.modes_hz[-1] / t.edge_hz if t else np.nan for t in traces])
    found = [record.ears["right"].edge for record in run_all(Job.run, jobs[1], "Three runs, robust")]
    true_hz = _by_ear([job.case.edge_hz or np.nan for job in jobs[1]])
    robust_ratios = _by_ear([edge.estimate_hz if edge else np.nan for edge in found]) / true_hz
    whole = [trace for trace in traces if trace]
    rows = [
        ("The paper, on people", "1.08"),
        ("published, simulated", f"{_repeatability(published_ratios):.2f}"),
        ("robust, simulated", f"{_repeatability(robust_ratios):.2f}"),
    ]
    return f"""## The paper's figures, redone

{len(numbers)} dead ears, each tested three times.

{table(("Largest over smallest of three estimates", "Geometric mean over ears"), rows)}

{picture(_figure_2(whole[0]), folder, "figure-2", "The belief after 0, 20, 50 and 100 trials")}

{picture(_figure_4(published_ratios, robust_ratios), folder, "figure-4", "Three estimates an ear")}

{picture(_figure_5(traces), folder, "figure-5", "The estimated spread of each ear")}

{picture(_figure_6(whole), folder, "figure-6", "Three measures of the fit against the number of trials")}
"""


def _trials_to_settle(trace: Trace) -> int:
    cams = to_cam(trace.modes_hz[1:])
    away = np.flatnonzero(np.abs(cams - cams[-1]) > _SETTLED_CAM + 0.01)
    return int(away[-1]) + 2 if away.size else 1


def _trace(job: Job) -> Trace | None:
    """None if the screen led to no search."""
    trace, posteriors = Trace(job.case.edge_hz or 0.0, job.case.habits.spread_db), []
    searches: list[SmartDrt] = []

    def observe(exam: Exam, _: Entry) -> None:
        if isinstance(exam.stage, SmartDrt):
            searches[:] = [exam.stage]
        if searches and len((search := searches[0]).scored) == len(trace.beliefs):
            trace.beliefs.append(search.model.belief())
            posteriors.append(search.model.posterior.copy())
            if len(search.scored) in (30, SCORED_TRIALS):
                trace.spreads_db.append(search.spread_db() or 0.0)

    job.run(observe)
    if not searches:
        return None
    search, posterior = searches[0], np.array(posteriors)
    bands = [band for a in search.scored if (band := a.judged.band)]
    maskers = to_cam([band.centre_hz for band in bands]), [band.level_db_spl for band in bands]
    hit = hit_probability(search.model.margin_db(*maskers, BACKGROUND))
    predicted = posterior @ hit
    heard = np.array([answered.heard for answered in search.scored])
    trace.surprise = -np.log(np.where(heard, predicted, 1 - predicted)).mean(axis=1)
    trace.queried_bits = np.diagonal(entropy_bits(predicted) - posterior @ entropy_bits(hit)).copy()
    return trace


def _by_ear(values: Sequence[float]) -> Floats:
    return np.array(values, float).reshape(-1, _RUNS)


def _repeatability(ratios: Floats) -> float:
    complete = ratios[~np.isnan(ratios).any(axis=1)]
    return float(gmean(complete.max(axis=1) / complete.min(axis=1)))


def _figure(title: str, width: float = 7.0) -> Figure:
    figure = Figure(figsize=(width, 3.4), layout="constrained")
    figure.suptitle(title, fontsize="medium")
    return figure


def _figure_2(trace: Trace) -> Figure:
    figure = _figure("After figure 2: the belief about the edge in one simulated run (published)")
    axes = figure.subplots()
    for trials, style in ((0, ":"), (20, "--"), (50, "-."), (100, "-")):
        belief = trace.beliefs[trials]
        density = belief.probability / PLACE_STEP_CAM
        axes.plot(belief.place_cam, density, style, color="black", label=f"{trials} trials")
    axes.axvline(float(to_cam(trace.edge_hz)), color="#D55E00", label="true edge")
    axes.set(xlabel="Edge (Cam)", ylabel="Probability density (1/Cam)")
    axes.legend(frameon=False)
    return figure


def _figure_4(published: Floats, robust: Floats) -> Figure:
    figure = _figure("After figure 4: three simulated runs an ear", 10)
    ears = np.arange(1, len(published) + 1)
    panels = figure.subplots(1, 2, sharey=True)
    for axes, title, ratios in zip(panels, ("published", "robust"), (published, robust), strict=True):
        for run, marker in enumerate("os^"):
            axes.plot(ears, ratios[:, run], marker, color="black", fillstyle="none")
        axes.axhline(1, color="0.6", linewidth=0.8)
        axes.set(title=title, xlabel="Ear", xticks=ears)
    panels[0].set_ylabel("Estimate / true edge")
    return figure


def _figure_5(traces: Sequence[Trace | None]) -> Figure:
    figure = _figure("After figure 5: the estimated spread, median and range of three simulated runs")
    axes = figure.subplots()
    for ear in range(len(traces) // _RUNS):
        runs = [trace for trace in traces[ear * _RUNS : (ear + 1) * _RUNS] if trace]
        if runs:
            low, middle, high = np.quantile([trace.spreads_db for trace in runs], [0, 0.5, 1], axis=0)
            at, reach = [ear + 0.8, ear + 1.2], (middle - low, high - middle)
            bars = axes.bar(at, middle, 0.4, yerr=reach, color=["white", "0.6"], edgecolor="black")
            (truth,) = axes.plot(ear + 1, runs[0].true_spread_db, "D", color="#D55E00", markersize=4)
    figure.legend(
        [*bars, truth], ["30 trials", "100 trials", "true"], loc="outside right center", frameon=False
    )
    axes.set(xlabel="Ear", ylabel="Spread (dB)", ylim=(0, 25), xticks=range(1, len(traces) // _RUNS + 1))
    return figure


def _figure_6(traces: Sequence[Trace]) -> Figure:
    figure = _figure("After figure 6: mean and standard deviation over simulated runs (published)", 10)
    ratios = [np.exp(np.abs(np.log(trace.modes_hz / trace.modes_hz[-1])))[1:] for trace in traces]
    measures = {
        "Negative log probability a trial": [trace.surprise[1:] for trace in traces],
        "Ratio to the final estimate": ratios,
        "Information queried (bit)": [trace.queried_bits for trace in traces],
    }
    trials = np.arange(1, SCORED_TRIALS + 1)
    for axes, (label, values) in zip(figure.subplots(1, 3), measures.items(), strict=True):
        mean, sd = np.mean(values, axis=0), np.std(values, axis=0)
        axes.fill_between(trials, mean - sd, mean + sd, color="0.85")
        axes.plot(trials, mean, color="black")
        axes.set(xlabel="Scored trials", ylabel=label)
    return figure
