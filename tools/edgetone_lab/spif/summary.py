"""Results as plain text for a terminal."""

from collections.abc import Sequence

from edgetone_lab.spif.bench import Benchmark
from edgetone_lab.spif.curve import BY_CONSTRUCTION, NO_GROUND, Provenance, SpeechCurve
from edgetone_lab.spif.fitting import FittingComparison
from edgetone_lab.spif.people import AgainstPeople
from edgetone_lab.spif.speech import POSITIONS
from edgetone_lab.spif.threshold import SpeechThreshold
from edgetone_lab.spif.validation import STEP_LEVELS_DB_SPL, Validation


def describe_curve(curve: SpeechCurve) -> str:
    lines = [
        f"Simulated speech test: {_describe(curve.provenance)}",
        *_curve_lines(curve),
        "",
        *curve.notes,
        NO_GROUND,
    ]
    return "\n".join(lines)


def describe_threshold(found: SpeechThreshold) -> str:
    level = "none"
    if found.threshold_db_spl is not None:
        level = f"{found.threshold_db_spl:.1f} ± {found.standard_error_db:.1f} dB SPL"
    heading = f"Simulated speech test: {_describe(found.provenance)}"
    line = f"Threshold {condition(found.noise_db_spl)}, for half the phonemes right: {level}"
    return "\n".join([heading, line, "", *found.notes, NO_GROUND])


def describe_people(held: AgainstPeople) -> str:
    rows = [
        [
            f"Above {each.passed_hz[0]} Hz" if each.passed_hz[0] else f"Below {each.passed_hz[1]} Hz",
            f"{each.importance:.2f}",
            f"{each.share:.2f} ± {each.share_error:.2f}",
        ]
        for each in held.filtered
    ]
    lines = _table(["Speech passed", "band importance", "share of the score"], rows)
    rows = [
        [
            f"In {name}, {sum(each is not None for each in shifts.predicted)} people",
            f"{shifts.rms_error_db:.1f}",
            f"{shifts.mean_error_db:+.1f}",
            f"{shifts.rule_of_thumb_rms_error_db:.1f}",
        ]
        for name, shifts in held.shifts.items()
    ]
    if rows:
        lines += ["", *_table(["Error of the shift, dB", "RMS", "mean", "rule of thumb's RMS"], rows)]
    return "\n".join(lines)


def condition(noise_db_spl: float | None) -> str:
    return "in quiet" if noise_db_spl is None else f"in noise of {noise_db_spl:g} dB SPL"


def describe_validation(validation: Validation) -> str:
    lines = []
    for curves in validation.curves.values():
        for name, curve in curves.items():
            lines += [f"{name.capitalize()}: {_describe(curve.provenance)}", *_curve_lines(curve), ""]
    lines += _table(
        ["Normal ear, by scoring", "silence", *(f"{level} dB SPL" for level in STEP_LEVELS_DB_SPL)],
        [
            [s.scoring, *(f"{p:.1f}%" for p in (s.silence_percent, *s.percent_correct))]
            for s in validation.steps
        ],
    )
    return "\n".join([*lines, "", f"All of this is simulated. {BY_CONSTRUCTION}"])


def describe_comparison(comparison: FittingComparison) -> str:
    exam = "a simulated exam" if comparison.simulated_exam else "the exam"
    lines = [
        f"Simulated speech at {comparison.level_db_spl:g} dB SPL {condition(comparison.noise_db_spl)}, "
        f"{comparison.ear} ear of {exam}: {_describe(comparison.provenance)}",
        f"A normal ear's mean score is {comparison.normal_score:.3f}.",
    ]
    for model in comparison.model_ears:
        header = [model.title, "mean score", "less NAL-RP", "% right"]
        rows = [
            [
                row.fitting + (f" ({row.band})" if row.band else ""),
                f"{row.score:.3f} ± {row.score_error:.3f}",
                f"{row.score_less_full:+.3f} ± {row.score_less_full_error:.3f}",
                f"{row.percent_correct or 0:.0f} ± {row.percent_error or 0:.0f}",
            ]
            for row in model.fittings
        ]
        if model.silence_percent is None:
            header, rows = header[:-1], [row[:-1] for row in rows]
        else:
            rows.append(["Silence control", "", "", f"{model.silence_percent:.0f}"])
        lines += ["", *_table(header, rows)]
    return "\n".join([*lines, "", comparison.assumption, *comparison.notes, NO_GROUND])


def describe_benchmark(benchmark: Benchmark) -> str:
    rows = [
        [
            r.name,
            f"{r.cpu_s:.2f}",
            f"{r.wall_s:.2f}",
            f"{r.cost:.1f}",
            f"{r.correlation:.3f}",
            f"{r.nsim:.3f}",
        ]
        for r in benchmark.routes
    ]
    return "\n".join(
        [
            f'One neurogram of "{benchmark.word}" ({benchmark.duration_s} s), 30 CFs of 50 fibres, one core',
            *_table(["Route", "CPU s", "wall s", "cost", "r", "NSIM"], rows),
            "r and NSIM are against the plain route with another seed.",
        ]
    )


def _curve_lines(curve: SpeechCurve) -> list[str]:
    rows = [
        [
            f"{level:g}",
            f"{curve.percent_correct[i]:.1f} ± {curve.standard_error[i]:.1f}",
            *(f"{curve.by_position[position].percent_correct[i]:.0f}" for position in POSITIONS),
        ]
        for i, level in enumerate(curve.levels_db_spl)
    ]
    rows.append(["silence", f"{curve.silence_percent:.1f} ± {curve.silence_standard_error:.1f}", "", "", ""])
    lines = _table(["dB SPL", "% right", *POSITIONS], rows)
    lines.append(f"NPRT {curve.nprt:.4f}, at a PRT of {curve.prt_db_spl:g} dB SPL")
    if curve.fit:
        crossings = {percent: curve.fit.level_db_spl(percent) for percent in (50, 90)}
        reached = [
            f"{percent}% at {level:.1f} dB SPL, " for percent, level in crossings.items() if level is not None
        ]
        lines.append(f"Fitted curve: {''.join(reached)}top {curve.fit.top_percent:.0f}%")
    if any(curve.gain_db.values()):
        lines.append("Gain (Hz: dB): " + ", ".join(f"{hz}: {gain:g}" for hz, gain in curve.gain_db.items()))
    return lines


def _describe(provenance: Provenance) -> str:
    return (
        f"{provenance.scoring} scoring, {len(provenance.test_lists)} lists scored "
        f"({provenance.speech}), seed {provenance.seed}"
    )


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in (header, *rows)
    ]
