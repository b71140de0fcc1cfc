from functools import cache

import pytest
import yaml

from gpuaccept.judge import judge
from gpuaccept.pipeline.simulation import simulate
from report.pages import HOSTILE, Reported, poisoned

ORDER = {
    "reference": "PO-2026-0412",
    "supplier": "Example Systems",
    "return_by": "2027-01-31",
    "gpus": [{"model": "H100 SXM", "count": 8, "pcie": {"generation": 5, "width": 16}}],
}
WAIVERS = [{"check": "*.previous", "reason": "Known", "who": "ops", "expires": "2999-01-01"}]


def machine(base, *faults, **more):
    return {"base": base, "faults": list(faults), **more}


@pytest.fixture(scope="session")
def reported(tmp_path_factory):
    """A simulated run by its name, with its verdict and report. Each is made once."""
    folder = tmp_path_factory.mktemp("criteria")
    for name, content in (("order", ORDER), ("waivers", WAIVERS)):
        (folder / name).write_text(yaml.safe_dump(content))

    @cache
    def make(name):
        previous = None
        match name:
            case "accepted":
                run = simulate("h100", operator="ops")
            case "eight":
                run = simulate("hgx-h100-faulty", order=str(folder / "order"), burn="10s")
            case "delivered":
                run = simulate("hgx-h100", order=str(folder / "order"), burn="10s")
            case "lost":
                lost = {"kind": "falls_off_bus", "gpu": 1, "stage": "burn"}
                run = simulate(machine("rtx4090-pair", lost), burn="10s")
            case "parts":
                faults = (
                    {"kind": "disk_link", "disk": 1},
                    {"kind": "port_flaps", "port": 1},
                    {"kind": "power_limit", "gpu": 3},
                    {"kind": "xid", "gpu": 2},
                )
                stages = "server,network,burn"
                run = simulate(machine("a100-pcie", *faults), stages=stages, burn="10s")
            case "no_driver":
                run = simulate(machine("h100", {"kind": "driver_mismatch"}))
            case "upgraded":
                slow = {"kind": "slow_memory", "gpu": 0, "factor": 0.97}
                after = machine("h100", slow, driver_version="590.48.01")
                run = simulate(after, level="quick", waivers=str(folder / "waivers"))
                previous = simulate("h100", level="quick")
            case "hostile":
                base = make("lost")
                extra = make("upgraded")
                verdict = base.verdict.model_copy(
                    update={
                        "order": make("eight").verdict.order,
                        "previous": extra.verdict.previous,
                        "changes": extra.verdict.changes,
                        "operator": HOSTILE,
                    }
                )
                run = poisoned(base.run)
                run.criteria = poisoned(extra.run.criteria)
                return Reported(run, poisoned(verdict))
        return Reported(run, judge(run, previous))

    return make
