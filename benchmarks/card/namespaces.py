"""Runs a fleet of four hosts on this machine, each in a network namespace, and prints JSON.

unshare --net python namespaces.py IP TC sound|kill [ARGUMENT of gpuaccept run]...

The hosts share the GPU and a bridge, and each one's line is capped. With `kill`, a rank of one
host is killed while it carries data.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

CAPS_GBPS = {"n1": 0.8, "n2": 0.8, "n3": 0.2, "n4": 0.8}
VICTIM = "n2"
_KILL_AFTER_BYTES = 30e6
_HOST = """
echo && read wired && mount -t sysfs sysfs /sys && hostname "$NCCL_HOSTID" &&
"$IP" address add "$ADDRESS" dev eth0 && "$IP" link set eth0 up && "$IP" link set lo up &&
"$TC" qdisc add dev eth0 root $CAP && exec "$@" >&2
"""


def start_host(ip, tc, name, number, command):
    cap = f"tbf rate {CAPS_GBPS[name] * 1000:g}mbit burst 256kb latency 50ms"
    own = {"IP": ip, "TC": tc, "CAP": cap, "ADDRESS": f"192.0.2.{number}/24", "NCCL_HOSTID": name}
    host = subprocess.Popen(
        ["unshare", "--net", "--mount", "--uts", "sh", "-c", _HOST, "sh", *command, "--host", name],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | own,
    )
    host.stdout.readline()
    for program, words in (
        (ip, f"link add {name} type veth peer name eth0 netns {host.pid}"),
        (ip, f"link set {name} master switch up"),
        (tc, f"qdisc add dev {name} root {cap}"),
    ):
        subprocess.run([program, *words.split()], check=True)
    host.stdin.write(b"\n")
    host.stdin.close()
    return host


def carried(name):
    counters = psutil.net_io_counters(pernic=True).get(name)
    return counters.bytes_sent + counters.bytes_recv if counters else 0


def ranks_under(process):
    found = []
    for child in process.children(recursive=True):
        with suppress(psutil.Error):
            found += [child] if "gpuaccept.hardware.cuda.rank" in child.cmdline() else []
    return found


def main(ip, tc, fault, *arguments):
    command = [sys.executable, "-m", "gpuaccept", "run", "--hosts", ",".join(CAPS_GBPS)]
    command += ["--stages", "internode", "--interface", "eth0", *arguments]
    subprocess.run([ip, "link", "add", "switch", "up", "type", "bridge"], check=True)
    hosts = {name: start_host(ip, tc, name, n, command) for n, name in enumerate(CAPS_GBPS, 1)}
    seen, killed = set(), []
    while any(host.poll() is None for host in hosts.values()):
        seen.update(ranks_under(psutil.Process()))
        if fault == "kill" and not killed and carried(VICTIM) > _KILL_AFTER_BYTES:
            killed = ranks_under(psutil.Process(hosts[VICTIM].pid))
            for rank in killed:
                rank.kill()
        time.sleep(0.1)
    return {
        "statuses": [host.returncode for host in hosts.values()],
        "killed": len(killed),
        "left": sum(Path(f"/proc/{rank.pid}").exists() for rank in seen),
    }


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
