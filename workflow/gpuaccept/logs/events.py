"""The kernel log's Xids and SXids, counted for each GPU and switch."""

from gpuaccept.logs.machine import Machine
from gpuaccept.model.imported import KernelEvent

_MOST = 2000  # kinds of event in one host


def kernel_events(machine: Machine) -> list[KernelEvent]:
    found: dict[tuple[int, str, int | None], KernelEvent] = {}
    for block in (each for each in machine.blocks if each.events):
        unlisted = {gpu.key for gpu in block.gpus if (block, gpu.key) in machine.unlisted}
        own = unlisted | {gpu.key for gpu in block.gpus if machine.indices(block, (gpu.key,))}
        others = {gpu.host for gpu in block.gpus if gpu.key not in own}
        for event in block.events:
            gpus = machine.indices(block, event.gpus)
            if not own.issuperset(event.gpus) or (event.host and event.host in others):
                continue
            gpu = gpus[0] if gpus else None
            if known := found.get(key := (event.number, event.address, gpu)):
                known.lines += 1
                known.behind |= event.behind
                known.fatal = known.fatal or (known.fatal if event.fatal is None else event.fatal)
            elif len(found) < _MOST:
                found[key] = KernelEvent(
                    number=event.number,
                    address=event.address,
                    gpu=gpu,
                    unlisted=not unlisted.isdisjoint(event.gpus),
                    fatal=event.fatal,
                    behind=event.behind,
                    file=block.source.file,
                    line=block.line(event.at),
                )
            else:
                message = f"the kernel log holds more than {_MOST:,} kinds of event"
                machine.remark("unread", message, block, event.at)
    return list(found.values())
