"""The time of an exchange: its latencies, an overhead for each message, and the time of the busiest wire."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..errors import PostError
from ..series import Integers, Reals
from .case import Case, nodes_of
from .exchange import Collective, Exchange, Group, Messages
from .machine import MOST_RANKS, Machine
from .topology import Topology

SAMPLED_PARTNERS = 64  # of an all-to-all among more


@dataclass(frozen=True)
class Level:
    """A part of a collective, in which every rank sends to the one so many places to its right."""

    offset: int
    bytes: float
    repeats: float = 1


class Network:
    """A case's ranks on a machine. Consecutive ranks fill one node after another."""

    def __init__(self, case: Case, machine: Machine) -> None:
        if case.ranks > MOST_RANKS:
            raise PostError(f"{case.ranks} ranks are past the model's limit of {MOST_RANKS}")
        self.case, self.machine = case, machine
        nodes = case.nodes[-1] + 1
        if machine.nodes and nodes > machine.nodes:
            raise PostError(f"{case.ranks} ranks take {nodes} nodes, and {machine.name} has {machine.nodes}")

    def seconds(self, exchange: Exchange) -> tuple[float, float]:
        """Of all its times together: what keeps the processor busy, and what the network could do by itself."""
        if isinstance(exchange, Collective):
            return exchange.times * self._levels_seconds(exchange, self.levels(exchange)), 0
        busy, alone = self._messages(exchange)
        return exchange.times * busy, exchange.times * alone

    def _messages(self, messages: Messages) -> tuple[float, float]:
        where, transfer = self.transfer(messages.group, messages.bytes_to, messages.method)
        link, method = self.machine.link(where), self.machine.method(where, messages.method)
        busy = messages.latencies * link.latency + messages.overheads * method.overhead
        busy += messages.atomics * method.atomic
        return (busy, transfer) if link.offloaded else (busy + transfer, 0)

    def waits_for_target(self, exchange: Exchange) -> bool:
        if isinstance(exchange, Collective) or exchange.method == "mpi-send":
            return False
        return self.machine.link(self.transfer(exchange.group, exchange.bytes_to, exchange.method)[0]).emulated

    def transfer(self, group: Group, bytes_to: Mapping[int, float], method: str) -> tuple[str, float]:
        """Whether any flow leaves its node, and how long the busiest rank, node or link needs for its bytes."""
        layout = (self.case.node_sizes, self.machine.topology, *self.case.shape_of(group))
        loads = {offset: _loads(*layout, offset) for offset in bytes_to}
        copied, injected, linked = (
            float(np.max(sum(count * loads[offset][part] for offset, count in bytes_to.items()))) for part in range(3)
        )
        seconds = [linked]
        for where, count in (("within", copied), ("across", injected)):
            if count:
                seconds.append(count / self.machine.method(where, method).bandwidth)
        return "across" if any(of_nodes.any() for _, of_nodes, _ in loads.values()) else "within", max(seconds)

    def levels(self, collective: Collective, most_partners: int = SAMPLED_PARTNERS) -> list[Level]:
        """The fastest of the textbook algorithms."""
        size, whole = self.case.shape_of(collective.group)[0], collective.bytes
        if collective.kind == "alltoall":
            partners = np.linspace(1, size - 1, min(size - 1, most_partners)).round()
            return [Level(int(offset), whole / size, (size - 1) / len(partners)) for offset in partners]
        distances = [2**power for power in range((size - 1).bit_length())]
        doubling = [Level(offset, whole * min(offset, size - offset) / size) for offset in distances]
        ways = [doubling, [Level(1, whole / size, size - 1)]]
        if collective.kind in ("allreduce", "broadcast"):
            # The whole buffer in every level of a tree; or in pieces, once to scatter or sum them and once to gather.
            ways = [[Level(offset, whole) for offset in distances], *(way[::-1] + way for way in ways)]
        return min(ways, key=lambda way: self._levels_seconds(collective, way))

    def _levels_seconds(self, collective: Collective, levels: list[Level]) -> float:
        return sum(level.repeats * sum(self._messages(sending(collective, level))) for level in levels)


def sending(collective: Collective, level: Level) -> Messages:
    return Messages(collective.phase, 1, "mpi-send", {level.offset: level.bytes}, 1, group=collective.group)


def partners_of(ranks: int, size: int, stride: int, offset: int) -> Integers:
    """Of each rank, so many places along its group."""
    rank = np.arange(ranks, dtype=np.int64)
    place = rank // stride % size
    return rank + ((place + offset) % size - place) * stride


@lru_cache(maxsize=256)
def _loads(
    node_sizes: tuple[int, ...], topology: Topology | None, size: int, stride: int, offset: int
) -> tuple[Reals, Reals, Reals]:
    """Every rank sends a byte so many places along its group. Returns the bytes that each rank copies within its node,
    the bytes that each node injects, and the seconds for which each link is busy."""
    node = nodes_of(node_sizes)
    partner = node[partners_of(len(node), size, stride, offset)]
    leaves = partner != node
    linked = topology.link_seconds(node[leaves], partner[leaves]) if topology else np.zeros(1)
    return np.where(leaves, 0.0, 1.0), np.asarray(np.bincount(node, leaves), dtype=np.float64), linked
