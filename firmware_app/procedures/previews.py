"""A noise is first brought up gradually, so that the patient can object before it is played in earnest."""

from dsp.noises import summed_db_spl
from dsp.stimuli import OTHER, Ear, Swell
from firmware_app.procedures.steps import Preview, Question
from firmware_app.procedures.tracking import Sweep

_LARGEST_JUMP_DB = 10.0
_STARTLING_DB_SPL = 75.0


class Previews:
    """An ear's first noise gets a preview, and so does a loud one that is far above any that it has had."""

    def __init__(self) -> None:
        self._loudest_db_spl: dict[Ear, float] = {}

    def before(self, step: Question | Sweep) -> Preview | None:
        swell = _swell(step)
        for ear, level_db_spl in _levels_db_spl(swell).items():
            loudest_db_spl = self._loudest_db_spl.get(ear)
            if loudest_db_spl is None or level_db_spl > max(
                loudest_db_spl + _LARGEST_JUMP_DB, _STARTLING_DB_SPL
            ):
                return Preview(step.stage, step.task, swell)
        return None

    def played(self, step: Question | Preview) -> None:
        swell = step.swell if isinstance(step, Preview) else _swell(step)
        for ear, level_db_spl in _levels_db_spl(swell).items():
            self._loudest_db_spl[ear] = max(level_db_spl, self._loudest_db_spl.get(ear, level_db_spl))


def _swell(step: Question | Sweep) -> Swell:
    if isinstance(step, Sweep):  # its masker starts low and rises slowly in any case
        return Swell(step.ear, step.noises, step.other_ear)
    return Swell(step.trial.ear, step.trial.judged.noises, step.trial.judged.other_ear)


def _levels_db_spl(swell: Swell) -> dict[Ear, float]:
    sides = ((swell.ear, swell.noises), (OTHER[swell.ear], swell.other_ear))
    return {ear: summed_db_spl(noises) for ear, noises in sides if noises}
