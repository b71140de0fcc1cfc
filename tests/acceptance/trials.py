"""What each simulated fault must come to, and the trial that holds a judged run to it.

part_trials.py has the faults of servers and networks. The tests run a sample of the trials;
benchmarks/faults.py and benchmarks/healthy.py run them all.
"""

import re
from collections import Counter
from typing import NamedTuple

from acceptance.part_trials import try_healthy_parts, try_part_fault
from gpuaccept.hardware.simulated import read_machine, shipped_machines
from gpuaccept.hardware.simulated.faults import FAULTS, HOST_FAULTS, PART_FAULTS
from gpuaccept.judge import judge
from gpuaccept.model.errors import UsageError
from gpuaccept.model.metrics import GEMM_TYPES, STAGES
from gpuaccept.model.stages import shipped_catalogue
from gpuaccept.model.verdict import ACCEPTED
from gpuaccept.pipeline.simulation import simulate

HEALTHY = [name for name in shipped_machines() if not read_machine(name).faults]
FLAWLESS = ("h100", "hgx-h100", "a100-pcie", "rtx4090-pair", "container")
FLAWLESS += ("hgx-b200", "hgx-b300", "gh200", "pcie-switched")
SLOWING = ("pcie_link", "pcie_replays", "slow_memory", "p2p_slow", "overheating", "hot_memory")
SLOWING += ("power_brake", "nvlinks_down", "nvlinks_absent", "nvlink_errors", "fabric_degraded")
GONE = ("missing_gpu", "gpu_absent")
WORST_FIRST = ("reject", "incomplete", "accept_with_warnings", "accept")
REJECT, INCOMPLETE, WARNINGS = ({outcome} for outcome in WORST_FIRST[:3])


class Expected(NamedTuple):
    verdicts: set[str]
    cause: str  # or several, with | between
    says: tuple[str, ...]  # patterns that its finding must hold, with the fault's parameters put in


EXPECTED = {
    "pcie_link": Expected(REJECT, "pcie_link", ("{link}", "under load")),
    "pcie_replays": Expected(WARNINGS | REJECT, "pcie_replays", ("replays",)),
    "slow_memory": Expected(REJECT, "slow_memory", ("% of (the|its) ceiling", "{siblings}")),
    "slow_compute": Expected(REJECT, "slow_compute", ("% of (the|its) ceiling", "{siblings}")),
    "stuck_bit": Expected(REJECT, "memory_errors", ("offset", r"bits? {bit}\b")),
    "aliased_memory": Expected(REJECT, "aliased_memory", ("less memory",)),
    "bad_sm": Expected(REJECT, "bad_sm", (r"SMs? {sm}\b",)),
    "stuck_lane": Expected(REJECT, "wrong_results", ("{precision}", "replayed", "not be placed")),
    "wrong_results": Expected(REJECT, "wrong_results", ("silent", r"\d s")),
    "p2p_corrupt": Expected(REJECT, "p2p_corrupt", ("IOMMU", "ACS")),
    "p2p_slow": Expected(REJECT, "p2p_slow", ("GPU {gpu} to (GPU )?{peer}",)),
    "slow_allreduce": Expected(REJECT, "slow_allreduce", ("All-reduce", "NCCL")),
    "shared_uplink": Expected(REJECT, "shared_path", ("all at once", "PCIe switch")),
    "nvlinks_down": Expected(REJECT, "nvlinks_down", (r"\b{links_up}\b.*\b{links}\b",)),
    "nvlinks_absent": Expected(REJECT, "nvlinks_down", (r"\b0 links.*\b{links}\b",)),
    "nvlink_errors": Expected(WARNINGS | REJECT, "nvlink_errors", ("NVLink", "p2p|burn")),
    "fabric_degraded": Expected(REJECT, "fabric_degraded", ("degraded", "Fabric Manager")),
    "switch_error": Expected(REJECT, "switch_fault", ("SXid {number}", "burn")),
    "c2c_links_down": Expected(REJECT, "c2c_down", ("links are up", "superchip")),
    "overheating": Expected(REJECT, "overheating|too_hot", ("thermal", "MHz", "°C")),
    "hot_memory": Expected(REJECT, "hot_memory|overheating", ("{memory}", "°C")),
    "power_brake": Expected(REJECT, "power_brake", ("brake", "MHz", "°C")),
    "power_limit": Expected(WARNINGS | REJECT, "power_limit", ("default", r"\d W")),
    "ecc_error": Expected(REJECT, "ecc_error", ("uncorrectable",)),
    "remap_pending": Expected(WARNINGS, "remap_pending", ("reset", "again")),
    "remap_failed": Expected(REJECT, "remap_failed", ("NVIDIA's", "return")),
    "mixed_vbios": Expected(WARNINGS, "mixed_vbios", (r"\.30\.00\.0",)),
    "fake_model": Expected(REJECT, "fake_model", ("{name}",)),
    "missing_gpu": Expected(REJECT, "missing_gpu", ("PCI bus", "driver")),
    "gpu_absent": Expected(WARNINGS, "board_short", ("a board has", "lspci")),
    "xid": Expected(REJECT, "firmware_fault", ("Xid {number}", "{stage}")),
    "falls_off_bus": Expected(REJECT, "gpu_lost", ("{xid}", "{telemetry}")),
    "hang": Expected(INCOMPLETE, "timeout", ("{stage}", r"\.log")),
    "crash": Expected(INCOMPLETE, "crashed", ("{stage}", r"\.log")),
    "busy": Expected(INCOMPLETE, "busy", ("another process",)),
    "driver_mismatch": Expected(INCOMPLETE, "driver_mismatch", ("reboot",)),
    "fabric_down": Expected(INCOMPLETE, "fabric_down", ("Fabric Manager",)),
    "unsupported_driver": Expected(INCOMPLETE, "unsupported_driver", ("cuda12",)),
}
XIDS = {  # besides the default
    167: (REJECT, "fatal_xid"),
    155: (REJECT, "nvlink_errors"),
    149: (WARNINGS, "nvlink_errors"),
    154: (WARNINGS, "needs_reset"),
    31: (WARNINGS, "xid"),
}


def expectation(fault):
    expected = EXPECTED[fault.kind]
    if fault.kind == "xid" and fault.number in XIDS:
        return Expected(*XIDS[fault.number], expected.says)
    if fault.kind == "switch_error" and not fault.fatal:
        return Expected(WARNINGS, "switch_errors", expected.says)
    return expected


def variants(kind, base, gpu):
    """The fault with ordinary and extreme parameters, as far as that GPU can have it."""
    slots = read_machine(base).hardware.gpus
    device, peers = slots[gpu].type.device, [n for n in range(len(slots)) if n != gpu]
    ends = sorted({*peers[:1], *peers[-1:]})
    watts = device.default_power_limit_w or 100
    on_a_board, links = read_machine(base).hardware.fabric, _nvlinks(slots[gpu])
    host = read_machine(base).hardware.host
    is_whole = on_a_board and host.virtualisation == "none" and not host.container
    choices = {
        "pcie_link": [{}, {"generation": slots[gpu].link[0] - 1}, {"generation": 1, "width": 1}],
        "stuck_bit": [{}, {"at": 0, "bit": 0, "value": 0}, {"at": 1, "bit": 63, "value": 1}],
        "bad_sm": [{}, {"sm": 0}, {"sm": device.sm_count // 2}, {"sm": device.sm_count - 1}],
        "stuck_lane": [{"precision": precision} for precision in GEMM_TYPES],
        "wrong_results": [{}, {"after_s": 0}, {"after_s": 5}, {"after_s": 55}],
        "p2p_corrupt": [*({"peer": peer} for peer in ends), {}],
        "p2p_slow": [{"peer": peer} for peer in ends],
        "nvlinks_down": [{}, {"count": 1}, {"count": links}] if on_a_board else [],
        "nvlinks_absent": [{}] if on_a_board else [],
        "switch_error": [{}, {"number": 12028, "fatal": False}],
        "c2c_links_down": [{}, {"count": 5}],
        "gpu_absent": [{}] if is_whole else [],  # elsewhere only an order can tell
        "xid": [{}, *({"number": number} for number in XIDS)],
        "power_limit": [{}, {"watts": 0.9 * watts}],
        "fake_model": [{}, {"name": "NVIDIA GeForce RTX 5090"}],
    }.get(kind, [{}])
    if "stage" in FAULTS[kind]:
        alone = (stage for stage in STAGES if not shipped_catalogue().spec(stage).spans_hosts)
        choices += [{"stage": stage} for stage in alone if stage != FAULTS[kind]["stage"]]
    if kind in HOST_FAULTS:
        faults = [] if gpu else [{"kind": kind}]
    else:
        faults = [{"kind": kind, "gpu": gpu, **choice} for choice in choices]
    return [fault for fault in faults if fits({"base": base, "faults": [fault]})]


def part_variants(kind, base):
    """A fault of the server or its network, on each part that can have it."""
    fitted = read_machine(base).hardware.server
    noun = next((key for key in ("node", "disk", "port") if key in PART_FAULTS[kind]), None)
    count = {"node": 2, "disk": len(fitted.each_disk), "port": len(fitted.each_port)}
    places = [{noun: number} for number in range(count[noun])] if noun else [{}]
    choices = [{}, {"fatal": True}] if "fatal" in PART_FAULTS[kind] else [{}]
    faults = ({"kind": kind, **place, **choice} for place in places for choice in choices)
    return [fault for fault in faults if fits({"base": base, "faults": [fault]})]


def _nvlinks(slot):
    return slot.type.nvlink.count if slot.type.nvlink else 0


def fits(machine):
    try:
        read_machine(machine)
    except UsageError:
        return False
    return True


def is_masked(base, fault, other):
    """Whether `other` takes away the GPU or the stage in which `fault` would show."""
    kind, stage, its_kind = fault["kind"], _stage(fault), other["kind"]
    only_partner = len(read_machine(base).hardware.gpus) == 2
    lost_in = STAGES.index(_stage(other)) if its_kind == "falls_off_bus" else len(STAGES)

    def gone(stage):
        return its_kind in (*GONE, "busy") or lost_in <= STAGES.index(stage)

    if kind == "missing_gpu" and its_kind == "gpu_absent":
        return other["gpu"] < fault["gpu"]  # the missing card takes the absent one's number
    if kind in ("hang", "crash") and its_kind == "xid" and stage in ("p2p", "allreduce"):
        return STAGES.index(_stage(other)) <= STAGES.index(stage)  # the Xid may explain the halt
    if kind in ("hang", "crash") and its_kind == "falls_off_bus" and stage == "p2p":
        return gone(stage) if only_partner else _stage(other) == stage  # so may the loss
    if kind == "shared_uplink":
        beside = other["gpu"] in read_machine(base).hardware.switch_of(fault["gpu"]).gpus
        return beside and (gone("p2p") or its_kind == kind)
    if kind == "slow_allreduce":
        stage = "allreduce"
        if its_kind == "p2p_slow" and other["peer"] == fault["gpu"]:
            return True  # the slow pair's finding names this GPU too
        if only_partner and its_kind in SLOWING:
            return True  # two GPUs have no subsets, so the other's fault explains it
    if kind == "switch_error":
        return its_kind in (kind, "falls_off_bus")
    if kind == "nvlink_errors":
        return only_partner and gone("p2p")

    unread = its_kind in ("hang", "crash", "falls_off_bus") and _stage(other) == "query"
    if kind == "mixed_vbios":
        return only_partner and (unread or its_kind in (*GONE, "fake_model", kind))
    if kind in ("p2p_corrupt", "p2p_slow"):
        stopped = gone("p2p") or (its_kind == "ecc_error" and _stage(other) == "p2p")
        stopped |= unread and kind == "p2p_slow"  # its pairs have no ceiling and no siblings
        return stopped and (only_partner or fault.get("peer") == other["gpu"])
    if stage == "allreduce":
        shrinks = its_kind in GONE and not only_partner
        cut_short = _stage(other) == stage or its_kind == "p2p_corrupt"
        return (gone(stage) and not shrinks) or cut_short
    return stage == "p2p" and only_partner and gone(stage)


def _stage(fault):
    return fault.get("stage", FAULTS[fault["kind"]].get("stage"))


def try_healthy(machine):
    """Complaints about a healthy machine's verdict."""
    verdict = judge(simulate(machine))
    if verdict.verdict in (("accept",) if machine["base"] in FLAWLESS else ACCEPTED):
        return try_healthy_parts(machine)
    return [f"{verdict.verdict}: {finding.message}" for finding in verdict.findings]


def try_faulty(machine):
    """Complaints about a faulty machine's verdict."""
    if any(fault["kind"] in PART_FAULTS for fault in machine["faults"]):
        return try_part_fault(machine)
    spec, run = read_machine(machine), simulate(machine)
    for evidence in run.evidence:  # as a run on disk would have them
        evidence.log = f"logs/{evidence.stage}.log"
    verdict = judge(run)
    complaints = []
    if verdict.verdict not in _allowed(spec):
        complaints.append(f"the verdict is {verdict.verdict}")
    for fault in spec.faults:
        complaints += _told(spec, fault, verdict)
    return complaints + _blame(spec, verdict)


def _allowed(spec):
    """The worse of the faults' verdicts holds."""
    allowed = {"accept"}
    for fault in spec.faults:
        own = expectation(fault).verdicts
        allowed = {min(a, b, key=WORST_FIRST.index) for a in allowed for b in own}
    return allowed


def _told(spec, fault, verdict):
    expected = expectation(fault)
    if fault.kind == "slow_allreduce" and fault.gpu in _behind_bad_uplinks(spec):
        expected = Expected(REJECT, "slow_allreduce|shared_path", ("All-reduce",))
    is_joint = fault.kind == "slow_allreduce" or (fault.kind, fault.stage) == ("hang", "allreduce")
    slow = sum(each.kind == "slow_allreduce" for each in spec.faults)
    halts_all = is_joint and len(_present(spec)) <= 2 * max(1, slow)  # no subset is spared
    of_the_host = fault.kind in (*HOST_FAULTS, "gpu_absent", "switch_error") or halts_all
    blamed = {fault.gpu} | (_common_ends(spec) & {fault.peer})
    findings = [
        finding
        for finding in verdict.findings
        if finding.cause in expected.cause.split("|")
        and (of_the_host or blamed & set(finding.gpus))
    ]
    if not findings:
        others = sorted({finding.cause for finding in verdict.findings})
        return [f"{fault.kind} is not found; the findings are {others}"]
    if fault.kind in HOST_FAULTS and findings[0].points_to != "software":
        return [f"{fault.kind} is put down to the {findings[0].points_to}"]
    text = " ".join(f"{each.title}. {each.message} {each.remedy}" for each in findings)
    patterns = [pattern.format(**_facts(spec, fault)) for pattern in expected.says]
    return [
        f"{fault.kind} does not say '{pattern}': {findings[0].message}"
        for pattern in patterns
        if not re.search(pattern, text, re.IGNORECASE | re.DOTALL)
    ]


def _common_ends(spec):
    """GPUs at one end of two bad pairs of a kind, to which the evidence rightly points."""
    pairs = [each for each in spec.faults if each.kind in ("p2p_corrupt", "p2p_slow")]
    ends = Counter((each.kind, end) for each in pairs for end in {each.gpu, each.peer} - {None})
    return {end for (_, end), count in ends.items() if count > 1}


def _behind_bad_uplinks(spec):
    bad = [fault.gpu for fault in spec.faults if fault.kind == "shared_uplink"]
    return {gpu for each in bad for gpu in spec.hardware.switch_of(each).gpus}


def _present(spec):
    return [gpu for gpu in range(len(spec.hardware.gpus)) if not spec.is_gone(gpu)]


def _facts(spec, fault):
    slots = spec.hardware.gpus
    slot = slots[fault.gpu]
    generation, width = fault.trained_link(slot.link)
    faulty = {each.gpu for each in spec.faults}
    has_sibling = any(each.card == slot.card and n not in faulty for n, each in enumerate(slots))
    return fault.model_dump() | {
        "link": rf"x{width}\b" if width < slot.link[1] else f"Gen{generation}",
        "siblings": "sibling" if has_sibling else "",
        "memory": "memory reached" if "memory_sensor" in slot.type.features else "thermal",
        "links": _nvlinks(slot),
        "links_up": _nvlinks(slot) - fault.count,
        "xid": "" if "xid_events" in spec.hardware.lacks else "Xid 79",
        "telemetry": "" if fault.stage == "query" else "°C",
    }


def _blame(spec, verdict):
    """Only faulty GPUs fail, and the others are still judged."""
    if any(fault.kind in HOST_FAULTS for fault in spec.faults):
        return [f"{check.id} fails" for check in verdict.checks if check.status == "fail"]
    faulty = {fault.gpu for fault in spec.faults} | _common_ends(spec) | _behind_bad_uplinks(spec)
    complaints = [
        f"{check.id} fails on innocent {check.gpus}: {check.message}"
        for check in verdict.checks
        if check.status == "fail" and check.gpus and not faulty & set(check.suspects or check.gpus)
    ]
    peers = {fault.peer for fault in spec.faults}  # evidence cannot tell a pair's ends apart
    if len(spec.hardware.gpus) == 2 and any(f.kind == "p2p_corrupt" for f in spec.faults):
        peers |= {0, 1}
    lacking = {n for c in verdict.checks if c.status == "missing" for n in c.gpus[:1]}
    judged = {c.gpus[0] for c in verdict.checks if (c.id, c.status) == ("memory.read", "pass")}
    for gpu in verdict.hosts[0].gpus:
        if gpu.index not in faulty | peers and gpu.verdict == "reject":
            complaints.append(f"innocent GPU {gpu.index} is rejected")
        if gpu.index not in faulty | (judged - lacking):
            complaints.append(f"innocent GPU {gpu.index} is not judged")
    return complaints
