"""Edgetone maps what is alive and dead in a cochlea, from yes/no answers to tones in noise.

    exam = edgetone.Exam(ears=["right"], audiograms={"right": {500: 25, 1000: 45, 2000: 80, 4000: None}})
    while trial := exam.next_trial():
        play(trial.waveform_pa())
        exam.answer(ask_yes_or_no())
    print(exam.result().ears["right"].map)

The names in `__all__` are the library, and nothing else is promised. Each is imported when it is first used,
so that a command which needs only the record types does not wait for numpy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.5.0"
"""Raised with every change to the questions or the results, since each exam is stamped with it."""

if TYPE_CHECKING:
    from dsp.calibration import Calibration
    from dsp.earphones import Earphone, Reading, find_earphone
    from dsp.stimuli import RATE_HZ
    from edgetone.charts import plot
    from edgetone.exam import Exam
    from edgetone.files import FormatError, read_audiogram
    from edgetone.policy import Policy
    from edgetone.priors import Priors
    from edgetone.reanalysis import reanalyse
    from edgetone.records.result import Curve, EarResult, Estimate, ExamRecord, Flag, Plan, Region, Stretch
    from edgetone.sitting import ExamError
    from edgetone.sounds.presenting import Trial

__all__ = [
    "RATE_HZ", "Calibration", "Curve", "EarResult", "Earphone", "Estimate", "Exam", "ExamError", "ExamRecord",
    "Flag", "FormatError", "Plan", "Policy", "Priors", "Reading", "Region", "Stretch", "Trial",
    "find_earphone", "plot", "read_audiogram", "reanalyse",
]  # fmt: skip

_HOMES = {
    "RATE_HZ": "dsp.stimuli",
    "Calibration": "dsp.calibration",
    "Reading": "dsp.earphones",
    "Exam": "edgetone.exam",
    "ExamError": "edgetone.sitting",
    "Policy": "edgetone.policy",
    "Priors": "edgetone.priors",
    "Trial": "edgetone.sounds.presenting",
    "plot": "edgetone.charts",
    "reanalyse": "edgetone.reanalysis",
    **dict.fromkeys(("Earphone", "find_earphone"), "dsp.earphones"),
    **dict.fromkeys(("FormatError", "read_audiogram"), "edgetone.files"),
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'edgetone' has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, "edgetone.records.result")), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
