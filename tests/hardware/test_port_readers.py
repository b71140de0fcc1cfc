"""RDMA ports, their counters and what keeps jobs off them, from small trees."""

import os

import pytest

from gpuaccept.hardware.linux import counters, network
from gpuaccept.model.inventory import Card, Link
from hardware.fake_driver import plug, write
from hardware.trees import add_card, add_port, point, set_aer, set_link, write_all

ADDRESS, SECOND, SLOT = "0000:1a:00.0", "0000:1a:00.1", "0000:16:01.0"
INFINIBAND, ETHERNET = "0x020700", "0x020000"


def ports_of(root, cards=()):
    return network.describe(cards, root).ports


def counts_of(root):
    return {part.name: counts for part, counts in counters.error_counts(root).items()}


def test_a_host_with_no_port(tmp_path):
    found = network.describe([], tmp_path)
    assert (found.ports, found.driverless, found.gpudirect) == ([], [], None)
    assert found.unavailable == {"driverless": "the kernel shows no PCI bus"}


def test_a_port_with_its_card(tmp_path):
    card = add_card(tmp_path, ADDRESS, [SLOT], numa_node=1, **{"net/ib0/dev_port": 0})
    set_link(card, most=(32, 16), trained=(32, 8))
    set_link(card.parent, most=(32, 16))
    add_port(tmp_path, "mlx5_0", card)
    [port] = ports_of(tmp_path)
    assert (port.state, port.physical_state, port.rate_gbps) == ("ACTIVE", "LinkUp", 400)
    assert (port.model, port.firmware) == ("MT_0000000838", "28.41.1000")
    assert (port.link_layer, port.guid) == ("InfiniBand", "0200:0000:0000:0001")
    assert (port.interface, port.pci_address, port.numa_node) == ("ib0", ADDRESS, 1)
    assert (port.link, port.slot_link) == (
        Link(generation=5, width=8),
        Link(generation=5, width=16),
    )


@pytest.mark.parametrize(
    ("rate", "gbps"),
    [("2.5 Gb/sec (1X SDR)", 2.5), ("0 Gb/sec (1X SDR)", None), ("", None), (None, None)],
)
def test_rates(tmp_path, rate, gbps):
    add_port(tmp_path, "rxe0", rate=rate, state="1: DOWN", phys_state="3: Disabled")
    [port] = ports_of(tmp_path)
    assert (port.rate_gbps, port.is_active, port.physical_state) == (gbps, False, "Disabled")


def test_ports_are_in_the_order_of_the_bus_and_a_second_one_is_numbered(tmp_path):
    add_port(tmp_path, "mlx5_0", add_card(tmp_path, "0000:9a:00.0"))
    first = add_port(tmp_path, "mlx5_10", add_card(tmp_path, ADDRESS))
    write(first.parent, "2/link_layer", "Ethernet")
    ports = ports_of(tmp_path)
    assert [port.name for port in ports] == ["mlx5_10", "mlx5_10:2", "mlx5_0"]
    assert len({port.guid for port in ports}) == 3


def test_a_bond_is_one_port_and_its_second_function_lacks_no_driver(tmp_path):
    write(tmp_path, "sys/module/mlx5_ib/refcnt", 0)
    card = add_card(tmp_path, ADDRESS, kind=ETHERNET, **{"net/ens1/bonding_slave/state": "active"})
    point(card / "net/ens1/master", tmp_path / "sys/devices/virtual/net/bond0")
    add_card(tmp_path, SECOND, kind=ETHERNET)
    add_port(tmp_path, "mlx5_bond_0", card, link_layer="Ethernet")
    found = network.describe([], tmp_path)
    assert [(port.name, port.interface) for port in found.ports] == [("mlx5_bond_0", "bond0")]
    assert found.driverless == []


@pytest.mark.parametrize("shows_card", [True, False])
def test_a_virtual_function_counts_only_in_place_of_its_card(tmp_path, shows_card):
    card, function = add_card(tmp_path, ADDRESS), add_card(tmp_path, "0000:1a:00.2")
    set_link(card, most=(32, 16))
    point(function / "physfn", card)
    add_port(tmp_path, "mlx5_8", function)
    if shows_card:
        add_port(tmp_path, "mlx5_0", card)
    found = network.describe([], tmp_path)
    [port] = found.ports
    assert port.name == ("mlx5_0" if shows_card else "mlx5_8")
    assert (port.link.width, found.driverless) == (16, [])


def test_devices_that_manage_a_fabric_are_not_ports(tmp_path):
    add_port(tmp_path, "mlx5_0", add_card(tmp_path, ADDRESS), board="MT_0000001121")
    add_port(tmp_path, "smi0")
    found = network.describe([], tmp_path)
    assert (found.ports, found.driverless) == ([], [])


@pytest.mark.parametrize(
    ("kind", "pci_id", "driver", "is_listed"),
    [
        (INFINIBAND, "15b3:1021", None, True),
        (INFINIBAND, "15b3:1021", "mlx5_core", True),
        (ETHERNET, "15b3:1021", "mlx5_core", True),  # with no mlx5_ib
        (ETHERNET, "1d0f:efa1", None, True),
        (ETHERNET, "15b3:1015", "mlx5_core", False),  # a small card, for management
        (ETHERNET, "8086:1521", None, False),
    ],
)
def test_cards_that_show_no_port(tmp_path, kind, pci_id, driver, is_listed):
    vendor, device = (f"0x{each}" for each in pci_id.split(":"))
    add_card(tmp_path, ADDRESS, (), driver, kind, vendor=vendor, device=device)
    found = [(c.pci_address, c.pci_id, c.driver) for c in network.describe([], tmp_path).driverless]
    assert found == [(ADDRESS, pci_id, driver)] * is_listed


def test_a_driver_is_named_where_its_own_folder_is_hidden(tmp_path):
    point(add_card(tmp_path, ADDRESS, driver=None) / "driver", "../../bus/pci/drivers/vfio-pci")
    assert network.describe([], tmp_path).driverless[0].driver == "vfio-pci"


def test_a_port_that_a_container_hides_is_not_driverless(tmp_path):
    (add_card(tmp_path, ADDRESS) / "infiniband").mkdir()
    assert network.describe([], tmp_path).driverless == []


@pytest.mark.parametrize(
    ("switches", "nodes", "nearest"),
    [
        ([1, 0], [0, 0], [1, 0]),
        ([None, None], [1, 0], [1, 0]),
        ([None, None], [-1, -1], [None, None]),  # a guest's flat bus
    ],
)
def test_the_nearest_gpu_is_by_switch_and_then_by_numa_node(tmp_path, switches, nodes, nearest):
    def below(switch, slot):
        return [] if switch is None else [f"0000:00:0{switch}.0", f"0000:0{switch + 1}:0{slot}.0"]

    cards = [Card(index=index, pci_address=f"0000:4{index}:00.0") for index in (0, 1)]
    for n, card in enumerate(cards):
        plug(tmp_path, card.pci_address, below(n, 0), numa_node=n)
        own = add_card(tmp_path, f"0000:5{n}:00.0", below(switches[n], 1), numa_node=nodes[n])
        add_port(tmp_path, f"mlx5_{n}", own)
    assert [port.nearest_gpu for port in ports_of(tmp_path, cards)] == nearest


def test_cards_on_one_switch_with_two_gpus_take_one_each(tmp_path):
    cards = [Card(index=index, pci_address=f"0000:4{index}:00.0") for index in (0, 1)]
    for n, card in enumerate(cards):
        plug(tmp_path, card.pci_address, [SLOT])
        add_port(tmp_path, f"mlx5_{n}", add_card(tmp_path, f"0000:5{n}:00.0", [SLOT]))
    assert [port.nearest_gpu for port in ports_of(tmp_path, cards)] == [0, 1]


@pytest.mark.parametrize(
    ("limit", "capabilities", "users", "locked"),
    [
        ("8388608", "0", "0 0 4294967295", 8388608),
        ("unlimited", "0", "0 0 4294967295", -1),
        ("65536", "4000", "0 0 4294967295", -1),
        ("65536", "1ffffffffff", "0 1000 1", 65536),  # root only in its own namespace
        ("", "0", "", None),
    ],
)
def test_locked_memory(tmp_path, limit, capabilities, users, locked):
    limits = f"Max open files   1024   4096   files\nMax locked memory   {limit}   {limit}   bytes"
    files = {"limits": limits, "status": f"CapEff:\t{capabilities}", "uid_map": users}
    write_all(tmp_path / "proc/self", files)
    assert network.describe([], tmp_path).locked_memory_bytes == locked


@pytest.mark.parametrize(
    ("gpu", "module", "driver", "kernel", "way"),
    [
        ("H100", "nvidia_peermem", "x86_64 Kernel Module", "5.4.0", "nvidia_peermem"),
        ("H100", "nvidia", "Open Kernel Module", "5.15.0-91-generic", "DMA-BUF"),
        ("H100", "nvidia", "x86_64 Kernel Module", "6.8.0", "none"),
        ("H100", "nvidia", "Open Kernel Module", "4.18.0-553.el8", None),  # it may be backported
        ("GeForce RTX 4090", "nvidia_peermem", "Open Kernel Module", "6.8.0", "none"),
    ],
)
def test_gpudirect(tmp_path, gpu, module, driver, kernel, way):
    add_port(tmp_path, "mlx5_0")
    write(tmp_path, f"sys/module/{module}/refcnt", 0)
    write(tmp_path, "proc/driver/nvidia/version", f"NVRM version: NVIDIA UNIX {driver}  580.1")
    write(tmp_path, "proc/sys/kernel/osrelease", kernel)
    found = network.describe([Card(index=0, name=f"NVIDIA {gpu}")], tmp_path)
    assert (found.gpudirect, "gpudirect" in found.unavailable) == (way, way is None)


def test_only_error_counters_that_answer_are_read(tmp_path):
    port = add_port(tmp_path, "mlx5_0", **{"gid_attrs/ndevs/0": "ens1"})
    files = {"symbol_error": 65535, "link_downed": "N/A (no PMA)", "port_xmit_data": 9}
    write_all(port / "counters", files)
    write_all(port / "hw_counters", {"local_ack_timeout_err": 0, "lifespan": 10})
    (port / "counters/port_rcv_errors").mkdir()  # there, but unreadable
    write(tmp_path, "sys/class/net/ens1/carrier_changes", 3)
    add_port(tmp_path, "efa0")  # with no counter at all
    expected = {"symbol_error": 65535, "local_ack_timeout_err": 0, "carrier_changes": 3}
    assert counts_of(tmp_path) == {"mlx5_0": expected}


def test_a_slot_s_errors_count_once_for_a_card_of_two_functions(tmp_path):
    for number, address in enumerate((ADDRESS, SECOND)):
        set_aer(card := add_card(tmp_path, address, [SLOT]), correctable=1)
        add_port(tmp_path, f"mlx5_{number}", card)
    set_aer(card.parent, correctable=10)
    assert [each["aer_correctable"] for each in counts_of(tmp_path).values()] == [11, 1]


def test_a_card_that_hangs_is_left_out(tmp_path, monkeypatch):
    add_port(tmp_path, "mlx5_0", **{"counters/link_downed": 1})
    stuck = add_port(tmp_path, "mlx5_1", **{"counters/link_downed": 1}) / "counters/symbol_error"
    os.mkfifo(stuck)
    monkeypatch.setattr(counters, "PATIENCE_S", 1.0)
    try:
        assert counts_of(tmp_path) == {"mlx5_0": {"link_downed": 1}}
    finally:
        os.close(os.open(stuck, os.O_RDWR))  # lets its reader go
