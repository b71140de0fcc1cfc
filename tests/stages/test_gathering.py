"""Hosts that meet in a folder, as threads."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpuaccept.model.record import Record
from gpuaccept.stages.gathering import Gathering, LeftBehind

HOSTS = ["n1", "n2", "n3"]


class Word(Record):
    text: str = ""


def meet(folder, hosts, visit, arrival_s=60, silence_s=60):
    def attend(host):
        with Gathering(folder, host, HOSTS, arrival_s, silence_s) as gathering:
            return visit(gathering)

    with ThreadPoolExecutor(len(hosts)) as threads:
        return list(threads.map(attend, hosts))


def test_all_learn_the_same_at_each_step(tmp_path):
    def visit(gathering):
        return [gathering.exchange(Word(text=f"{gathering.host}.{step}")) for step in range(5)]

    due = [{host: Word(text=f"{host}.{step}") for host in HOSTS} for step in range(5)]
    assert meet(tmp_path, HOSTS, visit) == [due] * 3


def test_they_go_on_without_a_host_that_never_arrives_and_it_cannot_join_late(tmp_path):
    def visit(gathering):
        return list(gathering.exchange(Word()))

    assert meet(tmp_path, ["n1", "n3"], visit, arrival_s=0.5) == [["n1", "n3"]] * 2
    with pytest.raises(LeftBehind):
        meet(tmp_path, ["n2"], visit)


def test_a_host_that_dies_is_left_out_and_one_that_is_only_slow_is_awaited(tmp_path):
    (tmp_path / "pulses").mkdir()
    (tmp_path / "pulses" / "n2").write_text("7")

    def visit(gathering):
        time.sleep(2.5 if gathering.host == "n3" else 0)
        return list(gathering.exchange(Word()))

    assert meet(tmp_path, ["n1", "n3"], visit, silence_s=1) == [["n1", "n3"]] * 2


def test_a_host_that_leaves_is_not_awaited(tmp_path):
    def visit(gathering):
        return gathering.host != "n1" and list(gathering.exchange(Word()))

    assert meet(tmp_path, HOSTS, visit) == [False, ["n2", "n3"], ["n2", "n3"]]
