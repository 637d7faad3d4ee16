"""Audiograms from FHIR R4: a panel with components, or one Observation a threshold, in a bundle or not.

A threshold's LOINC code gives its ear and frequency, whatever its label says and whichever system is named
beside it: published examples get both wrong. The label is read only where there is no such code.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec.structs import replace

from dsp.stimuli import Ear
from edgetone.files import cells, loinc
from edgetone.files.cells import NO_RESPONSE, Level
from edgetone.files.entries import Collector, Curve, EnteredThresholds, Whose
from edgetone.files.labels import label
from edgetone.files.text import FormatError, at, quoted
from edgetone.records.audiogram import Origin

MAX_BUNDLE_DEPTH = 8

_Json = dict[str, Any]


def read_fhir(documents: list[_Json], collector: Collector) -> None:
    resources = [each for document in documents for each in _resources(document, "", 1)]
    is_ours = any("Edgetone" in _texts(resource, "deviceName.name") for resource, _ in resources)
    patients, panels, exams = dict[str, Whose](), dict[str, _Json](), dict[str, int]()
    # A threshold that is also listed elsewhere is still by bone, so those panels come last.
    for resource, names in sorted(resources, key=lambda each: _is_bone_panel(each[0])):
        results = list(map(_last_part, _texts(resource, "result.reference")))
        members = map(_last_part, _texts(resource, "hasMember.reference"))
        panels |= dict.fromkeys([*members, *results] if _is_bone_panel(resource) else members, resource)
        exams |= dict.fromkeys(results, id(resource))
        if resource["resourceType"] == "Patient" and names:
            ids = _texts(resource, "identifier.value") or names[:1]
            patients |= dict.fromkeys(names, Whose(ids[0], aliases=tuple(ids), person=names[0]))
    dates: dict[int | None, str] = {}
    observations = [each for each in resources if each[0]["resourceType"] == "Observation"]
    for number, (observation, names) in enumerate(observations, 1):
        parts = [observation, *_path(observation, "component")]
        if not any(_place(part) or _uncomfortable(part) for part in parts):
            continue
        panel = next((panels[name] for name in names if name in panels), {})
        date = _date(observation) or _date(panel)
        if is_ours and panel:  # One exam's ears may have been measured on different days.
            date = dates.setdefault(exams.get(_text(panel, "id"), id(panel)), _date(panel) or date)
        source = _patient(observation if "subject" in observation else panel, patients)
        where = f"Observation {quoted(names[0]) if names else number}"
        read = partial(_read_observation, observation, panel, where, is_ours)
        collector.add(replace(source, date=date), read)
    if documents and not collector.is_used:
        what = "FHIR in which no Observation has the LOINC code of a hearing threshold"
        collector.passed_over[what] = False


def _path(element: _Json, path: str) -> list[Any]:
    """As in FHIRPath, every value at a path such as `code.coding.code`, through any arrays on the way."""
    found = [element]
    for name in path.split("."):
        if not all(isinstance(each, dict) for each in found):
            raise FormatError(f"the FHIR is not valid at {path}: it needs an object there")
        values = [each[name] for each in found if each.get(name) not in (None, "")]
        found = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return found


def _texts(element: _Json, *paths: str) -> list[str]:
    return [cells.cell_text(value) for path in paths for value in _path(element, path)]


def _text(element: _Json, *paths: str) -> str:
    return next(iter(_texts(element, *paths)), "")


def _wordings(element: _Json, concept: str) -> list[str]:
    return _texts(element, f"{concept}.text", f"{concept}.coding.display")


def _resources(resource: _Json, url: str, depth: int) -> Iterator[tuple[_Json, list[str]]]:
    """Each resource, with the names by which others may refer to it."""
    if depth > MAX_BUNDLE_DEPTH:
        raise FormatError(f"the bundles are nested more than {MAX_BUNDLE_DEPTH} deep")
    if not _text(resource, "resourceType"):
        raise FormatError("the FHIR holds a resource with no resourceType")
    yield resource, list(filter(None, (_text(resource, "id"), _last_part(url), url)))
    for inner in _path(resource, "contained"):
        yield from _resources(inner, "", depth + 1)
    for entry in _path(resource, "entry"):
        for inner in _path(entry, "resource"):
            yield from _resources(inner, _text(entry, "fullUrl"), depth + 1)


def _last_part(address: str) -> str:
    return address.partition("/_history/")[0].rpartition("/")[2].removeprefix("#")


def _date(observation: _Json) -> str:
    return _text(observation, "effectiveDateTime", "effectiveInstant", "effectivePeriod.start")


def _patient(observation: _Json, patients: dict[str, Whose]) -> Whose:
    if address := _text(observation, "subject.reference"):
        return patients.get(address) or patients.get(_last_part(address)) or Whose(_last_part(address))
    return Whose(_text(observation, "subject.identifier.value", "subject.display"))


def _is_bone_panel(resource: _Json) -> bool:
    is_result = resource.get("resourceType") in ("Observation", "DiagnosticReport")
    return is_result and loinc.BONE_PANEL in _texts(resource, "code.coding.code")


def _read_observation(
    observation: _Json, panel: _Json, where: str, is_ours: bool, found: EnteredThresholds
) -> None:
    if "HTEST" in _texts(observation, "meta.security.code"):
        found.note("The file is marked as test data, such as a simulated exam's.")
    methods = _wordings(observation, "method") + _wordings(panel, "method")
    withdrawn = {_text(observation, "status"), _text(panel, "status")} & {"entered-in-error", "cancelled"}
    unsure = [text for text in methods if label(text).other_curves and label(text).says("air")]
    for index, part in enumerate([observation, *_path(observation, "component")]):
        if not (place := _place(part)):
            if (name := _uncomfortable(part)) and not _path(part, "component") + _path(part, "hasMember"):
                found.pass_over(f"{where}, {quoted(name)}, which names no ear and tone", True)
            continue
        texts = [text for each in (part, observation, panel) for text in _wordings(each, "code")] + methods
        others = [t for t in texts if label(t).other_curves - {"bone"}]
        is_uncomfortable = any(label(text).names_uncomfortable for text in others)
        # A panel of air and bone conduction leaves the matter to its parts.
        bone = any("bone" in each.other_curves and not each.says("air") for each in map(label, texts))
        bone |= _is_bone_panel(observation) or _is_bone_panel(panel)
        others = [t for t in others if bone or label(t).unknown or not label(t).is_uncomfortable]
        if why := [*withdrawn, *unsure, *others]:
            found.pass_over(f"an Observation marked {quoted(why[0])}", is_uncomfortable)
            continue
        curve: Curve = "uncomfortable" if is_uncomfortable else "bone" if bone else "air"
        here = f"{where}, component {index}" if index else where
        with found.judging(curve):
            with at(here):
                level = _level(part, methods)
                point = level.at(place[1]) if level else None
            if point:
                found.add(place[0], point, here, curve)
            if is_ours and curve == "air":
                found.origins[place[0]] = Origin(measured_on=_date(observation))


def _uncomfortable(part: _Json) -> str:
    """Its name, if that is of uncomfortable levels."""
    return next((text for text in _wordings(part, "code") if label(text).names_uncomfortable), "")


def _place(part: _Json) -> tuple[Ear, int] | None:
    for code in _texts(part, "code.coding.code"):
        if code in loinc.THRESHOLDS:
            return loinc.THRESHOLDS[code]
    for text in _wordings(part, "code"):
        found = label(text)
        names_curve = "bone" in found.other_curves or found.names_uncomfortable
        is_plain = not found.unknown and not found.says("masker", "summary")
        if (names_curve or "threshold" in text.lower()) and is_plain and found.ear and found.freq_hz:
            return found.ear, found.freq_hz
    return None


def _level(part: _Json, methods: list[str]) -> Level | None:
    for unit in _texts(part, "valueQuantity.unit", "valueQuantity.code"):
        if "".join(filter(str.isalpha, cells.plain(unit))) not in ("db", "dbhl", "decibel", "decibels"):
            raise FormatError(f"the unit is {quoted(unit)}, not dB HL")
    if _path(part, "valueRange"):
        raise FormatError("the value is a range, not a threshold")
    concept = [f"valueCodeableConcept.{path}" for path in ("text", "coding.display", "coding.code")]
    value = _text(part, "valueQuantity.value", "valueInteger", "valueString", *concept)
    level = cells.level(value and _text(part, "valueQuantity.comparator") + value)
    for exact in _path(part, "valueQuantity.value"):  # As text, it would be rounded.
        level = level._replace(level_db_hl=exact) if level and isinstance(exact, float) else level
    remarks = _wordings(part, "interpretation") + _wordings(part, "dataAbsentReason")
    is_off_scale = ">" in _texts(part, "interpretation.coding.code")
    if is_off_scale or any(label(text).says("no_response") for text in remarks):
        level = (level or NO_RESPONSE)._replace(status="no_response")
    is_masked = any(label(text).says("masked") for text in methods + remarks + _wordings(part, "code"))
    return level._replace(masked=True) if level and is_masked else level
