"""OCP Test and Validation output 2.0: JSON lines, with a step for each card or part."""

import json

import ocptv.output as tv
from ocptv.output.dut import HardwareInfo

from gpuaccept.model.verdict import UNMEASURED, Check, PartVerdict, Verdict
from gpuaccept.report import equipment, words
from gpuaccept.report.exports.grouping import Group, account, by_card, label, parts_by_check
from gpuaccept.report.signing import is_of_other_parts

_ENDS = {
    "accept": (tv.TestStatus.COMPLETE, tv.TestResult.PASS),
    "accept_with_warnings": (tv.TestStatus.COMPLETE, tv.TestResult.PASS),
    "reject": (tv.TestStatus.COMPLETE, tv.TestResult.FAIL),
    "incomplete": (tv.TestStatus.ERROR, tv.TestResult.NOT_APPLICABLE),
}
_VALIDATORS = {
    "fail_below": tv.ValidatorType.GREATER_THAN_OR_EQUAL,
    "fail_above": tv.ValidatorType.LESS_THAN_OR_EQUAL,
}


class _Lines:
    """Collects the records, dated by the run: ocptv would date them by the export."""

    def __init__(self, verdict: Verdict) -> None:
        self.verdict = verdict
        self.lines: list[str] = []

    def write(self, buffer: str) -> None:
        record = json.loads(buffer)
        opening = record["sequenceNumber"] < 2  # the schema's version, and the run's start
        moment = self.verdict.started if opening else self.verdict.finished
        record["timestamp"] = moment.isoformat().replace("+00:00", "Z")
        self.lines.append(json.dumps(record) + "\n")


def _describe(verdict: Verdict) -> tuple[tv.Dut, dict[int, HardwareInfo]]:
    """With each card's and part's entry, by the identity of its record."""
    names = [host.name for host in verdict.hosts]
    dut = tv.Dut(id=names[0] if len(names) == 1 else verdict.run, name=", ".join(names))
    cards = {}
    for host in verdict.hosts:
        dut.add_software_info(
            "NVIDIA driver", tv.SoftwareType.SYSTEM, host.driver_version, computer_system=host.name
        )
        for gpu in host.gpus:
            cards[id(gpu)] = dut.add_hardware_info(
                gpu.name or f"GPU {gpu.index}",
                version=gpu.vbios,
                location=gpu.pci_address,
                serial_no=gpu.serial or gpu.uuid,
                computer_system=host.name,
            )
        for part in equipment.delivered(host):
            cards[id(part)] = dut.add_hardware_info(
                equipment.name(part),
                version=part.firmware,
                location=part.pci_address,
                serial_no=equipment.label(part) or None,
                part_no=part.model,
                computer_system=host.name,
            )
    return dut, cards


def _emit(step: tv.TestStep, check: Check, card: HardwareInfo | None) -> None:
    if check.value is not None:
        bounds = check.limit.model_dump(exclude_none=True) if check.limit else {}
        step.add_measurement(
            name=label(check),
            value=check.value,
            unit=check.unit or None,
            validators=[
                tv.Validator(type=kind, value=bounds[name], name=name)
                for name, kind in _VALIDATORS.items()
                if name in bounds
            ],
            hardware_info=card,
            metadata=tv.Metadata(
                bounds
                | {
                    "status": check.status,
                    "gpus": check.gpus,
                    "subjects": [each.model_dump(exclude_none=True) for each in check.subjects],
                }
            ),
        )
    verdict, message = f"{check.id}-{check.status}", f"{label(check)}: {account(check)}"
    if check.status in UNMEASURED:
        step.add_error(symptom=verdict, message=message, source_location=None)
    elif check.status == "skip":
        step.add_log(tv.LogSeverity.INFO, f"Skipped {message}", source_location=None)
    else:
        if check.status in ("warn", "waived"):
            step.add_log(tv.LogSeverity.WARNING, message, source_location=None)
        kind = tv.DiagnosisType.FAIL if check.status == "fail" else tv.DiagnosisType.PASS
        step.add_diagnosis(
            kind, verdict=verdict, message=message, hardware_info=card, source_location=None
        )


def _hardware(
    group: Group, check: Check, parts: list[PartVerdict], entries: dict[int, HardwareInfo]
) -> HardwareInfo | None:
    """A folder's is that of its drive, if it has just one."""
    if group.card or check.gpus:
        return entries.get(id(group.card))
    if not check.subjects and is_of_other_parts(check):
        return entries.get(id(group.part))
    found = [entries[id(part)] for part in parts if id(part) in entries]
    return found[0] if len(found) == 1 else None


def as_ocp(verdict: Verdict, seal: str | None = None) -> str:
    output = _Lines(verdict)
    tv.config(writer=output, enable_runtime_checks=False)
    run = tv.TestRun(
        "gpuaccept",
        verdict.tool_version,
        command_line="",
        parameters={"run": verdict.run, "origin": verdict.origin, "level": verdict.scope.level}
        | ({"seal": seal} if seal else {}),
    )
    dut, cards = _describe(verdict)
    run.start(dut=dut)
    if notice := words.ORIGINS.get(verdict.origin):
        run.add_log(tv.LogSeverity.WARNING, notice, source_location=None)
    run.add_log(tv.LogSeverity.INFO, verdict.scope.headline, source_location=None)
    named = parts_by_check(verdict)
    for group in by_card(verdict):
        step = run.add_step(group.name)
        step.start()
        for check in group.checks:
            _emit(step, check, _hardware(group, check, named[id(check)], cards))
        unfinished = any(check.status in UNMEASURED for check in group.checks)
        step.end(status=tv.TestStatus.ERROR if unfinished else tv.TestStatus.COMPLETE)
    status, result = _ENDS[verdict.verdict]
    run.end(status=status, result=result)
    return "".join(output.lines)
