"""Stages are known by what they declare, and checks by their fields."""

import ast
import re
from collections import defaultdict
from functools import cache
from graphlib import TopologicalSorter

import pytest

from gpuaccept.judge import judge
from gpuaccept.judge.rules import causes
from gpuaccept.model.bundle import PACKAGE
from gpuaccept.model.metrics import STAGES
from gpuaccept.model.verdict import Verdict
from simulations import simulated

SOURCES = sorted(PACKAGE.rglob("*.py"))
TYPES_ONLY = {
    "gpuaccept.model.record": {"gpuaccept.model.stages"},
    "gpuaccept.hardware.interface": {"gpuaccept.hardware.chassis", "gpuaccept.hardware.wires"},
}


@cache
def every_node():
    return [(path, node) for path in SOURCES for node in ast.walk(ast.parse(path.read_text()))]


def nodes(kind):
    return [(path, node) for path, node in every_node() if isinstance(node, kind)]


def test_no_code_tests_a_stage_s_name():
    named = re.compile(f"'({'|'.join(STAGES)})'")
    tests = (ast.unparse(node) for _, node in nodes(ast.Compare))
    assert [text for text in tests if "stage" in text.lower() and named.search(text)] == []


def test_no_pattern_repeats_a_group_possessively_which_debians_python_gets_wrong():
    possessive = re.compile(r"(?<!\\)\)(?:[*+?]|\{+[\d,]+\}+)\+")
    assert [path.name for path in SOURCES if possessive.search(path.read_text())] == []


def test_no_code_takes_a_check_s_id_apart():
    parsing = re.compile(r"\.id\.(starts|ends|remove|split|r?partition)| in \w+\.(id|message)\b")
    assert [path.name for path in SOURCES if parsing.search(path.read_text())] == []


def test_every_cause_that_code_names_exists():
    given = (node.value for _, node in nodes(ast.keyword) if node.arg == "cause")
    assert {node.value for node in given if isinstance(node, ast.Constant)} <= causes().keys()


@pytest.mark.parametrize("machine", ["hgx-h100-faulty", "rtx4090-pair"])
def test_an_early_verdict_gains_the_fields_that_a_new_one_has(machine):
    verdict = judge(simulated(machine), simulated(machine))
    later = ("burn.ring_stall", "together.peer_copies", "ram.", "disk.", "port.")
    verdict.checks = [check for check in verdict.checks if not check.id.startswith(later)]
    fields = {"kind", "metric", "against", "topic", "is_pair", "unreported"}
    early = Verdict.model_validate(verdict.model_dump(exclude={"checks": {"__all__": fields}}))
    for old, new in zip(early.checks, verdict.checks, strict=True):
        assert old == new.model_copy(update={"unreported": False})


def test_the_plan_for_eight_gpus_and_their_server_is_within_180_seconds():
    assert judge(simulated("hgx-h100")).scope.planned_s <= 180


def test_no_import_is_circular_not_even_within_a_function():
    def module(path):
        return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)

    known, needs = set(map(module, SOURCES)), defaultdict(set)
    for path, node in nodes(ast.ImportFrom):
        named = {node.module, *(f"{node.module}.{each.name}" for each in node.names)}
        needs[module(path)] |= named & known
    for name, needed in needs.items():
        needed -= TYPES_ONLY.get(name, set())
    assert list(TopologicalSorter(needs).static_order())
