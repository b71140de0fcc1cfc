"""The rounds of pairs, on a model in which a transfer goes at the pace of its slower end."""

import random

import pytest

from gpuaccept.model.network import Port
from gpuaccept.stages.pairing import MOST_ROUNDS, End, Standings, Trial, rails_of


def ends(count, is_rdma=True):
    return [End(f"n{number}", "p", 400, is_rdma) for number in range(count)]


def played(rail, shares, chance):
    standings = Standings()
    for number in range(1, MOST_ROUNDS + 1):
        pairs = standings.pairs(rail)
        assert len({end for pair in pairs for end in pair}) == 2 * len(pairs)
        for one, other in pairs:
            rate = 376 * min(shares.get(one, 1), shares.get(other, 1))
            rates = [rate * chance.gauss(1, 0.015) or None for _ in range(2)]
            standings.enter(one, Trial(number, other, *rates, stall=None if rate else "no answer"))
        standings.settle()
    return standings


@pytest.mark.parametrize("is_rdma", [True, False])
@pytest.mark.parametrize("count", [4, 5, 8, 9, 31, 200])
def test_exactly_the_sound_ports_pass_with_up_to_a_quarter_bad(count, is_rdma):
    rail = ends(count, is_rdma)
    for seed in range(1000 // count):
        chance = random.Random(seed)
        bad = chance.sample(rail, chance.randint(0, count // 4))
        shares = {end: chance.choice([0, chance.uniform(0.05, 0.75)]) for end in bad}
        standings = played(rail, shares, chance)
        assert {end for end in rail if not standings.has_passed(end)} == set(bad), seed
        for end in bad:
            assert any(standings.is_witness(end, t.partner) for t in standings.trials[end]), seed


def test_a_sound_fleet_takes_one_round():
    rail = ends(64)
    standings = played(rail, {}, random.Random(0))
    assert {len(standings.trials[end]) for end in rail} == {1}


def test_of_two_hosts_neither_is_a_witness_against_the_other():
    one, other = rail = ends(2)
    standings = played(rail, {one: 0.3}, random.Random(0))
    assert not standings.is_witness(one, other)
    assert not standings.is_witness(other, one)


def test_ports_share_a_rail_by_their_slots_when_a_missing_card_has_shifted_the_names():
    def ports(*slots):
        return [
            Port(name=f"mlx5_{number}", device=f"mlx5_{number}", pci_address=slot)
            for number, slot in enumerate(slots)
        ]

    rails = rails_of({"a": ports("y"), "b": ports("x", "y"), "c": ports("x", "y")})
    assert [list(map(str, rail)) for rail in rails] == [
        ["b mlx5_0", "c mlx5_0"],
        ["a mlx5_0", "b mlx5_1", "c mlx5_1"],
    ]
