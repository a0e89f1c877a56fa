"""The two kinds of communication. An exchange is described by one rank's part, as a mean where ranks differ."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

WORD = 8  # bytes
USUAL_PHASES = ("charge", "poisson", "smooth", "field", "push", "shift", "agree", "sort", "diagnostics")
ELECTRON_PHASES = ("push_electrons", "shift_electrons", "charge_electrons")
PHASES = (*USUAL_PHASES, *ELECTRON_PHASES, "collide")

Route = Literal["toroidal", "radial"]
Group = Literal[Route, "world", "intradomain", "section", "shell"]
Kind = Literal["allreduce", "broadcast", "allgather", "reduce_scatter", "alltoall"]


@dataclass(frozen=True)
class Messages:
    """Messages, puts or gets that are under way together."""

    phase: str
    times: float  # in the whole run
    method: str  # as `bench rate` names it
    bytes_to: Mapping[int, float]  # by how many places to the right the partner is in the group
    count: float
    latencies: float = 1  # waited for one after another
    atomics: float = 0
    cover: Mapping[str, float] = field(default_factory=dict)  # the share of each term of work that is done meanwhile
    group: Group = "toroidal"
    counted: bool = True  # summary.json does not see PETSc's own traffic
    when: tuple[str, ...] = ()  # the slots of the time step that share its times, if not its phase's own

    @property
    def slots(self) -> tuple[str, ...]:
        return self.when or (self.phase,)

    @property
    def overheads(self) -> float:
        """A latency includes the overhead of the message that is waited for. That which ends an epoch is no put's."""
        return max(self.count - self.latencies + (self.method != "mpi-send"), 0)


@dataclass(frozen=True)
class Collective:
    phase: str
    times: float
    kind: Kind
    group: Group
    bytes: float  # of the whole buffer
    counted: bool = True
    share: float = 1  # of its times that the mean rank takes part in
    when: tuple[str, ...] = ()

    @property
    def slots(self) -> tuple[str, ...]:
        return self.when or (self.phase,)


Exchange = Messages | Collective
