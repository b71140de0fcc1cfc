"""What NCCL is told of the ports to use, and what its log says that it used."""

import pytest

from gpuaccept.hardware.cuda import wires
from gpuaccept.hardware.cuda.wires import CudaWires, variables_for, way_in
from gpuaccept.hardware.wires import Way
from gpuaccept.model.network import Port

PORT = Port(name="mlx5_1", device="mlx5_1")
OPENED = "n1:7:7 [0] NCCL INFO NET/IB : Using [0]mlx5_1:1/IB {}[RO]; OOB eth0:192.0.2.1<0>\n"
CHOSEN = "n1:7:7 [0] NCCL INFO Using network {}\n"
TAKEN = "n1:7:7 [0] NCCL INFO Channel 00/1 : 0[0] -> 1[0] [send] via NET/{}\n"
BY_VERBS = OPENED.format("") + CHOSEN.format("IB")


@pytest.mark.parametrize(
    ("log", "way"),
    [
        (BY_VERBS + TAKEN.format("IB/0/GDRDMA/Shared"), Way("IB", True)),
        (BY_VERBS + TAKEN.format("IB/0/Shared"), Way("IB", False)),
        (BY_VERBS + TAKEN.format("IBext_v8/0(0)/GDRDMA"), Way("IBext_v8", True)),
        (CHOSEN.format("Socket") + TAKEN.format("Socket/0/Shared"), Way("Socket", False)),
        (BY_VERBS.replace("_1:", "_1_dma:") + TAKEN.format("IB/0/GDRDMA(PCI)"), Way("IB", True)),
        (CHOSEN.format("Socket"), Way("Socket", False)),
        (OPENED.format("[1]mlx5_10:1/IB ") + TAKEN.format("IB/1/GDRDMA"), Way()),
        (BY_VERBS, Way()),
        ("", Way()),
    ],
)
def test_the_log_gives_the_way(log, way):
    assert way_in(log, [PORT]) == way


def test_nccl_is_kept_to_the_exact_port_and_may_still_fall_back():
    found = variables_for([PORT, Port(name="mlx4_0:2", device="mlx4_0", number=2)], None)
    assert found["NCCL_IB_HCA"] == "=mlx5_1:1,mlx4_0:2"
    assert not {"NCCL_NET", "NCCL_SOCKET_IFNAME"} & found.keys()


def test_an_interface_is_used_by_tcp_alone():
    found = variables_for([Port(name="eth1")], "eth1")
    assert (found["NCCL_NET"], found["NCCL_SOCKET_IFNAME"]) == ("Socket", "=eth1")


@pytest.mark.parametrize(
    ("files", "state", "rate"),
    [
        ({"operstate": "up", "speed": "25000", "device": ""}, "ACTIVE", 25),
        ({"operstate": "up", "speed": "-1", "device": ""}, "ACTIVE", None),
        ({"operstate": "up", "speed": "10000"}, "ACTIVE", None),
        ({"operstate": "down", "speed": "25000", "device": ""}, "DOWN", None),
    ],
)
def test_only_a_real_interface_that_is_up_has_a_line(tmp_path, monkeypatch, files, state, rate):
    monkeypatch.setattr(wires, "INTERFACES", tmp_path)
    (tmp_path / "eth0").mkdir()
    for name, text in files.items():
        (tmp_path / "eth0" / name).write_text(f"{text}\n")
    found = CudaWires({}).interface("eth0")
    assert (found.state, found.rate_gbps) == (state, rate)
    assert CudaWires({}).interface("eth1") is None
