"""The part about traffic between hosts."""

import json
import sys
from collections.abc import Iterator

from card import namespaces
from card.bench import Bench, NotMeasured
from card.namespaces import CAPS_GBPS, VICTIM
from card.table import Row
from gpuaccept.archive.folder import load_run, load_verdict
from gpuaccept.archive.layout import HOSTS

_SLOW = min(CAPS_GBPS, key=CAPS_GBPS.__getitem__)
_OF_THE_RIG = ("counted_twice", "part_twice")  # its hosts do share one card


def hosts(bench: Bench) -> Iterator[Row]:
    """Four network namespaces as hosts, one capped to a quarter. It needs root, ip and tc."""
    if bench.simulate:
        raise NotMeasured("a simulated host sends nothing")
    for fault in ("sound", "kill"):
        name, runs = f"hosts-{fault}", bench.folder / "fleets"
        rig = [sys.executable, namespaces.__file__, bench.find("ip"), bench.find("tc"), fault]
        command = ["unshare", "--net", *rig, "--results", runs, "--run", name, "--timeout", "20s"]
        output = bench.run(name, command, 120).expect_success()
        ended, verdict = json.loads(output.text.splitlines()[-1]), load_verdict(runs / name)
        for host, cap in CAPS_GBPS.items():
            rates = [
                found.value or 0
                for evidence in load_run(runs / name / HOSTS / host).evidence
                for found in evidence.measurements
                if found.metric in ("internode.send", "internode.receive")
            ]
            text = " and ".join(f"{rate:.3f}" for rate in rates) + " Gb/s"
            is_near = len(rates) == 2 and all(abs(rate / cap - 1) <= 0.1 for rate in rates)
            target = "within 10%" if host == _SLOW else ""
            yield Row(f"{fault}: {host}, capped at {cap} Gb/s", target, text, "", is_near, rates)
        findings = [each for each in verdict.findings if each.cause not in _OF_THE_RIG]
        named = {(each.host, each.status) for each in findings}
        due = {(_SLOW, "fail"), *([(VICTIM, "error")] if fault == "kill" else [])}
        is_clean = ended["killed"] == (fault == "kill") and not ended["left"]
        text = f"{output.seconds:.0f} s: " + " ".join(f"{f.host}: {f.message}" for f in findings)
        target = "names only " + " and ".join(sorted(host for host, _ in due))
        yield Row(f"{fault}: the verdict", target, text, "", named == due and is_clean, ended)
