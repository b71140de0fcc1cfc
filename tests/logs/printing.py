"""Made-up machines, printed the way each tool prints them."""

import json
from itertools import permutations

from gpuaccept.judge import judge
from gpuaccept.logs.reading import read_logs
from gpuaccept.pipeline.plan import make_plan

NAME = "NVIDIA A100-SXM4-40GB"
DRIVER = "565.57.01"


def uuid(gpu):
    return f"GPU-0a1b2c3d-4e5f-6a7b-8c9d-{gpu + 1:012x}"


def bus(gpu):
    return 0x17 + 0x10 * gpu


def device_query(names=(NAME,), memory=42_298_834_944, sms=108, buses=None):
    lines = [
        "./deviceQuery Starting...\n",
        " CUDA Device Query (Runtime API) version (CUDART static linking)\n",
        f"Detected {len(names)} CUDA Capable device(s)\n",
    ]
    for gpu, name in enumerate(names):
        where = (buses or {}).get(gpu, bus(gpu))
        properties = {
            "CUDA Driver Version / Runtime Version": "12.7 / 12.3",
            "CUDA Capability Major/Minor version number:": "8.0",
            "Total amount of global memory:": f"{memory >> 20} MBytes ({memory} bytes)",
            f"({sms:03}) Multiprocessors, (064) CUDA Cores/MP:": f"{64 * sms} CUDA Cores",
            "GPU Max Clock rate:": "1410 MHz (1.41 GHz)",
            "Memory Clock rate:": "1215 Mhz",
            "Memory Bus Width:": "5120-bit",
            "Maximum Texture Dimension Size (x,y,z)": "1D=(131072), 2D=(131072, 65536), 3D=(1)",
            "Maximum number of threads per multiprocessor:": "2048",
            "Device has ECC support:": "Enabled",
            "Device PCI Domain ID / Bus ID / location ID:": f"0 / {where} / 0",
        }
        lines += [f'Device {gpu}: "{name}"', *(f"  {k:47}{v}" for k, v in properties.items())]
    return "\n".join([*lines, "Result = PASS\n"])


def smi_table(names=(NAME,), ecc="0", degrees=31, driver=DRIVER, mib=40960):
    rule = f"+{'-' * 41}+{'-' * 24}+{'-' * 22}+"
    lines = [
        rule,
        f"| NVIDIA-SMI {driver:22} Driver Version: {driver:14} CUDA Version: 12.7     |",
        rule,
    ]
    for gpu, name in enumerate(names):
        lines += [
            f"| {gpu:3}  {name:30} On  |   00000000:{bus(gpu):02X}:00.0 Off | {ecc:>20} |",
            f"| N/A  {degrees:3}C    P0             52W /  400W |"
            f"       4MiB / {mib:6}MiB |      0%      Default |",
            f"|{'':41}|{'':24}|             Disabled |",
            rule,
        ]
    return "\n".join([*lines, f"| {'Processes:':87} |", rule, ""])


def smi_query(gpus=1, **changed):
    values = {"generation": 1, "width": 16, "brake": "Not Active", "dram": 0, "failure": "No"}
    text = f"====NVSMI LOG====\n\nDriver Version : {DRIVER}\nAttached GPUs : {gpus}\n"
    for gpu in range(gpus):
        text += """GPU 00000000:{bus:02X}:00.0
    Product Name                          : {name}
    Product Brand                         : NVIDIA
    MIG Mode
        Current                           : Disabled
        Pending                           : Disabled
    Serial Number                         : 13200000000{gpu:02}
    GPU UUID                              : {uuid}
    PCI
        Device Id                         : 0x20B010DE
        GPU Link Info
            PCIe Generation
                Max                       : 4
                Current                   : {generation}
            Link Width
                Max                       : 16x
                Current                   : {width}x
    Clocks Throttle Reasons
        SW Power Cap                      : Active
        HW Power Brake Slowdown           : {brake}
    FB Memory Usage
        Total                             : 40960 MiB
    BAR1 Memory Usage
        Total                             : 65536 MiB
    ECC Errors
        Volatile
            SRAM Uncorrectable            : 0
            DRAM Uncorrectable            : {dram}
        Aggregate
            SRAM Uncorrectable            : 1
            DRAM Uncorrectable            : 6
    Retired Pages
        Pending Page Blacklist            : N/A
    Remapped Rows
        Pending                           : No
        Remapping Failure Occurred        : {failure}
    Power Readings
        Power Draw                        : 53.17 W
        Power Limit                       : 400.00 W
        Default Power Limit               : 400.00 W
""".format(gpu=gpu, bus=bus(gpu), name=NAME, uuid=uuid(gpu), **values | changed)
    return text


def smi_xml(gpus=1, name=NAME):
    cards = "".join(
        f"""\t<gpu id="00000000:{bus(gpu):02X}:00.0">
\t\t<product_name>{name}</product_name>
\t\t<mig_devices><fb_memory_usage><total>4864 MiB</total></fb_memory_usage></mig_devices>
\t\t<uuid>{uuid(gpu)}</uuid>
\t\t<fb_memory_usage>\n\t\t\t<total>40960 MiB</total>\n\t\t</fb_memory_usage>
\t\t<temperature>\n\t\t\t<gpu_temp>37 C</gpu_temp>\n\t\t</temperature>
\t</gpu>
"""
        for gpu in range(gpus)
    )
    return (
        '<?xml version="1.0" ?>\n<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">\n'
        f"<nvidia_smi_log>\n\t<driver_version>{DRIVER}</driver_version>\n"
        f"\t<attached_gpus>{gpus}</attached_gpus>\n{cards}</nvidia_smi_log>\n"
    )


def smi_csv(gpus=2, degrees=33):
    rows = (f"{gpu}, {NAME}, {DRIVER}, 40960 MiB, {degrees + gpu}\n" for gpu in range(gpus))
    return "index, name, driver_version, memory.total [MiB], temperature.gpu\n" + "".join(rows)


def topo(gpus=2, path=lambda a, b: "NV12"):
    rows = [
        "\t" + "\t".join(f"GPU{gpu}" for gpu in range(gpus)) + "\tNIC0\tCPU Affinity\tNUMA Affinity"
    ]
    for a in range(gpus):
        cells = "\t".join(" X " if a == b else path(a, b) for b in range(gpus))
        rows.append(f"GPU{a}\t{cells}\tSYS\t0-23\t1")
    return "\n".join([*rows, "NIC0" + "\tSYS" * gpus + "\t X \n"])


def nvlink(gpus=2, down=()):
    return "".join(
        f"GPU {gpu}: {NAME} (UUID: {uuid(gpu)})\n"
        + "".join(
            f"\t Link {n}: {'<inactive>' if (gpu, n) in down else '25 GB/s'}\n" for n in range(12)
        )
        for gpu in range(gpus)
    )


def simple_p2p(rate="244.17", ending="Test passed", name=NAME):
    access = "".join(
        f"> Peer access from {name} (GPU{a}) -> {name} (GPU{b}) : {'Yes' if rate else 'No'}\n"
        for a, b in permutations(range(2))
    )
    copy = f"cudaMemcpyPeer / cudaMemcpy between GPU0 and GPU1: {rate}GB/s\n" if rate else ""
    start = "[./simpleP2P] - Starting...\nChecking for multiple GPUs...\n"
    return f"{start}CUDA-capable device count: 2\n{access}{copy}{ending}\n"


def matrix(gpus, cell, corner="   D\\D", rows=None):
    lines = [corner + "".join(f"{b:7}" for b in range(gpus))]
    lines += [
        f"{a:6} " + "".join(f"{cell(a, b):>6} " for b in range(gpus)) for a in range(rows or gpus)
    ]
    return "\n".join(lines) + "\n"


def p2p_test(gpus=2, rate=lambda a, b: 271.35, access=True, name=NAME):
    text = "[P2P (Peer-to-Peer) GPU Bandwidth Latency Test]\n"
    for gpu in range(gpus):
        text += f"Device: {gpu}, {name}, pciBusID: {bus(gpu):x}, pciDeviceID: 0, pciDomainID:0\n"
    if access is not None:
        text += "P2P Connectivity Matrix\n" + matrix(gpus, lambda a, b: int(access or a == b))
    text += "Unidirectional P2P=Disabled Bandwidth Matrix (GB/s)\n"
    text += matrix(gpus, lambda a, b: "1290.05" if a == b else "15.81")
    text += "Unidirectional P2P=Enabled Bandwidth (P2P Writes) Matrix (GB/s)\n"
    text += matrix(gpus, lambda a, b: "1291.77" if a == b else f"{rate(a, b):.2f}")
    text += "P2P=Enabled Latency (P2P Writes) Matrix (us)\n"
    return text + matrix(gpus, lambda a, b: "2.41", "   GPU")


def bandwidth_test(rows=((32_000_000, 24.6),), memory="PINNED", unit="GB/s", names=(NAME,)):
    text = "[CUDA Bandwidth Test] - Starting...\nRunning on...\n\n"
    text += "".join(f" Device {gpu}: {name}\n" for gpu, name in enumerate(names)) + " Quick Mode\n"
    for way in ("Host to Device", "Device to Host", "Device to Device"):
        text += f"\n {way} Bandwidth, {len(names)} Device(s)\n {memory} Memory Transfers\n"
        text += f"   Transfer Size (Bytes)\tBandwidth({unit})\n"
        text += "".join(f"   {size}\t\t\t{rate:.1f}\n" for size, rate in rows)
    return text + "\nResult = PASS\n"


def nvbandwidth(gpus=2, host=25.13, peer=lambda a, b: 260.5 + a):
    text = f"nvbandwidth Version: v0.7\nCUDA Driver Version: 12070\nDriver Version: {DRIVER}\n\n"
    text += "".join(f"Device {n}: {NAME} (00000000:{bus(n):02x}:00)\n" for n in range(gpus))

    def one_row(value):
        return matrix(gpus, lambda a, b: f"{value:.2f}", "   ", rows=1)

    pairs = matrix(gpus, lambda a, b: "N/A" if a == b else f"{peer(a, b):.2f}", "   ")
    cases = {
        "host_to_device_memcpy_ce": ("CE CPU(row) -> GPU(column)", one_row(host)),
        "device_to_host_memcpy_ce": ("CE CPU(row) <- GPU(column)", one_row(host)),
        "device_to_device_memcpy_read_ce": ("CE GPU(row) -> GPU(column)", pairs),
        "device_local_copy": ("local GPU(column)", one_row(690.25)),
    }
    for case, (title, table) in cases.items():
        text += f"\nRunning {case}.\nmemcpy {title} bandwidth (GB/s)\n{table}"
    return text


def nccl(hosts=("node1",), gpus=4, algbw=140.0, wrong="0", factor=None, root=-1):
    ranks = [(host, gpu) for host in hosts for gpu in range(gpus)]
    factor = factor or 2 * (len(ranks) - 1) / len(ranks)
    text = f"# nThread 1 nGpus {gpus} minBytes 8 validation: 1\n#\n# Using devices\n"
    for rank, (host, gpu) in enumerate(ranks):
        text += f"#  Rank {rank:2} Group  0 Pid  4242 on {host:>10} device {gpu:2} "
        text += f"[0x{bus(gpu):02x}] {NAME}\n"
    text += "#\n#  size  count  type  redop  root" + "  time  algbw  busbw #wrong" * 2 + "\n"
    for size, rate in ((2**20, 20.0), (2**30, algbw), (2**32, algbw + 3)):
        half = f"  {size / rate / 1e3:7.1f}  {rate:6.2f}  {rate * factor:6.2f}  {wrong:>5}"
        text += f"{size:12}  {size // 4:12}     float     sum  {root:6}{half}{half}\n"
    verdict = "8 FAILED" if wrong.isdecimal() and int(wrong) else "0 OK"
    return text + f"# Out of bounds values : {verdict}\n# Avg bus bandwidth    : 151.5 \n"


def sweep(result="OK", microseconds=18):
    return (
        f"Using Device 0> {NAME}\n--- Function addVectors\n"
        f"<<<(4096,1,1), (64,1,1)>>> Elapsed Time:{microseconds}us - {result}\n"
        "<<<(1024,1,1), (256,1,1)>>> Elapsed Time:27us - OK\n"
    )


def _dcgm_row(name, value):
    return "".join(
        f"| {name if not at else '':25} | {value[at : at + 45]:46} |\n"
        for at in range(0, len(value), 45)
    )


def dcgm_table(version=4, test="memory", status="Pass", message=None):
    """Two GPUs, of which the second has `status` in `test`."""
    rule = f"+{'-' * 27}+{'-' * 48}+\n"
    text = f"Successfully ran diagnostic for group.\n{rule}{_dcgm_row('Diagnostic', 'Result')}"
    text += f"|-----  Metadata  ----------+{'-' * 48}|\n"
    rows = [("DCGM Version", f"{version}.3.1"), ("Driver Version Detected", DRIVER)]
    rows += [("GPU Device IDs Detected", "20b0, 20b0"), ("software", "Pass")]
    if version == 4:
        rows += [(test, status), ("", "GPU0: Pass"), ("", f"GPU1: {status}")]
        rows += [("Warning: GPU1", message)] if message else []
    else:
        rows += [(test, "Pass - GPU: 0"), ("", f"{status} - GPU: 1")]
        rows += [("Warning", f"GPU 1 {message}")] if message else []
        rows += [("Info", "GPU 0 Allocated 41 GB"), ("EUD Test", "Skip - All")]
    return text + "".join(_dcgm_row(*row) for row in rows) + rule


def dcgm_json(version=4, test="memory", status="Pass", message=None):
    def result(gpu, word, warning):
        whom = {"entity_group": "GPU", "entity_id": gpu} if version == 4 else {"gpu_id": str(gpu)}
        warnings = {"warnings": [{"error_id": 7, "warning": warning}]} if warning else {}
        return whom | {"status": word} | warnings

    entry = {"name": test, "results": [result(0, "Pass", None), result(1, status, message)]}
    entry |= {"test_summary": {"status": status}} if version == 4 else {}
    root = "DCGM Diagnostic" if version == 4 else "DCGM GPU Diagnostic"
    tree = {root: {"test_categories": [{"category": "Hardware", "tests": [entry]}]}}
    if version == 4:
        entities = [{"device_id": "20b0", "entity_id": gpu} for gpu in range(2)]
        tree["entity_groups"] = [{"entities": entities, "entity_group": "GPU"}]
    return json.dumps(tree, indent="\t", separators=(",", " : ")) + "\n"


def gpu_burn(rates=(18200, 18100), errors=("0", "0"), verdicts=("OK", "OK"), seconds=120):
    text = f"Using compare file: compare.ptx\nBurning for {seconds} seconds.\n"
    text += "".join(f"GPU {gpu}: {NAME} (UUID: {uuid(gpu)})\n" for gpu in range(len(rates)))
    for gpu in range(len(rates)):
        text += f"Initialized device {gpu} with 40339 MB of memory (39900 MB available, using "
        text += "35910 MB of it), using FLOATS\n"
    for step in (1, 2):
        done = " - ".join(f"{138 * step * bool(rate)} ({rate} Gflop/s)" for rate in rates)
        wrong = "".join(f"{each}{'' if '(' in each else ' '}- " for each in errors)[:-2]
        text += f"{50 * step}.0%  proc'd: {done}   errors: {wrong}  temps: 61 C - 63 C \n"
        text += "\tSummary at:   Tue Mar  4 09:15:00 AM UTC 2025\n\n"
    if verdicts:
        text += f"Killing processes.. done\n\nTested {len(verdicts)} GPUs:\n"
    return text + "".join(f"\tGPU {gpu}: {word}\n" for gpu, word in enumerate(verdicts))


def hpl(result="PASSED"):
    text = "T/V                N    NB     P     Q         Time          Gflops (   per GPU)\n"
    text += (
        f"{'-' * 80}\nWC0    92160  1024     2     1        15.81       3.301e+04 ( 1.650e+04)\n"
    )
    residual = f"||Ax-b||_oo/(eps*(||A||_oo*||x||_oo+||b||_oo)*N)=   0.00031 ...... {result}\n"
    return text + (residual if result else "")


def ibstat(ports=(("Active", 200),) * 2):
    return "".join(
        f"CA 'mlx5_{number}'\n\tCA type: MT4123\n\tNumber of ports: 1\n"
        f"\tFirmware version: 20.39.1002\n\tPort 1:\n\t\tState: {state}\n"
        f"\t\tPhysical state: {'LinkUp' if state == 'Active' else 'Polling'}\n\t\tRate: {rate}\n"
        f"\t\tBase lid: 7\n\t\tPort GUID: 0x0a0b0c0d0e0f00{number:02}\n\t\tLink layer: InfiniBand\n"
        for number, (state, rate) in enumerate(ports)
    )


def ibv_devinfo(states=("ACTIVE",) * 2, verbose=True):
    rate = "\t\t\tactive_width:\t4X (2)\n\t\t\tactive_speed:\t50.0 Gbps (64)\n" * verbose
    return "".join(
        f"hca_id:\tmlx5_{number}\n\ttransport:\tInfiniBand (0)\n\tfw_ver:\t20.39.1002\n"
        f"\tvendor_part_id:\t4123\n\t\tport:\t1\n\t\t\tstate:\tPORT_{state} (4)\n"
        f"\t\t\tlink_layer:\tInfiniBand\n\t\t\tbad_pkey_cntr:\t0x0\n{rate}\n"
        for number, state in enumerate(states)
    )


def rdma_link(states=("ACTIVE",) * 2):
    return "".join(
        f"link mlx5_{number}/1 subnet_prefix fe80:0000:0000:0000 lid 7 sm_lid 1 lmc 0 "
        f"state {state} physical_state {'LINK_UP' if state == 'ACTIVE' else 'POLLING'}\n"
        for number, state in enumerate(states)
    )


def ibdev2netdev(states=("ACTIVE",) * 2):
    return "".join(
        f"mlx5_{number} port 1 ==> ib{number} ({'Up' if state == 'ACTIVE' else 'Down'})\n"
        for number, state in enumerate(states)
    )


def perftest(rate="195.10", unit="Gb/sec", remote="0x08", title="RDMA_Write BW Test"):
    return (
        f"                    {title}\n Dual-port       : OFF\t\tDevice         : mlx5_0\n"
        " local address: LID 0x07 QPN 0x0032 PSN 0x1\n"
        f" remote address: LID {remote} QPN 0x003a PSN 0x2\n{'-' * 80}\n"
        f" #bytes     #iterations    BW peak[{unit}]    BW average[{unit}]   MsgRate[Mpps]\n"
        f" 65536      5000           {rate}            {rate}            0.372100\n{'-' * 80}\n"
    )


def lspci(gpus=2, width=16, revision="a1", kind="3D controller: NVIDIA Corporation Device 20b0"):
    return "".join(
        f"{bus(gpu):02x}:00.0 {kind} (rev {revision})\n"
        "\t\tDevSta:\tCorrErr- Non-Fatal- Fatal- UnsupReq-\n"
        "\t\tLnkCap:\tPort #0, Speed 16GT/s, Width x16, ASPM not supported\n"
        f"\t\tLnkSta:\tSpeed 2.5GT/s (downgraded), Width x{width}\n\tKernel driver in use: nvidia\n"
        for gpu in range(gpus)
    )


def xid(number, rest="pid=4242, name=train, Ch 00000008", gpu=1, stamp="[ 8301.551904] "):
    return f"{stamp}NVRM: Xid (PCI:0000:{bus(gpu):02x}:00): {number}, {rest}\n"


NVCC = "nvcc: NVIDIA (R) Cuda compiler driver\nCuda compilation tools, release 12.3, V12.3.107\n"
EVERY_TOOL = {
    "deviceQuery": device_query([NAME] * 2),
    "table": smi_table([NAME] * 2),
    "query": smi_query(2),
    "xml": smi_xml(2),
    "csv": smi_csv(),
    "topo": topo(),
    "nvlink": nvlink(),
    "nvcc": NVCC,
    "simpleP2P": simple_p2p(),
    "p2p": p2p_test(),
    "bandwidthTest": bandwidth_test(),
    "nvbandwidth": nvbandwidth(),
    "nccl": nccl(gpus=2),
    "sweep": sweep(),
}
SUPPLIERS_TOOLS = {
    "dcgm3": dcgm_table(3),
    "dcgm4": dcgm_table(),
    "dcgm3-json": dcgm_json(3),
    "dcgm4-json": dcgm_json(),
    "gpu-burn": gpu_burn(),
    "hpl": hpl(),
    "ibstat": ibstat(),
    "ibv_devinfo": ibv_devinfo(),
    "rdma link": rdma_link(),
    "ibdev2netdev": ibdev2netdev(),
    "perftest": perftest(),
    "lspci": lspci(),
    "kernel": xid(43),
}


class Imported:
    """The evidence in some logs, one file each, and its verdict under the given settings."""

    def __init__(self, *logs, **given):
        files = {
            f"log{number}": log if isinstance(log, bytes) else log.encode()
            for number, log in enumerate(logs, 1)
        }
        self.given, self.evidence = given, read_logs(files, given.get("host"))
        self.hosts = [each.inventory for each in self.evidence if each.inventory]
        self.devices = [each.device for each in self.evidence if each.device]
        self.measurements = [found for each in self.evidence for found in each.measurements]

    @property
    def run(self):
        run = make_plan(self.given).new_run("imported")
        run.evidence = self.evidence
        return run

    def verdict(self, previous=None):
        return judge(self.run, previous)

    def values(self, metric):
        return {tuple(m.gpus): m.value for m in self.measurements if m.metric == metric}

    def checks(self, *statuses):
        return [check for check in self.verdict().checks if check.status in statuses]

    def troubles(self):
        """What went wrong, apart from what the logs merely lack."""
        return {(c.id, c.status, *c.gpus) for c in self.checks("fail", "error", "warn")}
