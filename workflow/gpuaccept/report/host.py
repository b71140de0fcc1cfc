"""One host's share of a run, indexed for the sections that draw it."""

from gpuaccept.model.evidence import Evidence, Integrity, Measurement
from gpuaccept.model.parts import Subject, places
from gpuaccept.model.run import Run
from gpuaccept.model.verdict import Check, HostVerdict, Verdict
from gpuaccept.report.picking import grouped


class HostView:
    def __init__(self, run: Run, verdict: Verdict, host: HostVerdict) -> None:
        self.imported = run.info.origin == "imported"
        self.catalogue = run.settings.catalogue
        self.name = host.name
        self.gpus = host.gpus
        self.parts = host.parts
        self.evidence: list[Evidence] = sorted(
            (each for each in run.evidence if each.host == host.name),
            key=lambda each: (-1 if each.gpu is None else each.gpu, each.stage),
        )
        self.inventory = next((each.inventory for each in self.evidence if each.inventory), None)
        self.devices = {
            each.gpu: each.device for each in self.evidence if each.device and each.gpu is not None
        }
        self.checks = [check for check in verdict.checks if check.host == host.name]
        self._checks = grouped((check.id, check) for check in self.checks)
        self._measurements = grouped(
            (item.metric, item) for each in self.evidence for item in each.measurements
        )
        self._integrity = grouped(
            (item.test, item) for each in self.evidence for item in each.integrity
        )

    def checks_of(self, name: str, gpus: list[int] | None = None) -> list[Check]:
        return [each for each in self._checks.get(name, []) if gpus in (None, each.gpus)]

    def checks_about(self, metric: str) -> list[Check]:
        """A figure's own checks, and those that hold it against siblings or an earlier run."""
        return [each for each in self.checks if each.metric == metric]

    def checks_on(self, part: Subject) -> list[Check]:
        return [each for each in self.checks if part.place in places(each.subjects)]

    def troubled(self, stage: str, gpu: int) -> bool:
        statuses = {
            each.status for each in self.checks if (each.stage, each.gpus) == (stage, [gpu])
        }
        return bool(statuses - {"pass", "skip"})

    def measurements(self, metric: str, gpus: list[int] | None = None) -> list[Measurement]:
        return [each for each in self._measurements.get(metric, []) if gpus in (None, each.gpus)]

    def integrity(self, test: str, gpus: list[int] | None = None) -> list[Integrity]:
        return [each for each in self._integrity.get(test, []) if gpus in (None, each.gpus)]

    def of_stage(self, stage: str) -> list[Evidence]:
        return [each for each in self.evidence if each.stage == stage]
