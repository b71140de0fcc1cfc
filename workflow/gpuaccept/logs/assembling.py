"""Blocks that were read, as the evidence of each host."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice

from gpuaccept.logs.block import Block, Gpus, Result, Sighting
from gpuaccept.logs.cleaning import Text
from gpuaccept.logs.dates import date_of
from gpuaccept.logs.events import kernel_events
from gpuaccept.logs.figures import measurements, stage_and_unit
from gpuaccept.logs.leftovers import Leftovers
from gpuaccept.logs.machine import Machine, merge_gpus
from gpuaccept.logs.peers import Pairs, read_pairs
from gpuaccept.logs.properties import host_record, query_evidence
from gpuaccept.logs.splitting import PROMPT
from gpuaccept.model.errors import UsageError
from gpuaccept.model.evidence import Evidence, Integrity
from gpuaccept.model.hostnames import as_folder_name
from gpuaccept.model.imported import NOTES_KEY, READERS, READERS_NOTE, ImportNotes, Remark, Source
from gpuaccept.model.inventory import IDENTITY, Card, Device, Problem
from gpuaccept.model.metrics import DATA_TESTS, HOST_STAGES, INVENTORY, QUERY
from gpuaccept.model.network import Network
from gpuaccept.model.stages import shipped_catalogue
from gpuaccept.model.units import counted
from gpuaccept.model.wording import listed

MAX_GPUS = 1024
UNNAMED = "unknown-host"
_MOST_FILES = 20  # that are named as holding nothing
_MOST_RESULTS = 2000  # of integrity tests, in one host
_TELLING = {"memory_bytes", "compute_capability", "power_limit_w", "sample.temperature_c"}
_AS_A_SENTENCE = ("fault", "failure", "caution", "passed")
_GUEST_MODES = ("Pass-Through", "VGPU")


def assemble(
    blocks: list[Block], texts: list[Text], host: str | None, unknown: dict[str, str] | None = None
) -> list[Evidence]:
    """`unknown` has the files in which nothing was read, each with the reason."""
    machines, sightings = _by_host(blocks, texts, host)
    for file, reason in islice((unknown or {}).items(), _MOST_FILES):
        remark = Remark(
            kind="note", message=f"Nothing in this file was judged: {reason}", file=file, line=1
        )
        machines[0].remarks.setdefault("note", {})[file] = remark
    total = 0
    for machine in machines:
        merge_gpus(machine, sightings[machine])
        _compare_prompts(machine)
        if max(total := total + len(machine.gpus), len(machines)) > MAX_GPUS:
            raise UsageError(f"the logs show more than {MAX_GPUS:,} GPUs: import them in parts")
    leftovers = _leftovers(machines, blocks, texts)
    found = [each for machine in machines for each in _evidence(machine, leftovers[machine])]
    for evidence in found:
        evidence.notes[READERS_NOTE] = READERS
    return found


def _leftovers(
    machines: list[Machine], blocks: list[Block], texts: list[Text]
) -> dict[Machine, Leftovers]:
    """A text's go to the host of its first block or, without one, to the first host."""
    homes = {block: machine for machine in reversed(machines) for block in machine.blocks}
    within: dict[int, list[Block]] = defaultdict(list)
    for block in blocks:
        within[id(block.source)].append(block)
    found: dict[Machine, Leftovers] = defaultdict(Leftovers)
    for text in texts:
        own = within[id(text)]
        found[homes[own[0]] if own else machines[0]].add(text, own)
    return found


def _by_host(
    blocks: list[Block], texts: list[Text], given: str | None
) -> tuple[list[Machine], dict[Machine, dict[Block, list[Sighting]]]]:
    """What names no host belongs to the one that was given, or else to the first that is named."""
    for block in blocks:
        if block.source.host and len({seen.host for seen in block.gpus}) == 1:
            for seen in block.gpus:
                seen.host = None  # pdsh's label for the same host, which may be spelt otherwise
    printed = dict.fromkeys(
        name for block in blocks for name in (block.source.host, *(g.host for g in block.gpus))
    )
    printed.pop(None, None)
    names = {name: as_folder_name(name.partition(".")[0] or name) for name in printed if name}
    if any(name[0].isdecimal() for name in names):  # an address has no domain to drop
        names = {name: as_folder_name(name) for name in names}
    if len(set(names.values())) < 2:
        only = given or next(iter(names.values()), None) or _prompted(texts)
        names, default = dict.fromkeys(names, only), only
    elif given and given not in names.values():
        known = ", ".join(list(dict.fromkeys(names.values()))[:8])
        raise UsageError(f"host: the logs name several hosts ({known}), and '{given}' is not one")
    else:
        default = given or next(iter(names.values()))
    machines: dict[str, Machine] = {}
    sightings: dict[Machine, dict[Block, list[Sighting]]] = defaultdict(lambda: defaultdict(list))

    def machine(name: str | None) -> Machine:
        key = names[name] if name else default
        return machines.get(key) or machines.setdefault(key, Machine(key))

    for block in blocks:
        homes = [machine(seen.host or block.source.host) for seen in block.gpus]
        for home, seen in zip(homes, block.gpus, strict=True):
            sightings[home][block].append(seen)
        for home in dict.fromkeys(homes) or [machine(block.source.host)]:
            home.blocks.append(block)
    return list(machines.values()), sightings


def _prompted(texts: list[Text]) -> str:
    names = {match[1] for text in texts for match in re.finditer(PROMPT, text.flat)}
    return as_folder_name(names.pop()) if len(names) == 1 else UNNAMED


def _compare_prompts(machine: Machine) -> None:
    """A container has a name of its own, so two names prove nothing, and only warn."""
    first: dict[str, Block] = {}
    for block in machine.blocks:
        if "@" in block.before and (names := re.findall(PROMPT, block.before)):
            first.setdefault(names[-1], block)
    if len(first) > 1:
        message = (
            f"the tools were run at the prompts of {listed(first)}, and are read as of one "
            "machine; import each machine's logs on their own"
        )
        machine.remark("contradiction", message, [*first.values()][1], 0, code="prompt")


def _evidence(machine: Machine, leftovers: Leftovers) -> Iterator[Evidence]:
    _merge_ports(machine)
    queries = [query_evidence(machine, gpu) for gpu in machine.gpus]
    devices = {each.gpu: each.device for each in queries if each.gpu is not None and each.device}
    lists_all = _count(machine)
    stages = _stages(machine, read_pairs(machine, devices), alone=lists_all and len(devices) == 1)
    inventory = _inventory(machine, devices, lists_all, leftovers)
    inventory.measurements = [m for e in stages if e.stage == INVENTORY for m in e.measurements]
    yield inventory
    yield from queries
    yield from (each for each in stages if each.stage != INVENTORY)
    if listing := next((block for block in machine.blocks if block.ports), None):
        network = Network(ports=list(machine.ports.values()))
        yield Evidence(stage="network", host=machine.name, network=network, log=listing.source.file)


def _merge_ports(machine: Machine) -> None:
    """Of a port that is listed twice, the worse state stands."""
    for block in machine.blocks:
        for port in block.ports:
            old = machine.ports.setdefault(port.name, port)
            states = [(each.is_active, each.rate_gbps or 0) for each in (old, port)]
            worse, other = (port, old) if states[1] < states[0] else (old, port)
            known = worse.model_dump(exclude_defaults=True)
            machine.ports[port.name] = other.model_copy(update=known)


def _count(machine: Machine) -> bool:
    """Hold the GPUs that are shown against the number that tools state. True if they agree."""
    stating = [block for block in machine.blocks if block.count]
    block = max(stating, key=lambda each: each.count or 0, default=None)
    shown, stated = len(machine.gpus), block.count if block else None
    numbers = Counter(gpu.numbers.get("nvml") for gpu in machine.gpus)
    for gpu in machine.gpus:
        if (number := gpu.numbers.get("nvml")) is not None and number != gpu.index:
            source, seen = gpu.sightings[0]
            message = f"{numbers[number]} different cards are nvidia-smi's GPU {number}"
            machine.remark("contradiction", message, source, seen.at, code="cards")
    last = max(machine.gpus, key=lambda gpu: gpu.numbers.get("nvml", 0), default=None)
    if not stated and last and (number := last.numbers.get("nvml", 0)) >= shown:
        source, seen = last.sightings[0]
        message = (
            f"{source.tool.name} names GPU {number}, and the logs show {counted(shown, 'GPU')}"
        )
        machine.remark("not_shown", message, source, seen.at)
    if not stated:
        for table in (each for each in machine.blocks if each.may_lack_gpus):
            message = f"{table.tool.name}: its table is not whole, so it may lack GPUs"
            machine.remark("cut", message, table, len(table.text) - 1, code="gpus", stage=QUERY)
    if block and stated and stated != shown:
        message = f"{block.tool.name} counts {counted(stated, 'GPU')}, and the logs show {shown}"
        if stated > shown:
            machine.remark("not_shown", message, block, 0)
        else:  # CUDA_VISIBLE_DEVICES hides GPUs from CUDA's count, and none from nvidia-smi's
            code = "cards" if block.tool.numbering == "nvml" else "count"
            names = ", ".join(dict.fromkeys(gpu.name or "unnamed" for gpu in machine.gpus))
            machine.remark("contradiction", f"{message}: {names}", block, 0, code=code)
    elif fewer := next((each for each in stating if each.count != stated), None):
        message = f"{fewer.tool.name} counts {fewer.count} of the {stated} GPUs"
        machine.remark("contradiction", message, fewer, 0, code="count")
    return shown == stated


def _stages(machine: Machine, pairs: Pairs, alone: bool) -> list[Evidence]:
    artifacts: dict[tuple[str, int | None], Evidence] = {}

    def artifact(stage: str, gpus: list[int], file: object) -> Evidence:
        gpu = None if stage in (*HOST_STAGES, INVENTORY) else gpus[0]
        if (stage, gpu) not in artifacts:
            artifacts[stage, gpu] = Evidence(stage=stage, host=machine.name, gpu=gpu, log=str(file))
        return artifacts[stage, gpu]

    for found in measurements(machine, pairs):
        stage, _ = stage_and_unit(found.metric)
        artifact(stage, found.gpus, found.context["file"]).measurements.append(found)
    for result, file in _results(machine):
        artifact(DATA_TESTS[result.test].stage, result.gpus, file).integrity.append(result)
    waived = next((block for block in machine.blocks if block.waived), None)
    several = (spec.name for spec in shipped_catalogue().stages.values() if spec.least_gpus > 1)
    reasons = dict.fromkeys(several, "the logs show one GPU") if alone else {}
    if waived and (alone or waived.count != 1):
        reasons |= {stage: reason.value for stage, reason in waived.waived.items()}
    for stage, reason in reasons.items():
        for gpu in machine.gpus:
            evidence = artifact(stage, [gpu.index], (waived or machine.blocks[0]).source.file)
            if not evidence.integrity and all(each.skipped for each in evidence.measurements):
                evidence.outcome = "skipped"
                evidence.problem = Problem(code="skipped", message=reason)
    return list(artifacts.values())


def _results(machine: Machine) -> Iterator[tuple[Integrity, str]]:
    """Of a test that was repeated, the worst result stands."""
    worst: dict[tuple[str, str, Gpus], tuple[Result, Block]] = {}
    for block in machine.blocks:
        for result in block.results:
            key = (result.test, result.part, machine.indices(block, result.gpus))
            is_here = key[2] or not result.gpus
            if is_here and (key not in worst or result.errors > worst[key][0].errors):
                worst[key] = result, block
    failed_first = sorted(worst.items(), key=lambda item: not item[1][0].errors)
    for (test, part, gpus), (result, block) in failed_first[:_MOST_RESULTS]:
        record = Integrity(
            test=test,
            part=part,
            gpus=list(gpus),
            checked_bytes=result.checked_bytes,
            errors=result.errors,
            offsets=list(result.offsets),
            detail=f"'{result.printed}' in {block.source.file}, line {block.line(result.at)}",
        )
        yield record, block.source.file


def _inventory(
    machine: Machine, devices: dict[int, Device], lists_all: bool, leftovers: Leftovers
) -> Evidence:
    host, printed = host_record(machine)
    host.cards = [Card(index=i, **each.model_dump(include=IDENTITY)) for i, each in devices.items()]
    modes = (device.readings.get("virtualisation") for device in devices.values())
    host.virtualisation = next((f"a guest ({m})" for m in modes if m in _GUEST_MODES), None)
    sources: dict[tuple[str, str], Source] = {}
    for block in machine.blocks:
        tool, file = block.tool.name, block.source.file
        if (tool, file) in sources:
            sources[tool, file].times += 1
        else:
            sources[tool, file] = Source(
                tool=tool, file=file, line=block.line(0), date=date_of(block)
            )
        _pass_on_remarks(machine, block)
    events = kernel_events(machine)
    notes = ImportNotes(
        sources=list(sources.values()),
        remarks=[remark for alike in machine.remarks.values() for remark in alike.values()],
        lists_all=lists_all,
        described=[
            gpu.index
            for gpu in machine.gpus
            if any(b.tool.describes and _TELLING & seen.facts.keys() for b, seen in gpu.sightings)
        ],
        lists_ports=any(block.lists_ports for block in machine.blocks),
        events=events,
        passages=sorted(
            (passage for alike in leftovers.passages.values() for passage in alike),
            key=lambda passage: (passage.file, passage.line),
        ),
        unread_lines=leftovers.lines,
    )
    return Evidence(
        stage=INVENTORY,
        host=machine.name,
        inventory=host,
        notes={NOTES_KEY: notes.model_dump(mode="json"), "printed": printed},
    )


def _pass_on_remarks(machine: Machine, block: Block) -> None:
    tool = block.tool.name
    for kind, message, at, code, stage, keys in block.said:
        gpus = list(machine.indices(block, keys))
        text = f"{tool}{' ' if kind in _AS_A_SENTENCE else ': '}{message}"
        machine.remark(kind, text, block, at, code=code, stage=stage, gpus=gpus)
    if not block.said and not block.holds_something:
        machine.remark("unread", f"{tool}: recognised, but nothing could be read", block, 0)
