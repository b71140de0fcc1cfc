"""Small trees in the shape of /sys and /proc, for the readers of servers and ports."""

from hardware.fake_driver import plug, write

GIB = 2**30


def write_all(folder, files):
    """None leaves a file out."""
    for name, content in files.items():
        if content is not None:
            write(folder, name, content)


def point(link, target):
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(target)


def add_cpu(root, number, socket, siblings, online=1):
    files = {"topology/physical_package_id": socket, "topology/thread_siblings": siblings}
    write_all(root / f"sys/devices/system/cpu/cpu{number}", files | {"online": online})


def add_node(root, number, cpus, size, free=None, cached=0):
    sizes = {"MemTotal": size, "MemFree": size if free is None else free, "Inactive(file)": cached}
    lines = (f"Node {number} {name}:   {each // 1024} kB" for name, each in sizes.items())
    folder = root / f"sys/devices/system/node/node{number}"
    write_all(folder, {"cpulist": cpus, "meminfo": "\n".join(lines)})
    return folder


def two_sockets(root, cores=2, sizes=(64 * GIB, 64 * GIB)):
    """Each with so many cores of two threads, numbered as Linux does: first threads first."""
    write(root, "proc/cpuinfo", "processor\t: 0\nmodel name\t: Xeon 8480C\nflags\t\t: fpu")
    for cpu in range(4 * cores):
        core = cpu % (2 * cores)
        add_cpu(root, cpu, core // cores, f"{1 << core | 1 << core + 2 * cores:x}")
    for node, size in enumerate(sizes):
        firsts = node * cores, (node + 2) * cores
        add_node(root, node, ",".join(f"{n}-{n + cores - 1}" for n in firsts), size)


def set_link(path, most, trained=None):
    """Each is GT/s and lanes."""
    for which, (speed, width) in {"max": most, "current": trained or most}.items():
        write(path, f"{which}_link_speed", f"{speed:.1f} GT/s PCIe")
        write(path, f"{which}_link_width", width)


def set_aer(path, correctable=0, nonfatal=0, fatal=0):
    write(path, "aer_dev_correctable", f"RxErr {correctable}\nTOTAL_ERR_COR {correctable}")
    write(path, "aer_dev_nonfatal", f"DLP {nonfatal}\nTOTAL_ERR_NONFATAL {nonfatal}")
    write(path, "aer_dev_fatal", f"DLP {fatal}\nTOTAL_ERR_FATAL {fatal}")


def add_member(root, kind, name, card, files):
    """Of a class, such as nvme. With no card it is a virtual device."""
    path = (card or root / "sys/devices/virtual") / kind / name
    write_all(path, files)
    point(root / "sys/class" / kind / name, path)
    if card:
        point(path / "device", card)
    return path


def add_drive(root, number, **files):
    """Returns its controller, whose `device` is its PCI function."""
    card = plug(
        root, f"0000:{0xC0 + number:x}:00.0", [f"0000:00:{number:02x}.0"], "nvme", "0x010802"
    )
    facts = {"model": "Example 4TB   ", "serial": f"S{number}  ", "firmware_rev": "1.0"}
    facts |= {"state": "live", "transport": "pcie", f"nvme{number}n1/size": 7_501_476_528}
    return add_member(root, "nvme", f"nvme{number}", card, facts | files)


def add_card(root, address, bridges=(), driver="mlx5_core", kind="0x020700", **files):
    return plug(
        root, address, bridges, driver, kind, **{"vendor": "0x15b3", "device": "0x1021"} | files
    )


def add_port(root, name, card=None, board="MT_0000000838", **files):
    """An RDMA device with one port, whose folder is returned."""
    guid = f"0200:0000:0000:{len(list(root.glob('sys/class/infiniband/*'))) + 1:04x}"
    facts = {"board_id": board, "fw_ver": "28.41.1000", "node_guid": guid}
    port = add_member(root, "infiniband", name, card, facts) / "ports/1"
    facts = {"state": "4: ACTIVE", "phys_state": "5: LinkUp", "rate": "400 Gb/sec (4X NDR)"}
    facts |= {"link_layer": "InfiniBand", "gids/0": f"fe80:0000:0000:0000:{guid}"}
    write_all(port, facts | files)
    return port
