"""format1/ holds runs as version 0.1.0 sealed them. They are never made again: whatever stops
one from opening would do the same to users' archives.

    h100, h200  `standard` on real cards, redacted
    run         a simulated host, signed, with an order, a baseline, waivers and a previous run
    fleet       simulated: n1 is healthy, n2 lost data and then passed, n3 has no run
    import      made-up logs of two A100s
    pack.zip    the return pack of a simulated card with a stuck bit, one of a pair
"""

import json
import shutil

import pytest

from gpuaccept import __version__, api
from gpuaccept.archive.folder import load_previous, load_run, load_verdict
from released import FORMAT_1

RUN, FLEET = FORMAT_1 / "run", FORMAT_1 / "fleet"
VERDICTS = {
    "h100": "accept",
    "h200": "accept",
    "run": "accept_with_warnings",
    "fleet": "reject",
    "import": "accept",
    "pack.zip": "reject",
}
every_kind = pytest.mark.parametrize("kind", VERDICTS)


def doubts(verdict):
    return {
        (check.id, check.status, check.host, *check.gpus)
        for check in verdict.checks
        if check.status not in ("pass", "skip")
    }


def test_its_signature_verifies(cli):
    status, said = cli("verify", RUN, "--allowed-signers", FORMAT_1 / "allowed_signers")
    assert status == 0
    assert "ACCEPT WITH WARNINGS" in said and "signed by ops@example.org" in said


def test_every_record_opens():
    run, previous = load_run(RUN), load_previous(RUN)
    assert (len(run.evidence), len(previous.evidence), run.unreadable) == (3, 3, [])
    assert run.criteria.order.order.reference == "PO-0001"
    assert run.criteria.baseline.limits and run.criteria.waivers and run.settings.limits
    assert load_verdict(RUN).hosts[0].gpus[0].serial == "1650156477676"


@every_kind
def test_it_is_intact_and_judged_again_with_the_same_doubts(cli, results, kind):
    stored = api.open_run(FORMAT_1 / kind)
    assert api.verify(stored).intact and stored.verdict.tool_version == "0.1.0"
    cli("judge", FORMAT_1 / kind, "--run", "again")
    again = load_verdict(results / "again")
    assert again.verdict == stored.verdict.verdict == VERDICTS[kind]
    assert doubts(again) == doubts(stored.verdict)


def test_it_is_judged_again_to_the_same_figures():
    stored = json.loads((RUN / "verdict.json").read_text())
    again = api.judge(RUN)
    for id in ("memory.read", "memory.read.previous", "memory.write.previous"):
        [then] = ((c["status"], c["value"]) for c in stored["checks"] if c["id"] == id)
        assert [(check.status, check.value) for check in again.checks if check.id == id] == [then]


@every_kind
@pytest.mark.parametrize("form", ["csv", "junit", "ocp", "markdown"])
def test_it_is_exported(cli, kind, form):
    status, said = cli("export", FORMAT_1 / kind, "--format", form, "--output", "-")
    assert status == 0
    assert api.open_run(FORMAT_1 / kind).verdict.hosts[0].name in said


@every_kind
def test_a_redacted_copy_keeps_the_verdict(cli, kind):
    assert cli("export", FORMAT_1 / kind, "--redact", "--output", "copy.zip")[0] == 0
    copy = api.open_run("copy.zip")
    assert api.verify(copy).intact and copy.verdict.verdict == VERDICTS[kind]


@pytest.mark.parametrize(
    "words",
    [
        ("compare", RUN, RUN),
        ("baseline", RUN, "--output", "-"),
        ("export", RUN, "--gpu", "0", "--redact"),
        ("history", "--results", FORMAT_1),
    ],
    ids=lambda words: words[0],
)
def test_the_other_commands_take_it(cli, words):
    status, said = cli(*words)
    assert status == 0
    assert "H100" in said or "format1-gpu0-redacted.zip" in said


def test_a_fleet_keeps_its_failure_when_todays_runs_join_it(cli, results, filed, measured):
    stages = {"stages": "query,bandwidth,memory"}
    later = [filed(f"n{n}", measured(unit=n, settings=stages | {"host": f"n{n}"})) for n in (2, 3)]
    assert cli("merge", FLEET, *later, "--run", "joined")[0] == 3
    hosts = load_verdict(results / "joined").hosts
    assert {host.name: host.verdict for host in hosts} == {
        "n1": "accept",
        "n2": "reject",
        "n3": "accept",
    }


def test_a_merge_judges_an_earlier_releases_host_anew(cli, results, reseal, tmp_path):
    """Its sealed verdict stands for what that release missed."""
    lenient = shutil.copytree(FLEET / "earlier/n2/001", tmp_path / "lenient")
    accepted = json.loads((FLEET / "hosts/n2/verdict.json").read_text())
    (lenient / "verdict.json").write_text(json.dumps(accepted))
    reseal(lenient)
    assert accepted["verdict"] == "accept" and accepted["tool_version"] != __version__
    assert cli("merge", lenient, FLEET / "hosts/n1")[0] == 3
