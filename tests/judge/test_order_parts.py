"""The order's terms for the server and its ports."""

import re

import pytest

from gpuaccept.judge import judge
from gpuaccept.model.bundle import ROOT
from gpuaccept.model.errors import UsageError
from gpuaccept.model.order import read_order
from judge.runs import run_of

GPUS = "gpus: {model: H100 SXM, count: 8}\n"


@pytest.fixture
def order(tmp_path):
    def read(terms):
        (tmp_path / "order.yaml").write_text(GPUS + terms)
        return read_order(tmp_path / "order.yaml")

    return read


def judged(order, stages="server,network"):
    run = run_of("hgx-h100", stages=stages)
    run.criteria.order = order
    return judge(run)


def test_the_manuals_terms_are_met_by_the_simulated_machine(order):
    lines = re.findall(r"(?m)^(?:server|network): .*\n", (ROOT / "docs/orders.md").read_text())
    verdict = judged(order("".join(lines)))
    met = {c.id: c.delivered for c in verdict.checks if c.stage and c.ordered}
    assert (verdict.verdict, met) == (
        "accept",
        {
            "order.cpu": "Intel(R) Xeon(R) Platinum 8480C",
            "order.sockets": "2",
            "order.cores": "112",
            "order.ram": "2048 GB fitted",
            "order.bios": "2.4.1",
            "order.disks": "8",
            "order.ports": "8",
            "order.port": "400 Gb/s",
            "order.port_firmware": "28.41.1000",
        },
    )


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ("server: {cpu: intel xeon platinum 8480c}", None),
        ("server: {cpu: 8480}", "order_cpu"),
        ("server: {cores: 224}", "order_cpu"),
        ("server: {memory: 1 TB}", None),
        ("server: {memory: 2064 GB}", "order_ram"),
        ("server: {bios: [2.4.0, 2.4.1]}", None),
        ("server: {disks: {count: 6}}", None),
        ("server: {disks: {count: 8, size: 7.68 TB}}", "disks_missing"),
        ("server: [{cores: 64}, {cores: 112, hosts: hgx-h100}]", None),
        ("server: [{cores: 64}, {cores: 112, hosts: other}]", "order_cpu"),
        ("network: {count: 4, rate: 200G}", None),
        ("network: {count: 9, link_layer: IB}", "ports_missing"),
        ("network: {count: 8, rate: 800 Gb/s}", "port_slow"),
        ("network: [{count: 8}, {count: 2, link_layer: RoCE}]", "port_down"),
        ("network: {count: 8, firmware: 28.43.1014}", "order_firmware"),
    ],
)
def test_each_term(order, terms, cause):
    found = {(finding.cause, finding.status) for finding in judged(order(terms)).findings}
    assert found == ({(cause, "fail")} if cause else set())


def test_terms_whose_stage_did_not_run_are_missing_and_have_a_retest(order):
    [finding] = judged(order("server: {cores: 112}\nnetwork: {count: 8}"), "query").findings
    assert (finding.cause, finding.status) == ("order_untested", "missing")
    assert "--stages server,network" in finding.retest


@pytest.mark.parametrize(
    ("terms", "said"),
    [
        ("server: {cpu: 2x8480C}", "give that as 'sockets'"),
        ("server: {cpu: Dual EPYC 9654}", "give that as 'sockets'"),
        ("server: {memory: 2.3 TB}", "the sum of the DIMMs"),
        ("server: {memory: 2048}", "write '2048 GB'"),
        ("server: {hosts: n1}", "give at least one of"),
        ("server: [{cores: 112}, {sockets: 2}]", "two entries are for all hosts"),
        ("server: [{cores: 8, hosts: 'n[1-2]'}, {cores: 4, hosts: n2}]", "two entries are for n2"),
        ("hosts: n1\nnetwork: {count: 8, hosts: m1}", "'network' names m1"),
        ("network: {count: 8, rate: 400 GB/s}", "use Gb/s"),
        ("network: {count: 8, link_layer: Infinband}", "Did you mean 'infiniband'"),
        ("network: {rate: 400 Gb/s}", "count: this key is required"),
    ],
)
def test_bad_terms_are_refused(order, terms, said):
    with pytest.raises(UsageError, match=re.escape(said)):
        order(terms)
