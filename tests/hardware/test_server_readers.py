"""CPUs, RAM, drives, their counters and this process's allowance, from small trees."""

import math

import pytest

from gpuaccept.hardware.linux import allowance, cpus
from gpuaccept.hardware.linux.chassis import LinuxChassis
from gpuaccept.model.inventory import Link
from hardware.fake_driver import plug, write
from hardware.trees import (
    GIB,
    add_cpu,
    add_drive,
    add_member,
    add_node,
    point,
    set_aer,
    set_link,
    two_sockets,
    write_all,
)


@pytest.fixture
def chassis(tmp_path):
    return LinuxChassis({0}, tmp_path)


def nodes_of(server):
    return [(node.number, node.cpus, node.memory_bytes) for node in server.nodes]


def counts_of(chassis):
    return {part.name: counts for part, counts in chassis.error_counts().items()}


def test_an_empty_tree_says_why_each_reading_is_lacking(chassis):
    server = chassis.describe()
    assert nodes_of(server) == [(0, None, None)]
    assert server.unavailable.keys() == {
        *("cpu", "sockets", "cores", "fitted_memory_bytes", "bios", "disks"),
        *("memory_controllers", "dimms", "smart"),
    }
    assert (server.disks, chassis.error_counts()) == (None, {})


def test_two_sockets_with_unequal_ram(tmp_path, chassis):
    two_sockets(tmp_path, cores=3, sizes=(63 * GIB, 47 * GIB))
    write(tmp_path, "sys/class/dmi/id/bios_version", "2.4.1")
    write(tmp_path, "sys/devices/system/memory/block_size_bytes", "80000000")
    for block in range(56):
        write(tmp_path, f"sys/devices/system/memory/memory{block}/online", 1)
    server = chassis.describe()
    assert (server.cpu, server.bios) == ("Xeon 8480C", "2.4.1")
    assert (server.sockets, server.cores, server.threads) == (2, 6, 12)
    assert nodes_of(server) == [(0, 6, 63 * GIB), (1, 6, 47 * GIB)]
    assert (server.memory_bytes, server.fitted_memory_bytes) == (110 * GIB, 112 * GIB)


def test_a_node_may_give_its_cpus_only_as_a_mask(tmp_path):
    files = {"node0/cpumap": "00000002,00000005", "node8/cpumap": "00000000,00000000"}
    write_all(tmp_path / cpus.NODES, files)
    assert cpus.node_cpus(tmp_path) == {0: {0, 2, 33}, 8: set()}


def test_a_memory_map_that_is_smaller_than_the_ram_is_not_believed(tmp_path, chassis):
    two_sockets(tmp_path)
    write_all(tmp_path / "sys/devices/system/memory", {"block_size_bytes": 8000000, "memory0/a": 1})
    assert chassis.describe().fitted_memory_bytes is None


def test_a_core_that_is_offline_does_not_count(tmp_path, chassis):
    for cpu, online in enumerate((None, 1, 0)):  # the first cannot be taken offline
        add_cpu(tmp_path, cpu, 0, 1 << cpu, online)
    assert chassis.describe().cores == 2


def test_a_sandbox_that_shows_only_proc_is_one_node(tmp_path, chassis):
    block = "processor\t: {0}\nmodel name\t: unknown\nphysical id\t: 0\ncore id\t\t: {0}\n"
    write(tmp_path, "proc/cpuinfo", "\n".join(map(block.format, range(16))))
    write(tmp_path, "proc/meminfo", f"MemTotal: {128 * 2**20} kB")
    server = chassis.describe()
    assert (server.cpu, server.sockets, server.cores) == (None, 1, 16)
    assert nodes_of(server) == [(0, 16, 128 * GIB)]


@pytest.mark.parametrize(
    ("parts", "name"),
    [
        (["0xd4f", "0xd4f"], "Neoverse V2"),
        (["0xd87", "0xd85", "0xd87"], "Cortex-A725 + Cortex-X925"),
        (["0xd4f", "0xfff"], None),
    ],
)
def test_arm_cores_are_named_by_their_numbers(tmp_path, chassis, parts, name):
    blocks = (f"CPU implementer\t: 0x41\nCPU part\t: {part}\n" for part in parts)
    write(tmp_path, "proc/cpuinfo", "\n".join(blocks))
    assert chassis.describe().cpu == name


@pytest.mark.parametrize(
    ("path", "text", "numbers"),
    [
        ("sys/bus/soc/devices/soc0/soc_id", "jep106:036b:0241", [0]),
        ("proc/driver/nvidia/gpus/0009:01:00.0/numa_status", "Node: 1", [0]),
        ("sys/bus/cxl/devices/mem0/serial", "1", [0, 1]),
    ],
)
def test_a_gpu_s_memory_is_not_the_host_s(tmp_path, chassis, path, text, numbers):
    for number, (own, size) in enumerate([("0-71", 480 * GIB), ("", 96 * GIB), ("", 0)]):
        add_node(tmp_path, number, own, size)
    write(tmp_path, path, text)
    assert [node.number for node in chassis.describe().nodes] == numbers


def test_a_drive_with_its_link(tmp_path, chassis):
    card = (add_drive(tmp_path, 0, **{"hwmon3/temp1_input": 38850}) / "device").resolve()
    set_link(card, most=(32, 4), trained=(16, 2))
    set_link(card.parent, most=(16, 8))
    [disk] = chassis.describe().disks
    assert (disk.model, disk.serial, disk.firmware) == ("Example 4TB", "S0", "1.0")
    assert (disk.state, disk.size_bytes) == ("live", 3_840_755_982_336)
    assert (disk.pci_address, round(disk.temperature_c)) == (card.name, 39)
    assert (disk.link, disk.own_link, disk.slot_link) == tuple(
        Link(generation=generation, width=width) for generation, width in [(4, 2), (5, 4), (4, 4)]
    )
    write(tmp_path, "sys/class/dmi/id/sys_vendor", "QEMU")
    assert chassis.describe().disks[0].link == Link()


def test_only_this_host_s_drives_count_and_each_once(tmp_path, chassis):
    for number in (2, 3, 10):
        add_drive(tmp_path, number)
    for name in ("nvme2", "nvme3"):  # two ports of one drive
        point(tmp_path / "sys/class/nvme-subsystem/nvme-subsys2" / name, f"../../nvme/{name}")
    add_member(tmp_path, "nvme", "nvme4", None, {"transport": "rdma"})
    assert [disk.name for disk in chassis.describe().disks] == ["nvme2", "nvme10"]


def test_drives_that_are_dead_or_never_started(tmp_path, chassis):
    add_drive(tmp_path, 0, state="dead", **{"hwmon0/temp1_input": 40000})
    plug(tmp_path, "0000:d1:00.0", driver=None, kind="0x010802")
    plug(tmp_path, "0000:d2:00.0", driver="vfio-pci", kind="0x010802")
    found = [(disk.name, disk.state, disk.temperature_c) for disk in chassis.describe().disks]
    assert found == [("nvme0", "dead", None), ("0000:d1:00.0", "not started", None)]


def test_a_bus_with_no_drive_is_not_an_unknown(tmp_path, chassis):
    plug(tmp_path, "0000:1b:00.0")
    assert chassis.describe().disks == []


def test_a_drive_s_errors_include_those_of_its_slot(tmp_path, chassis):
    card = (add_drive(tmp_path, 0) / "device").resolve()
    add_drive(tmp_path, 1)  # with no AER
    set_aer(card, correctable=3, fatal=1)
    set_aer(card.parent, correctable=4)
    assert counts_of(chassis) == {
        "nvme0": {"aer_correctable": 7, "aer_nonfatal": 0, "aer_fatal": 1}
    }


def test_memory_controllers(tmp_path, chassis):
    files = {"mc0/ce_count": 12, "mc0/ue_count": 0, "mc1/ue_count": 2, "power/control": "auto"}
    write_all(tmp_path / "sys/devices/system/edac/mc", files)
    assert counts_of(chassis) == {"mc0": {"ce_count": 12, "ue_count": 0}, "mc1": {"ue_count": 2}}
    assert "memory_controllers" not in chassis.describe().unavailable


def test_a_folder_is_traced_through_raid_and_partitions_to_its_drives(tmp_path, chassis):
    raid = tmp_path / "sys/devices/virtual/block/md0"
    for number in (0, 1):
        partition = add_drive(tmp_path, number) / f"nvme{number}n1/nvme{number}n1p1"
        write(partition, "partition", 1)
        point(raid / "slaves" / partition.name, partition)
    point(tmp_path / "sys/dev/block/9:0", raid)
    mounts = [
        "20 1 0:30 / / rw - overlay overlay rw",
        rf"21 20 9:0 / {tmp_path}/my\040data rw shared:1 - xfs /dev/md0 rw",
    ]
    write(tmp_path, "proc/self/mountinfo", "\n".join(mounts))
    point(tmp_path / "shortcut", tmp_path / "my data/jobs")
    filesystem, drives = chassis.folder(f"{tmp_path}/shortcut")
    assert (filesystem, [drive.serial for drive in drives]) == ("xfs", ["S0", "S1"])
    assert chassis.folder(f"{tmp_path}/my database") == ("overlay", [])


@pytest.mark.parametrize(
    ("line", "files", "room"),
    [
        ("0::/", {"memory.max": "max"}, 100),
        ("0::/job/step", {"job/memory.max": 8 * GIB, "job/memory.current": 3 * GIB}, 5),
        ("0::/", {"memory.high": GIB, "memory.current": 2 * GIB}, 0),
        (
            "0::/",
            {"memory.max": 8 * GIB, "memory.current": 8 * GIB}
            | {"memory.stat": f"anon 5\nactive_file {GIB}\ninactive_file {2 * GIB}"},
            3,
        ),
        ("4:memory:/docker/1f", {"memory/memory.limit_in_bytes": 2 * GIB}, 2),
    ],
)
def test_the_room_in_a_cgroup(tmp_path, line, files, room):
    assert allowance.memory_room(tmp_path) == math.inf
    write(tmp_path, "proc/meminfo", f"MemAvailable: {100 * 2**20} kB")
    write(tmp_path, "proc/self/cgroup", line)
    write_all(tmp_path / "sys/fs/cgroup", files)
    assert allowance.memory_room(tmp_path) == room * GIB


@pytest.mark.parametrize(
    ("line", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/pod/box", {"pod/cpu.max": "1650000 100000"}, 16),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 64),
        (
            "1:cpu,cpuacct:/docker/1f",
            {"cpu,cpuacct/cpu.cfs_quota_us": 400000, "cpu,cpuacct/cpu.cfs_period_us": 100000},
            4,
        ),
    ],
)
def test_a_quota_of_cpu_time(tmp_path, line, files, cores):
    write(tmp_path, "proc/self/cgroup", line)
    write_all(tmp_path / "sys/fs/cgroup", files)
    assert allowance.most_cores(64, tmp_path) == cores
