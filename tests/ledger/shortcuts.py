"""Remembers what a sequence would otherwise work out many times over, none of it the ledger's."""

from contextlib import ExitStack, contextmanager
from functools import partial
from unittest import mock

from gpuaccept.archive import folder
from gpuaccept.judge import examining


def _same_file(read, known, path, *place):
    key = path.read_bytes(), *place
    if key not in known:
        known[key] = read(path, *place)
    return known[key].model_copy()


def _same_settings(read, known, run):
    key = (run / "settings.json").read_bytes()
    if key not in known:
        known[key] = read(run)
    return known[key][0].model_copy(), known[key][1]


def _same_evidence(check, known, case):
    """The checks of one subject depend on the evidence, the plan and the cards in scope."""
    run = case.run
    scope = [list(host.gpus) for host in case.hosts], run.settings.planned_stages, run.settings.burn
    key = check, repr(scope), bool(run.criteria.order), *((e.path, e.started) for e in run.evidence)
    if key not in known:
        known[key] = list(check(case))
    return [each.model_copy() for each in known[key]]


@contextmanager
def shortcuts():
    known = {}
    of_figures = ("check_figures", "check_siblings", "check_burn", "check_clocks", "check_health")
    checks = [
        partial(_same_evidence, check, known) if check.__name__ in of_figures else check
        for check in examining.CHECKS
    ]
    topics = {
        new: examining._TOPICS.get(old) for new, old in zip(checks, examining.CHECKS, strict=True)
    }
    patches = (
        (folder, "_read_evidence", partial(_same_file, folder._read_evidence, known)),
        (folder, "load_settings", partial(_same_settings, folder.load_settings, known)),
        (examining, "CHECKS", checks),
        (examining, "_TOPICS", topics),
    )
    with ExitStack() as stack:
        for patch in patches:
            stack.enter_context(mock.patch.object(*patch))
        yield
