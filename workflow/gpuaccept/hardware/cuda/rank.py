"""The program of one rank. It does what ranks.py asks, and answers an error with its Problem."""

import ctypes
import faulthandler
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from gpuaccept.hardware.cuda import software
from gpuaccept.hardware.cuda.machine import CudaMachine
from gpuaccept.hardware.interface import Buffer, Exchange, HardwareError, Joining
from gpuaccept.model.inventory import Card, Problem

_PR_SET_PDEATHSIG = 1


class Rank:
    def open(self, cards: Sequence[Card], index: int) -> None:
        machine = CudaMachine(cards)
        machine.bind(index)
        self._gpu = machine.open(index)
        from gpuaccept.hardware.cuda import collective

        self._nccl = collective
        collective.load_nccl()

    def on_gpu(self, method: str, *arguments: Any) -> Any:
        return getattr(self._gpu, method)(*arguments)

    def name_a_group(self) -> bytes:
        return bytes(self._nccl.load_nccl().get_unique_id())

    def join(self, joining: Joining) -> None:
        self._group = self._nccl.NcclCollective([self._gpu.context], joining)

    def run(self, exchange: Exchange, output: Buffer, source: Buffer, repeats: int) -> float:
        return self._group.run(exchange, [output], [source], repeats)

    def transfer(self, buffer: Buffer, peer: int, is_sender: bool, repeats: int) -> float:
        return self._group.transfer(buffer, peer, is_sender, repeats)

    def leave(self) -> None:
        self._group.close()


def _answer(rank: object, method: str, *arguments: Any) -> Any:
    try:
        return getattr(rank, method)(*arguments)
    except HardwareError as error:
        return error.problem
    except Exception as error:
        traceback.print_exc()
        bug = Problem(code="bug", message=f"{type(error).__name__}: {error}")
        return software.diagnose(error) or bug


def serve(rank: object) -> NoReturn:
    """Until it is told to end, or its parent does. The arguments are its line and that parent."""
    line, parent = map(int, sys.argv[1:])
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    faulthandler.enable()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # which aborts a collective
    try:
        connection = Connection(line)
        while os.getppid() == parent:
            connection.send(_answer(rank, *connection.recv()))
    finally:
        os._exit(0)  # no library's exit handler gets the chance to hang


if __name__ == "__main__":
    serve(Rank())
