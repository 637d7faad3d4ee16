"""The targets of the robust method, beside the published one on the same ears."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from edgetone_lab.validation.markdown import picture, table, verdict
from edgetone_lab.validation.runs import Accuracy, Run, cohort, share

_TRIALS = np.arange(5, 101)
_COLOURS = {"robust": "#0072B2", "published": "#D55E00"}


def supplied_study(ears: int, seed: int, folder: Path) -> str:
    robust, published = cohort("dead", ears, seed), cohort("dead", ears, seed, "published")
    cross, live = cohort("cross", ears, seed), cohort("live", ears, seed)
    questions, minutes = np.mean([run.questions for run in robust]), _minutes(robust)
    effort = [
        (
            "Questions to a dead ear, screen and search",
            "mean 70 or fewer",
            f"{questions:.1f}",
            verdict(questions <= 70),
        ),
        ("Their time", "5 min or less", f"{minutes:.1f} min", verdict(minutes <= 5)),
    ]
    called = [run for run in robust if run.result.edge]
    groups = {
        "robust": called,
        "robust, roex ears": [run for run in called if run.case.ears["right"].cochlea == "roex"],
        "robust, Chen ears": [run for run in called if run.case.ears["right"].cochlea == "chen"],
        "robust, spread of 8 to 12 dB": [run for run in called if run.case.habits.spread_db >= 8],
        "robust, other ear normal": [run for run in cross if run.result.edge],
        "published": [run for run in published if run.result.edge],
    }
    return f"""## The edge, from a supplied audiogram

{table(("", "Target", "Simulated", ""), [*effort, *_accuracy_rows(robust, published, cross, live)])}

The RMS errors are compared on the ears that both methods call dead.

{
        table(
            (
                "Ears called dead",
                "Number",
                "Questions",
                "Minutes",
                "RMS error, Cam",
                "Within 0.3 Cam",
                "Interval holds",
                "Median width, Cam",
            ),
            [_summary(name, runs) for name, runs in groups.items() if runs],
        )
    }

{picture(_against_trials(robust, published), folder, "trials", "Error and coverage against scored trials")}
"""


def measured_study(ears: int, seed: int, _: Path) -> str:
    robust, cross, live = (cohort(kind, ears, seed, measured=True) for kind in ("dead", "cross", "live"))
    published = cohort("dead", ears, seed, "published", measured=True)
    questions, minutes = np.mean([run.questions for run in robust]), _minutes(robust)
    effort = [
        ("From nothing to an edge", "7.5 min or less", f"{minutes:.1f} min", verdict(minutes <= 7.5)),
        ("Questions in screen and search", "mean 70 or fewer", f"{questions:.1f}", verdict(questions <= 70)),
    ]
    close = Accuracy.of([run for run in robust if run.result.edge]).close
    return f"""## The edge, from nothing

The same ears, with the audiogram measured and nothing known of the other ear. {close:.0%} of the edges are
within 0.3 Cam.

{table(("", "Target", "Simulated", ""), [*effort, *_accuracy_rows(robust, published, cross, live)])}
"""


def _accuracy_rows(
    robust: Sequence[Run], published: Sequence[Run], cross: Sequence[Run], live: Sequence[Run]
) -> list[tuple[str, str, str, str]]:
    pairs = [pair for pair in zip(robust, published, strict=True) if all(run.result.edge for run in pair)]
    ours, theirs = (Accuracy.of([pair[side] for pair in pairs]).rms_cam for side in (0, 1))
    accuracy = Accuracy.of([run for run in robust if run.result.edge])
    found, found_crossed = share(robust, "dead_region"), share(cross, "dead_region")
    flagged, cleared = share(live, "dead_region"), share(live, "no_dead_region_found")
    rows = [
        ("RMS error of the edge", f"published's {theirs:.2f} Cam or less", f"{ours:.2f} Cam", ours <= theirs),
        (
            "90% interval holds the truth",
            "85 to 95%",
            f"{accuracy.coverage:.1%}",
            0.85 <= accuracy.coverage <= 0.95,
        ),
        ("Its median width", "1.2 Cam or less", f"{accuracy.width_cam:.2f} Cam", accuracy.width_cam <= 1.2),
        ("Dead ears called `dead_region`", "90% or more", f"{found:.1%}", found >= 0.9),
        ("The same, with a normal other ear", "80% or more", f"{found_crossed:.1%}", found_crossed >= 0.8),
        ("Steep live ears called `dead_region`", "3% or less", f"{flagged:.1%}", flagged <= 0.03),
        ("Steep live ears called `no_dead_region_found`", "80% or more", f"{cleared:.1%}", cleared >= 0.8),
    ]
    return [(name, target, figure, verdict(met)) for name, target, figure, met in rows]


def _minutes(runs: Sequence[Run]) -> float:
    return float(np.mean([run.duration_s for run in runs])) / 60


def _summary(name: str, runs: Sequence[Run]) -> tuple[object, ...]:
    accuracy = Accuracy.of(runs)
    return (
        name,
        len(runs),
        f"{np.mean([run.questions for run in runs]):.0f}",
        f"{_minutes(runs):.1f}",
        f"{accuracy.rms_cam:.2f}",
        f"{accuracy.close:.0%}",
        f"{accuracy.coverage:.0%}",
        f"{accuracy.width_cam:.2f}",
    )


def _against_trials(robust: Sequence[Run], published: Sequence[Run]) -> Figure:
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    error, close, coverage = figure.subplots(1, 3)
    for method, runs in (("robust", robust), ("published", published)):
        called = [run for run in runs if run.result.edge]
        last = np.quantile([len(run.estimates) for run in called], 0.9)
        trials = _TRIALS[last >= _TRIALS]
        steps = [Accuracy.of(called, int(count)) for count in trials]
        error.plot(trials, [step.rms_cam for step in steps], color=_COLOURS[method], label=method)
        close.plot(trials, [100 * step.close for step in steps], color=_COLOURS[method])
        coverage.plot(trials, [100 * step.coverage for step in steps], color=_COLOURS[method])
    coverage.axhspan(85, 95, color="0.9", zorder=0)
    error.set(ylabel="RMS error of the edge (Cam)", ylim=(0, 1.2))
    close.set(ylabel="Within 0.3 Cam (%)", ylim=(0, 100))
    coverage.set(ylabel="90% interval holds the truth (%)", ylim=(0, 100))
    error.legend(frameon=False)
    figure.supxlabel("Scored trials", fontsize="medium")
    figure.suptitle(
        "Simulated dead ears. A search that has stopped keeps its last estimate.", fontsize="medium"
    )
    return figure
