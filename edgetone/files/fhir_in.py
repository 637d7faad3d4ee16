"""Audiograms from FHIR R4: a panel with components, or one Observation a threshold, in a bundle or not.

A threshold's LOINC code gives its ear and frequency, whatever its label says and whichever system is named
beside it: published examples get both wrong. The label is read only where there is no such code.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dsp.stimuli import Ear
from edgetone.files import cells, loinc
from edgetone.files.cells import Level
from edgetone.files.entries import Collector, Thresholds, Whose
from edgetone.files.labels import label
from edgetone.files.text import FormatError, at, quoted
from edgetone.records.audiogram import Origin, PointStatus

MAX_BUNDLE_DEPTH = 8

_COMPARATORS: dict[str, PointStatus] = {
    "": "threshold",
    ">": "no_response",
    ">=": "no_response",
    "<": "at_or_below",
    "<=": "at_or_below",
}
_WITHDRAWN = ("entered-in-error", "cancelled")


class _Coding(Struct):
    code: str | None = None
    display: str | None = None


class _Concept(Struct):
    coding: list[_Coding] = []
    text: str | None = None

    @property
    def codes(self) -> list[str]:
        return [coding.code.strip() for coding in self.coding if coding.code]

    @property
    def texts(self) -> list[str]:
        return [text for text in (self.text, *(coding.display for coding in self.coding)) if text]


class _Quantity(Struct):
    value: float | None = None
    comparator: str | None = None
    unit: str | None = None
    code: str | None = None


class _Identifier(Struct):
    value: str | None = None


class _Reference(Struct):
    reference: str | None = None
    identifier: _Identifier | None = None
    display: str | None = None


class _Meta(Struct):
    security: list[_Coding] = []


class _Period(Struct):
    start: str | None = None


class _Observed(Struct, rename="camel"):
    """What an Observation and its components have in common."""

    code: _Concept | None = None
    value_quantity: _Quantity | None = None
    value_integer: int | None = None
    value_string: str | None = None
    value_codeable_concept: _Concept | None = None
    value_range: dict[str, Any] | None = None
    data_absent_reason: _Concept | None = None
    interpretation: list[_Concept] = []


class _Observation(_Observed, rename="camel"):
    status: str | None = None
    meta: _Meta | None = None
    subject: _Reference | None = None
    effective_date_time: str | None = None
    effective_instant: str | None = None
    effective_period: _Period | None = None
    method: _Concept | None = None
    component: list[_Observed] = []
    has_member: list[_Reference] = []
    result: list[_Reference] = []

    @property
    def date(self) -> str:
        start = self.effective_period and self.effective_period.start
        return self.effective_date_time or self.effective_instant or start or ""


class _Patient(Struct):
    identifier: list[_Identifier] = []


class _BundleEntry(Struct, rename="camel"):
    full_url: str = ""
    resource: dict[str, Any] | None = None


class _Resource(Struct, rename="camel"):
    resource_type: str
    id: str | None = None
    contained: list[dict[str, Any]] = []


def read_fhir(documents: list[dict[str, Any]], collector: Collector) -> None:
    observations: list[tuple[_Observation, list[str], str]] = []
    patients: dict[str, Whose] = {}
    reports: list[_Observation] = []
    is_ours = False
    for kind, resource, addresses in (each for document in documents for each in _resources(document, "", 1)):
        if kind == "Observation":
            observation, fault = _convert(resource)
            observations.append((observation, addresses, fault))
        elif kind == "DiagnosticReport":
            reports.append(_convert(resource)[0])
        elif kind == "Patient" and addresses:
            names = [i.value for i in msgspec.convert(resource, _Patient).identifier if i.value]
            name = names[0] if names else _last_part(addresses[0])
            patients |= dict.fromkeys(addresses, Whose(name, aliases=tuple(names), person=addresses[0]))
        elif kind == "Device":
            is_ours |= "'Edgetone'" in str(resource.get("deviceName"))
    # A threshold that is also listed elsewhere is still by bone, so those panels come last.
    by_route = sorted((panel for panel, *_ in observations), key=_is_bone_panel)
    panels = {_last_part(member.reference or ""): panel for panel in by_route for member in panel.has_member}
    panels |= {_last_part(m.reference or ""): r for r in reports if _is_bone_panel(r) for m in r.result}
    in_report = {member.reference: report for report in reports for member in report.result}
    report_of = {
        id(each): in_report[a] for each, addresses, _ in observations for a in addresses if a in in_report
    }
    dates: dict[int, str] = {}
    for number, (observation, addresses, fault) in enumerate(observations, 1):
        if not any(map(_place, [observation, *observation.component])):
            continue
        panel = next((panels[name] for name in map(_last_part, addresses) if name in panels), None)
        where = f"Observation {quoted(_last_part(addresses[0])) if addresses else number}"
        date = observation.date or (panel.date if panel else "")
        if is_ours and panel:  # One exam's ears may have been measured on different days.
            date = dates.setdefault(id(report_of.get(id(panel), panel)), panel.date or date)
        source = _patient(observation.subject or (panel.subject if panel else None), patients)
        read = partial(_read_observation, observation, panel or _Observation(), where, fault, is_ours)
        collector.add(replace(source, date=date), read)
    if documents and not collector.is_used:
        collector.passed_over.append("FHIR in which no Observation has the LOINC code of a hearing threshold")


def _read_observation(
    observation: _Observation, panel: _Observation, where: str, fault: str, is_ours: bool, found: Thresholds
) -> None:
    if fault:
        raise FormatError(f"{where}: {fault}")
    if why := _why_not(observation) or _why_not(panel):
        found.pass_over(f"an Observation that {why}")
        return
    if observation.meta and any(coding.code == "HTEST" for coding in observation.meta.security):
        found.note("The file is marked as test data, such as a simulated exam's.")
    methods = [text for each in (observation, panel) if each.method for text in each.method.texts]
    for index, part in enumerate([observation, *observation.component]):
        if not (place := _place(part)):
            continue
        here = f"{where}, component {index}" if index else where
        if other := [text for text in _names(part) if label(text).other_curves - {"bone"}]:
            found.pass_over(quoted(other[0]))
            continue
        # A panel of air and bone conduction leaves the matter to its parts.
        labels = map(label, [*_names(part), *_names(observation), *_names(panel), *methods])
        bone = any("bone" in each.other_curves and not each.says("air") for each in labels)
        bone |= _is_bone_panel(observation) or _is_bone_panel(panel)
        with found.judging(bone):
            with at(here):
                level = _level(part, methods)
                point = level.at(place[1]) if level else None
            if point:
                found.add(place[0], point, here, bone)
            if is_ours and not bone:
                found.origins[place[0]] = Origin(measured_on=cells.iso_date(observation.date))


def _is_bone_panel(observation: _Observation) -> bool:
    return observation.code is not None and loinc.BONE_PANEL in observation.code.codes


def _names(part: _Observed) -> list[str]:
    return part.code.texts if part.code else []


def _resources(document: dict[str, Any], url: str, depth: int) -> Iterator[tuple[str, Any, list[str]]]:
    """Each resource with its type and the addresses by which others may refer to it."""
    if depth > MAX_BUNDLE_DEPTH:
        raise FormatError(f"the bundles are nested more than {MAX_BUNDLE_DEPTH} deep")
    head = msgspec.convert(document, _Resource, strict=False)
    addresses = [f"{head.resource_type}/{head.id}", f"#{head.id}"] if head.id else []
    yield head.resource_type, document, [*addresses, url] if url else addresses
    for resource in head.contained:
        yield from _resources(resource, "", depth + 1)
    if head.resource_type == "Bundle":
        for entry in msgspec.convert(document.get("entry", []), list[_BundleEntry]):
            if entry.resource:
                yield from _resources(entry.resource, entry.full_url, depth + 1)


def _convert(resource: dict[str, Any]) -> tuple[_Observation, str]:
    """An Observation whose value is malformed still says whose it is, so that it refuses no one else."""
    try:
        return msgspec.convert(resource, _Observation, strict=False), ""
    except msgspec.ValidationError as error:
        head = {
            key: value for key, value in resource.items() if key.startswith(("code", "subject", "effective"))
        }
        parts = msgspec.convert(resource.get("component", []), list[dict[str, Any]])
        head["component"] = [{"code": part.get("code")} for part in parts]
        return msgspec.convert(head, _Observation, strict=False), str(error)


def _last_part(address: str) -> str:
    return address.partition("/_history/")[0].rpartition("/")[2].removeprefix("#")


def _patient(subject: _Reference | None, patients: dict[str, Whose]) -> Whose:
    if subject is None:
        return Whose()
    if subject.reference:
        name = _last_part(subject.reference)
        return patients.get(subject.reference) or patients.get(f"Patient/{name}") or Whose(name)
    return Whose((subject.identifier and subject.identifier.value) or subject.display or "")


def _why_not(observation: _Observation) -> str:
    if observation.status in _WITHDRAWN:
        return f"is {observation.status}"
    for text in observation.method.texts if observation.method else []:
        if label(text).other_curves - {"bone"} or (label(text).other_curves and label(text).says("air")):
            return f"has the method {quoted(text)}"
    return next(
        (f"is {quoted(text)}" for text in _names(observation) if label(text).other_curves - {"bone"}), ""
    )


def _place(part: _Observed) -> tuple[Ear, int] | None:
    for code in part.code.codes if part.code else []:
        if code in loinc.THRESHOLDS:
            return loinc.THRESHOLDS[code]
    for text in _names(part):
        found = label(text)
        is_threshold = "threshold" in text.lower() or "bone" in found.other_curves
        if (
            is_threshold
            and not found.unknown
            and not found.says("masker", "summary")
            and found.ear
            and found.freq_hz
        ):
            return found.ear, found.freq_hz
    return None


def _level(part: _Observed, methods: list[str]) -> Level | None:
    quantity = part.value_quantity
    remarks = [text for concept in part.interpretation for text in concept.texts]
    level: Level | None = None
    if quantity and quantity.value is not None:
        for unit in filter(None, (quantity.unit, quantity.code)):
            if "".join(filter(str.isalpha, cells.plain(unit))) not in ("db", "dbhl", "decibel", "decibels"):
                raise FormatError(f"the unit is {quoted(unit)}, not dB HL")
        if (status := _COMPARATORS.get(quantity.comparator or "")) is None:
            raise FormatError(f"{quoted(quantity.comparator or '')} is not a comparator")
        level = Level(quantity.value, status)
    elif part.value_integer is not None:
        level = Level(float(part.value_integer))
    elif part.value_string is not None:
        level = cells.level(part.value_string)
    elif concept := part.value_codeable_concept:
        level = cells.level(next(iter(concept.texts + concept.codes), ""))
    elif part.value_range:
        raise FormatError("the value is a range, not a threshold")
    elif part.data_absent_reason:
        remarks += part.data_absent_reason.texts
    off_scale = any(">" in concept.codes for concept in part.interpretation)
    if off_scale or any(label(text).says("no_response") for text in remarks):
        level = (level or Level(None))._replace(status="no_response")
    texts = methods + remarks + _names(part)
    return level._replace(masked=True) if level and any(label(t).says("masked") for t in texts) else level
