"""PCIe and NVLink: what each link allows, and what it carried."""

from typing import Literal

from gpuaccept.judge.case import GpuCase, HostCase
from gpuaccept.judge.recognition import same_name
from gpuaccept.judge.rules import architectures, rules
from gpuaccept.model.catalogue import Baseboard
from gpuaccept.model.evidence import Measurement
from gpuaccept.model.imported import import_notes
from gpuaccept.model.inventory import HELD_BY, Card, Device, Link, NvLink
from gpuaccept.model.metrics import FULL_LOAD, INVENTORY, stage_of
from gpuaccept.model.run import Run

NVLINK_PATHS = ("nvswitch", "nvlink")
_MOST_IN_A_MESH = 2  # links between two GPUs, where not every pair is wired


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


def at_most_usual(link: Link) -> Link:
    """No newer than hosts are held to."""
    return least(link, Link(generation=link.generation and rules().usual_generation))


def has_slower_bridge(gpu: GpuCase, wanted: Link) -> bool:
    return 0 < (link_rate(gpu.device.path_link) or 0) < (link_rate(at_most_usual(wanted)) or 0)


def active_nvlinks(gpu: GpuCase) -> list[NvLink]:
    return [link for link in gpu.device.nvlinks or [] if link.active]


def is_bare_metal(host: HostCase) -> bool:
    return host.inventory is not None and host.inventory.virtualisation == "none"


def is_from_logs(host: HostCase) -> bool:
    """That a log lacks a reading does not show that the card would not give it."""
    survey = host.stage(INVENTORY)
    return survey is not None and bool(import_notes(survey).sources)


def namesakes(gpu: GpuCase) -> list[GpuCase]:
    """The host's queried GPUs of its name, with itself."""
    name = gpu.device.name
    return [each for each in gpu.host.gpus.values() if each.queried and each.device.name == name]


def fellow_cards(gpu: GpuCase) -> list[Card]:
    """The host's cards that may be of its model, whether or not they were tested."""
    ids = {None, gpu.card.pci_id, *(gpu.model.pci_ids if gpu.model else ())}
    return [card for card in gpu.host.all_cards if card.pci_id in ids]


def wiring(gpu: GpuCase) -> str | None:
    """A baseboard's `fabric`, by where its namesakes' links end."""
    ends = {link.remote for each in namesakes(gpu) for link in active_nvlinks(each)}
    return "nvswitch" if "switch" in ends else "direct" if "gpu" in ends else None


def far_ends(gpu: GpuCase) -> set[str]:
    return {link.remote_address for link in active_nvlinks(gpu) if link.remote_address}


def is_linked_to(gpu: GpuCase) -> bool:
    """Whether another GPU has a link up that ends at it."""
    return any(gpu.device.pci_address in far_ends(e) for e in namesakes(gpu) if e is not gpu)


def _is_wired_as(board: Baseboard, links: int | None, gpu: GpuCase) -> bool:
    """With all its links, or the board's share to each of several GPUs. An adapter joins two."""
    up, peers = len(active_nvlinks(gpu)), len(far_ends(gpu))
    return peers != 1 and up > 0 and (up == links or up * (board.gpus - 1) == (links or 0) * peers)


def board_of(gpu: GpuCase) -> Baseboard | None:
    """Of its model's boards that are wired as it is, the smallest that holds the host's cards.

    A lone module may be on an adapter, and so may any number of those whose links are optional.
    """
    model = gpu.model
    if not model or not model.boards:
        return None
    fabric, count = wiring(gpu), len(fellow_cards(gpu))
    boards = [board for board in model.boards if fabric in (None, board.fabric)]
    if model.nvlink_kind != "board":
        full = (board for board in boards if board.gpus == count)
        fitting = (
            b for b in full if any(_is_wired_as(b, model.nvlinks, e) for e in namesakes(gpu))
        )
        return next(fitting, None)
    if not fabric and count == 1:
        return None
    return min(boards, key=lambda b: (b.gpus < count, abs(b.gpus - count)), default=None)


def is_on_a_board(gpu: GpuCase) -> bool:
    """Whether all of its NVLinks must be up. An unlisted card shows that by its fabric."""
    if gpu.model and gpu.model.nvlinks:
        return gpu.model.nvlink_kind == "board" or board_of(gpu) is not None
    states = {each.device.fabric_state for each in namesakes(gpu)}
    return wiring(gpu) == "nvswitch" or bool(states - {None, "not started"})


def nvlinks_up(gpu: GpuCase) -> int | None:
    """A GPU without links may answer as one that is not asked. On a board, that is none up."""
    if gpu.device.nvlinks is not None:
        return len(active_nvlinks(gpu))
    in_company = is_bare_metal(gpu.host) and len(fellow_cards(gpu)) > 1
    is_due = in_company or any(map(active_nvlinks, namesakes(gpu)))
    is_due = (is_due and is_on_a_board(gpu)) or is_linked_to(gpu)
    return 0 if is_due and not is_from_logs(gpu.host) else None


def _given_away(gpu: GpuCase) -> int:
    """Its direct board's GPUs that other machines have, and to which it has no link up."""
    board, cards = board_of(gpu), fellow_cards(gpu)
    if not board or board.fabric != "direct":
        return 0
    held = [card for card in cards if card.problem and card.problem.message.startswith(HELD_BY)]
    if not gpu.host.is_virtual:
        return sum(card.pci_address not in far_ends(gpu) for card in held)
    present = len(cards) - len(held)  # a guest's links may name the host's addresses
    return max(board.gpus - max(present, len(far_ends(gpu)) + 1), 0)


def _links_to(gpus: int, partners: int, links: int) -> int:
    """The most of a GPU's links that can lead to so many of its partners."""
    return min(gpus * (_MOST_IN_A_MESH if links % partners else links // partners), links)


def nvlinks_due(gpu: GpuCase, links: int) -> int:
    """Those of its links that lead to a switch, or to a GPU that this machine has."""
    board = board_of(gpu)
    return links - _links_to(_given_away(gpu), board.gpus - 1, links) if board else links


def far_end_excuse(gpu: GpuCase, expected: int, run: Run) -> str | None:
    """How other GPUs account for every link that it lacks, where links run from GPU to GPU."""
    board, cards, up = board_of(gpu), fellow_cards(gpu), len(active_nvlinks(gpu))
    if up >= expected or (board.fabric if board else wiring(gpu)) == "nvswitch":
        return None
    if not up and is_linked_to(gpu):
        return None
    others = [card for card in cards if card is not gpu.card]
    queries = (each for each in run.evidence if each.host == gpu.host.name)
    seen = {each.gpu: each.device for each in queries if each.device}  # also those now left out
    unreached = (card for card in others if card.pci_address not in far_ends(gpu))
    reasons = [_why_unlinked(card, seen.get(card.index)) for card in unreached]
    excuses, partners = reasons.count("mig"), 1  # over a bridge
    if is_on_a_board(gpu):
        partners = max(board.gpus - 1 if board else 0, len(others), 1)
        excuses += _given_away(gpu)
        if up:  # of two without links, neither is the other's excuse
            excuses += reasons.count("dead") + (partners - len(others)) * (not gpu.host.is_virtual)
    links = (gpu.model.nvlinks if gpu.model else 0) or expected
    is_whole_bundles = links % partners or not (links - up) % (links // partners)
    if not (is_whole_bundles and 0 < links - up <= _links_to(excuses, partners, links)):
        return None
    how = "is in MIG mode" if "mig" in reasons else "is absent or shows none up"
    return f"The rest may lead to a GPU that {how}."


def _why_unlinked(card: Card, device: Device | None) -> Literal["mig", "dead"] | None:
    """That a card was not looked at is no reason."""
    problem = card.obstacle or card.problem
    if (problem and problem.code == "mig") or (device and device.mig):
        return "mig"
    is_linkless = device and not any(link.active for link in device.nvlinks or ())
    return "dead" if is_linkless or card.obstacle or card.state in ("missing", "unusable") else None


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
