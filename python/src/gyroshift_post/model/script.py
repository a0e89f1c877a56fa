"""The time step as one script of work and messages that every rank plays, from the exchanges of the analytic model."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

from .case import STAGES, Case
from .exchange import Collective, Exchange, Messages
from .machine import Machine
from .network import Network, sending
from .predict import injected_seconds, seconds_by_term
from .shift import shift_slots
from .traffic import exchanges_of

RARE = 0.5  # an exchange that fewer visits have is not played, but takes its mean analytic time
MOST_BATCHES = 3  # of a lane's puts; more are played as so many larger ones
FEW_RANKS = 256  # up to here every event has its own time, and more repeats are played
FEWEST_SUBSTEPS = 4  # that are played in a row, since ranks that run free drift apart only over several shifts
GRAIN = 0.03  # on more ranks: the share of an exchange's time within which events count as one


class Kind(IntEnum):
    WORK = 0
    LATE = 1  # injected work, of the rank `offset`
    BUSY = 2  # in MPI
    SEND = 3  # starts a message to a partner, and one from the other side
    PUT = 4
    ASK = 5  # a round trip
    WAIT = 6  # for all that has been started
    SLEEP = 7  # for a random time with this mean


@dataclass(frozen=True)
class Action:
    """skeleton.cpp explains the fields."""

    kind: Kind
    phase: str
    weight: float
    repeats: float = 1
    seconds: float = 0
    within: float = 0
    bytes: float = 0
    flow: float = 0
    grain: float = 0
    size: int = 1
    stride: int = 1
    offset: int = 0


@dataclass(frozen=True)
class Visit:
    slot: str  # its exchanges name it
    works: tuple[str, ...] = ()  # the phases that compute in it
    weight: float = 1  # the visits of one step that it stands for


def visits_of(case: Case, most_substeps: int) -> Iterator[Visit]:
    """One step, as `advance` in src/driver/simulation.f90 takes it."""
    solve = [
        Visit("smooth", ("smooth",)),
        Visit("poisson", ("poisson",)),
        Visit("smooth", ("smooth",)),
        Visit("filter"),
    ]
    ions, electrons = case.ions, case.electrons
    for stage in range(STAGES):
        yield Visit("ions", ("push",))
        yield from (Visit(shift_slots(ions)[stage], ("shift",)), Visit("charge", ("charge",)), *solve)
        for _ in range(case.hybrid_passes):
            yield Visit("rate")
            substeps = (stage + 1) * case.deck["ncycle"]
            played = min(substeps, most_substeps)
            for slot in shift_slots(electrons) * played:
                yield Visit("electrons", ("push_electrons",), substeps / played)
                yield Visit(slot, ("shift_electrons",), substeps / played)
            yield from (Visit("agree"), Visit("charge_electrons", ("charge_electrons",)), *solve)
        yield Visit("field", ("field",))
    yield from (Visit("collide", ("collide",)), Visit("relax"), Visit("diagnostics", ("sort", "diagnostics")))


class Script:
    """So many steps stand for the whole run. With `only`, visits in which none of those phases works are left out."""

    def __init__(self, case: Case, machine: Machine, steps: int, only: Sequence[str] = ()) -> None:
        self.case, self.machine, self.network = case, machine, Network(case, machine)
        self.terms, self.exchanges = seconds_by_term(case, machine), exchanges_of(case)
        self.most_repeats = max(FEW_RANKS // case.ranks, 1)
        visits = list(visits_of(case, max(self.most_repeats, FEWEST_SUBSTEPS)))
        self.visits: dict[str, float] = defaultdict(float)  # in the whole run, to each slot and with each phase's work
        for visit in visits:
            for name in (f"slot {visit.slot}", *visit.works):
                self.visits[name] += visit.weight * case.steps
        steps = min(steps, case.steps)
        self.actions = steps * [
            action
            for visit in visits
            if not only or set(visit.works) & set(only) or (visit.slot == "agree" and "shift_electrons" in only)
            for action in self._visit(visit, visit.weight * case.steps / steps)
        ]

    def _visit(self, visit: Visit, weight: float) -> Iterator[Action]:
        """Work comes first, but for what covers an exchange, and for the unpacking of a shift."""
        count = self.visits[f"slot {visit.slot}"]
        here = [(one, one.times / count / len(one.slots)) for one in self.exchanges if visit.slot in one.slots]
        covered = [one for one, times in here if times >= RARE and self._cover(one)]
        later = []
        for phase in visit.works:
            seconds = sum(self.terms[phase].values()) / self.visits[phase]
            unpacking = self.terms[phase].get("word", 0) / 2 / self.visits[phase]
            seconds -= unpacking + max(map(self._cover, covered), default=0)
            if late := injected_seconds(self.case, phase, sum(self.terms[phase].values())) / self.visits[phase]:
                yield Action(Kind.LATE, phase, weight, seconds=late, offset=self.case.deck["imbalance_rank"])
            if seconds > 0:
                yield Action(Kind.WORK, phase, weight, seconds=seconds)
            if phase.startswith("push") and self.case.deck["jitter_seconds"]:
                yield Action(Kind.SLEEP, phase, weight, seconds=self.case.deck["jitter_seconds"])
            later += [Action(Kind.WORK, phase, weight, seconds=unpacking)] * (unpacking > 0)
        for exchange, times in here:
            if exchange.phase == "agree":
                yield from later
                later = []
            cover = self._cover(exchange) / len(covered) if exchange in covered else 0
            yield from self._exchange(exchange, times, cover, Action(Kind.WAIT, exchange.phase, weight))
        yield from later

    def _cover(self, exchange: Exchange) -> float:
        """Of the work of one visit."""
        shares = exchange.cover if isinstance(exchange, Messages) else {}
        terms = self.terms.get(exchange.phase, {})
        return sum(share * terms.get(term, 0) / self.visits[exchange.phase] for term, share in shares.items())

    def _exchange(self, exchange: Exchange, times: float, cover: float, wait: Action) -> Iterator[Action]:
        if times < RARE:
            seconds = sum(self.network.seconds(replace(exchange, times=times)))
            yield replace(wait, kind=Kind.BUSY, seconds=seconds)
            return
        played = min(max(round(times), 1), 4 * self.most_repeats)
        for _ in range(played):
            if isinstance(exchange, Collective):
                yield from self._collective(exchange, replace(wait, repeats=times / played))
            else:
                play = self._sends if exchange.method == "mpi-send" else self._puts
                yield from play(exchange, cover / played, replace(wait, repeats=times / played))

    def _collective(self, collective: Collective, wait: Action) -> Iterator[Action]:
        for level in self.network.levels(collective, 8 * self.most_repeats):
            played = min(max(round(level.repeats), 1), 8 * self.most_repeats)
            each = replace(wait, repeats=wait.repeats * level.repeats / played)
            yield from played * [*self._lanes(Kind.SEND, sending(collective, level), 1, each), each]

    def _sends(self, messages: Messages, cover: float, wait: Action) -> Iterator[Action]:
        """Every latency but the last is an exchange of counts. Only a network that moves bytes itself hides them."""
        where = self._where(messages)
        work = [Action(Kind.WORK, wait.phase, wait.weight, seconds=cover)] * (cover > 0)
        hidden = self.machine.link(where).offloaded
        counts = min(round(messages.latencies) - 1, 2)
        more = (messages.latencies - 1 - counts) * self.machine.link(where).latency
        overheads = messages.overheads * self.machine.method(where, messages.method).overhead
        yield from work * (not hidden)
        yield from counts * self._handshake(messages, wait)
        yield replace(wait, kind=Kind.BUSY, seconds=max(overheads + more, 0))
        yield from (*self._lanes(Kind.SEND, messages, 1, wait), *work * hidden, wait)

    def _puts(self, messages: Messages, cover: float, wait: Action) -> Iterator[Action]:
        """Each batch is claimed and put after its share of the work. At the end the partners shake hands."""
        where = self._where(messages)
        link, method = self.machine.link(where), self.machine.method(where, messages.method)
        used = {lane: size for lane, size in messages.bytes_to.items() if size >= 1}
        batches = min(max(round(messages.count / max(len(used), 1)), 1), MOST_BATCHES) if messages.atomics else 1
        overheads = messages.overheads * method.overhead
        work = [Action(Kind.WORK, wait.phase, wait.weight, seconds=cover / batches)] * (cover > 0)
        for _ in range(batches):
            yield from work * bool(messages.atomics)
            yield replace(wait, kind=Kind.BUSY, seconds=(overheads + (messages.latencies - 1) * link.latency) / batches)
            for put in self._lanes(Kind.PUT, replace(messages, bytes_to=used or messages.bytes_to), batches, wait):
                trips = messages.atomics / batches / len(used or messages.bytes_to)
                far, near = (trips * self._atomic(place, messages.method) for place in ("across", "within"))
                yield from (replace(put, kind=Kind.ASK, seconds=far, within=near), put)
                yield from [wait] * (not link.offloaded)
                # OpenCoarrays ends each put by waiting for its target's answer.
                yield from [replace(put, kind=Kind.ASK, seconds=0, within=0)] * (
                    link.emulated and messages.method == "caf-put"
                )
        yield from (*work * (not messages.atomics), wait, *self._handshake(messages, wait))

    def _handshake(self, messages: Messages, wait: Action) -> list[Action]:
        empty = replace(messages, method="mpi-send", bytes_to=dict.fromkeys(messages.bytes_to, 0.0))
        return [*self._lanes(Kind.SEND, empty, 1, wait), wait]

    def _lanes(self, kind: Kind, messages: Messages, pieces: int, wait: Action) -> Iterator[Action]:
        """A method that is slower than plain messages has its flows made longer."""
        size, stride = self.case.shape_of(messages.group)
        where, seconds = self.network.transfer(messages.group, messages.bytes_to, messages.method)
        grain = GRAIN * seconds * (self.case.ranks > FEW_RANKS)
        far, near = (self._rate(place, messages.method) for place in ("across", "within"))
        stretch = self._rate("across", "mpi-send") / far if where == "across" else 1
        for offset, whole in messages.bytes_to.items():
            count = whole / pieces
            lane = replace(wait, kind=kind, grain=grain, size=size, stride=stride, offset=offset)
            yield replace(lane, bytes=count, flow=count * stretch, seconds=count / far, within=count / near)

    def _where(self, messages: Messages) -> str:
        return self.network.transfer(messages.group, messages.bytes_to, messages.method)[0]

    def _rate(self, where: str, method: str) -> float:
        """The analytic times have refused a machine that lacks a link in use."""
        link = self.machine.across if where == "across" else self.machine.within
        return link.methods[method].bandwidth if link and method in link.methods else math.inf

    def _atomic(self, where: str, method: str) -> float:
        link = self.machine.across if where == "across" else self.machine.within
        return link.methods[method].atomic if link and method in link.methods else 0
