"""Whether each card is what it says it is."""

from collections.abc import Iterator

from gpuaccept.judge.case import Case, GpuCase
from gpuaccept.judge.recognition import contradictions, models_named, nearest
from gpuaccept.judge.rules import rules
from gpuaccept.model.metrics import QUERY
from gpuaccept.model.verdict import Check, Status


def check_identity(case: Case) -> Iterator[Check]:
    for gpu in case.gpus:
        if gpu.queried and not gpu.queried.mig:
            status, cause, message = _identity(gpu)
            yield gpu.check(
                "identity.model",
                status,
                "Model",
                message,
                stage=QUERY,
                source="model",
                cause=cause,
            )


def _identity(gpu: GpuCase) -> tuple[Status, str | None, str]:
    device = gpu.device
    claimed = nearest(device, models_named(device.name))
    if claimed is None and gpu.model is None:
        return "skip", None, f"{device.name or 'The card'} is not listed: judged by physics alone."
    if claimed is None:
        assert gpu.model
        message = (
            f"It is named {device.name}, but its PCI id and silicon are the {gpu.model.name}'s."
        )
        return (
            ("warn", "odd_property", message) if device.name else ("skip", None, "It has no name.")
        )
    odd = contradictions(device, claimed)
    if not odd:
        return "pass", None, f"Its properties are those of the {claimed.name}."
    message = f"It is named {device.name}, but has {'; '.join(odd)}."
    if len(odd) < rules().fake_at:
        return "warn", "odd_property", message
    truth = f" The silicon is that of the {gpu.model.name}." if gpu.model else ""
    return "fail", "fake_model", message + truth
