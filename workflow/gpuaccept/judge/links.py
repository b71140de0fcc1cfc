"""PCIe and NVLink: what each link allows, and what it carried."""

from gpuaccept.judge.case import GpuCase
from gpuaccept.judge.recognition import same_name
from gpuaccept.judge.rules import architectures, rules
from gpuaccept.model.evidence import Measurement
from gpuaccept.model.inventory import Link, NvLink
from gpuaccept.model.metrics import FULL_LOAD, stage_of

NVLINK_PATHS = ("nvswitch", "nvlink")


def has_pcie(gpu: GpuCase) -> bool:
    """Integrated and C2C parts report a link that their traffic does not take."""
    by_model = gpu.model is None or gpu.model.host_link == "pcie"
    return by_model and not gpu.device.integrated and not gpu.device.c2c


def least(*links: Link) -> Link:
    return Link(
        generation=min(filter(None, (link.generation for link in links)), default=None),
        width=min(filter(None, (link.width for link in links)), default=None),
    )


def link_rate(link: Link) -> float | None:
    lane = architectures().pcie_lane.get(link.generation or 0)
    return lane * link.width if lane and link.width else None


def falls_short(link: Link, wanted: Link) -> bool:
    """Whether a part of `link` that is known is below `wanted`."""
    pairs = ((link.generation, wanted.generation), (link.width, wanted.width))
    return any(have and want and have < want for have, want in pairs)


def card_link(gpu: GpuCase) -> Link:
    """The catalogue knows the cards that are wired narrower than the driver says."""
    wired = Link(**gpu.model.pcie.model_dump()) if gpu.model else Link()
    return least(gpu.device.card_link, wired)


def loaded_link(gpu: GpuCase) -> Link:
    """The best state seen under host copies or, without that stage, in the burn."""

    def reading(metric: str, field: str) -> int | None:
        if found := gpu.figure(metric):
            return int(found.value) if found.value and 0 < found.value < 100 else None
        return max(filter(None, (getattr(s, field) for s in gpu.samples(FULL_LOAD))), default=None)

    return Link(
        generation=reading("pcie.generation", "pcie_generation"),
        width=reading("pcie.width", "pcie_width"),
    )


def usual_width(gpu: GpuCase) -> int | None:
    return next(
        (n for key, n in rules().usual_widths.items() if same_name(key, gpu.model_name)), None
    )


def allowed_link(gpu: GpuCase) -> Link:
    """What card and slot both allow. A guest cannot see a slot that is narrow by design."""
    allowed = least(card_link(gpu), gpu.device.slot_link)
    if gpu.host.is_virtual and (usual := usual_width(gpu)) and (loaded := loaded_link(gpu).width):
        return least(allowed, Link(width=max(usual, loaded)))
    return allowed


def active_nvlinks(gpu: GpuCase) -> list[NvLink]:
    return [link for link in gpu.device.nvlinks or [] if link.active]


def nvlink_rate(gpu: GpuCase, to: GpuCase | None = None) -> float:
    """GB/s one way over the links that are up: all of them, or those that end at a GPU."""
    links = active_nvlinks(gpu)
    if to:
        links = [link for link in links if link.remote_address == to.device.pci_address]
    return sum(link.speed_gbs or 0 for link in links)


def peer_copies(gpu: GpuCase) -> list[Measurement]:
    """This GPU's `p2p.bandwidth` to each other. Their context tells the path and the access."""
    stage = stage_of("p2p.bandwidth")
    found = gpu.stages[stage].measurements if stage in gpu.stages else []
    return [
        each
        for each in found
        if each.metric == "p2p.bandwidth" and len(each.gpus) == 2 and gpu.host.in_scope(each.gpus)
    ]
