"""Made-up machines, printed the way each tool prints them."""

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
