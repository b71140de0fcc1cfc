"""NCCL's collectives, timed, for the ranks that this process drives."""

import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import cupy
from cupy.cuda import runtime

from gpuaccept.hardware.cuda.context import Context
from gpuaccept.hardware.interface import Buffer, Exchange, HardwareError, Joining

_NOT_READY = 600
_POLL_S = 0.0005


def load_nccl() -> Any:
    os.environ.setdefault("NCCL_DEBUG", "WARN")  # or its errors give no reason
    from cupy.cuda import nccl

    if not nccl.available:
        raise HardwareError("no_cupy", "NCCL is not installed")
    return nccl


class NcclCollective:
    """`contexts` are all the ranks or, with `joining`, this process's one."""

    def __init__(self, contexts: Sequence[Context], joining: Joining | None = None) -> None:
        self._nccl = nccl = load_nccl()
        self._contexts, self._size = contexts, joining.size if joining else len(contexts)
        if joining:
            contexts[0].select()
            self._ranks = [nccl.NcclCommunicator(joining.size, joining.name, joining.rank)]
        else:
            self._ranks = nccl.NcclCommunicator.initAll([context.ordinal for context in contexts])

    def allreduce(self, outputs: Sequence[Buffer], inputs: Sequence[Buffer], repeats: int) -> float:
        return self.run("all-reduce", outputs, inputs, repeats)

    def run(
        self, exchange: Exchange, outputs: Sequence[Buffer], inputs: Sequence[Buffer], repeats: int
    ) -> float:
        return self._timed(partial(self._queue, exchange, outputs, inputs), repeats)

    def transfer(self, buffer: Buffer, peer: int, is_sender: bool, repeats: int) -> float:
        """To or from another rank, for this process's one."""
        [rank], [context] = self._ranks, self._contexts
        context.select()
        data = buffer.address, buffer.size // 4, self._nccl.NCCL_FLOAT32, peer, context.stream.ptr
        return self._timed(partial(rank.send if is_sender else rank.recv, *data), repeats)

    def _timed(self, queue: Callable[[], None], repeats: int) -> float:
        try:
            queue()  # untimed, to bring the ranks into step
            starts = self._mark()
            for _ in range(repeats):
                queue()
            stops = self._mark()
            self._wait(stops)
        except BaseException:
            for rank in self._ranks:  # the healthy ones would wait for ever, even to be destroyed
                rank.abort()
            raise
        return float(max(map(cupy.cuda.get_elapsed_time, starts, stops))) / 1e3

    def _queue(
        self, exchange: Exchange, outputs: Sequence[Buffer], inputs: Sequence[Buffer]
    ) -> None:
        nccl, fp32 = self._nccl, self._nccl.NCCL_FLOAT32
        nccl.groupStart()  # or a call would wait for the next, which this thread has yet to make
        for context, rank, out, source in zip(
            self._contexts, self._ranks, outputs, inputs, strict=True
        ):
            context.select()
            stream, size = context.stream.ptr, min(source.size, out.size)
            data = (source.address, out.address, size // 4, fp32)
            if exchange == "all-reduce":
                rank.allReduce(*data, nccl.NCCL_SUM, stream)
            elif exchange == "reduce-scatter":
                rank.reduceScatter(*data, nccl.NCCL_SUM, stream)
            elif exchange == "all-gather":
                rank.allGather(*data, stream)
            else:
                chunk = size // self._size
                for peer in range(self._size):
                    rank.send(source.address + peer * chunk, chunk // 4, fp32, peer, stream)
                    rank.recv(out.address + peer * chunk, chunk // 4, fp32, peer, stream)
        nccl.groupEnd()

    def _mark(self) -> list[Any]:
        events = []
        for context in self._contexts:
            context.select()
            events.append(cupy.cuda.Event())
            events[-1].record(context.stream)
        return events

    def _wait(self, stops: list[Any]) -> None:
        """Never on one rank alone, which may itself be waiting for one that has failed."""
        while stops:
            ended = [stop for stop in stops if runtime.eventQuery(stop.ptr) != _NOT_READY]
            for stop in ended:
                stop.synchronize()  # raises its GPU's error
            for rank in self._ranks:
                rank.check_async_error()
            if stops := [stop for stop in stops if stop not in ended]:
                time.sleep(_POLL_S)

    def close(self) -> None:
        for rank in self._ranks:
            rank.destroy()
