"""Textfiles and the example alert rules, under the real promtool."""

import json
import shutil
import subprocess

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from gpuaccept.archive.folder import load_verdict
from gpuaccept.archive.seal import seal_digest
from gpuaccept.judge import judge
from gpuaccept.model.bundle import CONFIG
from gpuaccept.pipeline.finished.exporting import choose_format, export_run
from gpuaccept.report.exports.prometheus import as_prometheus, check_as_prometheus
from ledger.workshop import open_workshop
from simulations import simulated

RULES = CONFIG / "examples/health-check/alerts.yaml"
ALERTS = [rule["alert"] for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]]


@pytest.fixture
def promtool():
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed")

    def run(*words, text=""):
        command = ["promtool", *words]
        done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def samples(text):
    found = [each for family in text_string_to_metric_families(text) for each in family.samples]
    assert len({(each.name, *sorted(each.labels.items())) for each in found}) == len(found)
    return found


def values(text, name, **labels):
    return [s.value for s in samples(text) if s.name == name and s.labels.items() >= labels.items()]


def textfile(result):
    return check_as_prometheus(result, result.exit_status(strict=False))


def test_what_was_left_out_or_busy_is_not_shown_as_tested(checked, promtool):
    env = {"SLURM_JOB_GPUS": "2,3"}
    text = textfile(checked("hgx-h100-faulty", {"kind": "busy", "gpu": 2}, active=True, env=env))
    promtool("check", "metrics", text=text)
    assert {each.labels.get("gpu") for each in samples(text)} == {None, "2", "3"}
    assert values(text, "gpuaccept_check_gpu_tested_actively") == [0, 1]
    assert values(text, "gpuaccept_check_gpus", state="left_out") == [6]
    assert values(text, "gpuaccept_check_gpu_verdict", verdict="reject") == [0, 1]
    assert values(text, "gpuaccept_check_info", origin="simulated", mode="active") == [1]
    assert values(text, "gpuaccept_check_exit_status") == [3]


def test_a_run_s_figures_are_in_base_units_and_text_stays_text(promtool):
    verdict = judge(simulated("a100-pcie"))
    verdict.hosts[0].gpus[0].name = 'A"} 1\nforged{a="\\'
    text = as_prometheus(verdict)
    promtool("check", "metrics", text=text)
    assert all(each.name.startswith("gpuaccept_run_") for each in samples(text))
    for metric, unit, scale, whom in (
        ("memory.read", "bytes_per_second", 1e9, {"gpu": "1"}),
        ("p2p.latency", "seconds", 1e-6, {"gpu": "1", "peer": "0"}),
        ("gemm.bf16", "operations_per_second", 1e12, {"gpu": "1"}),
        ("memtest.coverage", "ratio", 0.01, {"gpu": "1"}),
    ):
        gpus = list(map(int, whom.values()))
        [figure] = (c.value for c in verdict.checks if (c.id, c.gpus) == (metric, gpus))
        found = values(text, f"gpuaccept_run_figure_{unit}", metric=metric, **whom)
        assert found == [pytest.approx(figure * scale)]


def test_exports_of_one_card_and_redacted(make_run, promtool, tmp_path):
    folder, output = make_run(simulate="a100-pcie", stages="query"), tmp_path / "run.prom"
    serials = [gpu.serial for gpu in load_verdict(folder).hosts[0].gpus]

    def export(**options):
        text = export_run(folder, choose_format(None, output, None), output, **options).read_text()
        promtool("check", "metrics", text=text)
        return text

    assert values(export(), "gpuaccept_run_info", seal=seal_digest(folder)) == [1]
    pack = export(gpu="2")
    assert [serial in pack for serial in serials] == [False, False, True, False]
    assert values(pack, "gpuaccept_run_verdict") == []
    assert values(pack, "gpuaccept_run_gpu_verdict", gpu="2", verdict="accept") == [1]
    assert values(pack, "gpuaccept_run_info", extract="Extract for GPU 2 of a100-pcie only") == [1]
    redacted = export(redact=True)
    assert not any(secret in redacted for secret in (*serials, 'host="a100-pcie"'))


def test_the_export_of_a_fleet(promtool, tmp_path):
    with open_workshop(tmp_path) as shop:
        shop.machine("n1", base="h100")
        shop.machine("n2", {"kind": "remap_failed"}, base="h100")
        fleet = shop.merge(*(shop.run(host, stages="bandwidth") for host in shop.machines))
    text = export_run(fleet, "prometheus", tmp_path).read_text()
    promtool("check", "metrics", text=text)
    assert values(text, "gpuaccept_run_verdict", verdict="reject") == [0, 1]
    assert values(text, "gpuaccept_run_fleet_verdict", verdict="reject") == [1]
    assert values(text, "gpuaccept_run_finding", host="n2", cause="remap_failed", gpu="0") == [1]
    assert len(values(text, "gpuaccept_run_figure_bytes_per_second", metric="memory.read")) == 2


def scraped(text, rising="", stamp="0+60x60", minutes=60):
    """An hour's scrapes of one textfile, a minute apart."""
    for each in samples(text):
        labels = ",".join(f"{key}={json.dumps(value)}" for key, value in each.labels.items())
        series = f"{each.value:g}+{int(each.labels.get('counter') == rising)}x{minutes}"
        is_stamp = each.name.endswith("timestamp_seconds")
        yield {"series": f"{each.name}{{{labels}}}", "values": stamp if is_stamp else series}


def test_each_alert_fires_on_our_own_output_and_none_on_a_healthy_host(
    checked, promtool, write_yaml
):
    def of(*kinds):
        return textfile(checked("gh200", *({"kind": kind} for kind in kinds)))

    healthy = of()
    cases = {
        None: [*scraped(healthy), *scraped(textfile(checked("h100", active=True)))],
        "GpuacceptFault": scraped(of("remap_failed")),
        "GpuacceptIncomplete": scraped(of("driver_mismatch")),
        "GpuacceptWarning": scraped(of("remap_pending")),
        "GpuacceptStale": scraped(healthy, stamp="0+0x60"),
        "GpuacceptGone": scraped(healthy, stamp="0+60x5", minutes=5),
        "GpuacceptNeverTested": scraped(textfile(checked("h100", {"kind": "busy"}, active=True))),
        "GpuacceptGpuErrors": scraped(healthy, rising="ecc_uncorrected"),
        "GpuacceptPartErrors": scraped(healthy, rising="link_downed"),
    }
    assert list(cases)[1:] == ALERTS
    firing = 'count by (alertname) (ALERTS{alertstate="firing"})'
    tests = [
        {
            "interval": "1m",
            "input_series": list(series),
            "promql_expr_test": [
                {
                    "expr": firing,
                    "eval_time": "45m",
                    "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1}] * bool(name),
                }
            ],
        }
        for name, series in cases.items()
    ]
    promtool("check", "metrics", text=healthy)
    promtool("check", "rules", RULES)
    promtool("test", "rules", write_yaml("test.yaml", {"rule_files": [str(RULES)], "tests": tests}))
