"""A care home on simulated time: wearers who walk about, radios, and the links between them.

The choice of radios, the place, care, ownership and publishing are the daemon's own. Signal levels,
links and the broker are models, and a fall is found if a sensor streamed throughout it.
"""

import math
import random
from collections import Counter
from dataclasses import dataclass, field

from gateway.core.events import Fall
from gateway.core.snapshot import PipelineUpdate, SensorHealth, TimeSpan, WearerSnapshot
from gateway.pipeline.whereabouts import advise_links, locate
from gateway.sensors.link_facts import LinkFacts
from gateway.sensors.placement import Assign, Placement
from gateway.sensors.radio import Sighting

STEP_S = 0.5
# A link is poor below the first level, and drops below the second.
POOR_DBM, LOST_DBM = -88, -94
DROP_NOTICED_S, CONNECT_S, WALKING_MPS = 1.0, 1.5, 0.7
ROOM_M, WALL_DB, FLOOR_DB, SHADOWING_DB = 4.0, 5, 22, 4
MEALS_H, MEAL_S = (8, 12.5, 17.5), 2700


@dataclass(eq=False)
class ModelRadio:
    name: str
    place: str | None
    slots: int | None
    spot: tuple = (0.0, 0.0, 0)
    gateway: str = ""


@dataclass(eq=False)
class ModelLink:
    """One gateway's view of one sensor."""

    position: str
    facts: LinkFacts = field(default_factory=LinkFacts)
    state: str = "searching"
    last_heard: float = -math.inf


@dataclass(eq=False)
class ModelSensor:
    address: str
    links: dict
    radio: ModelRadio | None = None
    streams_from: float = math.inf
    weak_since: float | None = None
    level: float = 0.0
    advertises_from: float = 0.0


def room_spot(n):
    """Twelve rooms to a floor, beside a corridor along x. A spot is x, y and the floor."""
    return 12 + ROOM_M * (n % 12 // 2), 3.5 if n % 2 else -3.5, n // 12


STAIRS_X = 8.0


def place_at(spot):
    x, y, floor = spot
    if floor == 0 and x < STAIRS_X - 2:
        return "dining room"
    if abs(y) < 1.5:
        return f"corridor {floor}"
    return f"room {12 * floor + 2 * round((x - 12) / ROOM_M) + (y > 0)}"


def mean_level(radio, spot):
    (x, y, floor), (rx, ry, radio_floor) = spot, radio.spot
    metres = max(1.0, math.dist((x, y, 3 * floor), (rx, ry, 3 * radio_floor)))
    walls = (place_at(spot) != radio.place) * (1 + abs(x - rx) // ROOM_M * (abs(y) + abs(ry) > 1.5))
    return -55 - 22 * math.log10(metres) - WALL_DB * walls - FLOOR_DB * abs(floor - radio_floor)


def make_radios(rooms, dining_radios, dining_slots):
    floors = ("ground", "upper")
    radios = [
        ModelRadio(f"room-{n}", f"room {n}", 3, room_spot(n), floors[n // 12]) for n in range(rooms)
    ]
    for n in range(dining_radios):
        spot = (3 * math.cos(n * 1.3), 3 * math.sin(n * 1.3), 0)
        radios.append(ModelRadio(f"dining-{n}", "dining room", dining_slots, spot, "ground"))
    corridor = ModelRadio("corridor-1", "corridor 1", 3, (STAIRS_X + 2, 0.0, 1), "upper")
    return [*radios, corridor]


class Resident:
    def __init__(self, n, positions, gateways, draw, meals_h):
        self.name, self._draw, room = f"w{n}", draw, room_spot(n)
        self.spot, self.on_feet, self._route, self.levels = room, None, [], None
        self.sensors = [
            ModelSensor(f"{n} {p}", {g: ModelLink(p) for g in gateways}) for p in positions
        ]
        (x, _, floor), seat = room, (draw.uniform(-3, 3), draw.uniform(-3, 3), 0)
        way = [room, (x, 0, floor), (STAIRS_X, 0, floor), (STAIRS_X, 0, 0), seat]
        self._trips = []
        for hour in meals_h:
            self._trips += [(3600 * hour + draw.gauss(0, 240), way)]
            self._trips += [(3600 * hour + MEAL_S + draw.gauss(0, 300), way[::-1])]
        self.lie_until, self._has_lain = 0.0, False
        self.streamed_since, self.gap_since, self.ever_streamed = None, 0.0, False

    @property
    def is_walking(self):
        return bool(self._route) and not self._has_lain

    def move(self, now):
        if now < self.lie_until:
            self._has_lain = True
            return
        if self._has_lain and self._route:
            self.on_feet = TimeSpan(now, now)
        self._has_lain = False
        if not self._route and self._trips and now >= self._trips[0][0]:
            self._route, self.on_feet = list(self._trips.pop(0)[1]), TimeSpan(now, now)
        if self._route:
            here, there = self.spot, self._route[0]
            left_m = math.dist(*((x, y, 10 * floor) for x, y, floor in (here, there)))
            share = min(1.0, WALKING_MPS * STEP_S / (left_m or 1e-9))
            self.spot = tuple(a + share * (b - a) for a, b in zip(here, there, strict=True))
            self._route = self._route[share == 1 :]
            self.on_feet, self.levels = TimeSpan(self.on_feet.start, now), None

    def levels_at(self, radios):
        """Each sensor is shadowed by the body in its own way, until the wearer moves."""
        if self.levels is None:
            spot = (*self.spot[:2], round(self.spot[2]))
            means = [(r, dbm) for r in radios if (dbm := mean_level(r, spot)) > LOST_DBM - 8]
            self.levels = {
                sensor: {radio: dbm + self._draw.gauss(0, SHADOWING_DB) for radio, dbm in means}
                for sensor in self.sensors
            }
        return self.levels


class Building:
    """`rigs` maps each gateway's name to a `CareRig` that has every resident."""

    def __init__(self, rigs, broker, radios, count, positions, seed=0, meals_h=MEALS_H):
        self.rigs, self.broker, self.radios, self.draw = rigs, broker, radios, random.Random(seed)
        self.now = 0.0
        self.residents = [Resident(n, positions, rigs, self.draw, meals_h) for n in range(count)]
        self.placements = {g: Placement([r for r in radios if r.gateway == g]) for g in rigs}
        self._sensors = {s.address: s for resident in self.residents for s in resident.sensors}
        for resident in self.residents:
            for sensor in resident.sensors:
                for gateway, link in sensor.links.items():
                    self.placements[gateway].add(sensor.address, resident.name, link)
                    self.placements[gateway].seek(sensor.address)
        self.seconds, self.gaps_s, self.falls, self._falling = Counter(), [], [], []

    def fall(self, resident):
        resident.lie_until = self.now + 60
        self._falling.append((self.now, resident, resident.spot))

    def step(self):
        self.now += STEP_S
        for resident in self.residents:
            resident.move(self.now)
            levels = resident.levels_at(self.radios)
            for sensor in resident.sensors:
                self._step_sensor(sensor, levels[sensor])
            self._measure(resident)
        for gateway in self.draw.sample(list(self.placements), len(self.placements)):
            for order in self.placements[gateway].update(self.now):
                self._carry_out(gateway, order)
        if self.now % 1 == 0:
            self._report()

    def _step_sensor(self, sensor, levels):
        if radio := sensor.radio:
            link, sensor.level = sensor.links[radio.gateway], levels.get(radio, -math.inf)
            if sensor.level >= LOST_DBM:
                sensor.weak_since = None
                if self.now >= sensor.streams_from:
                    link.state, link.last_heard = "streaming", self.now
            elif sensor.weak_since is None:
                sensor.weak_since = self.now
            elif self.now - sensor.weak_since >= DROP_NOTICED_S:
                self._end(sensor, radio.gateway, failed=link.state != "streaming")
        elif self.now >= sensor.advertises_from:
            for radio, dbm in levels.items():
                if (heard := dbm + self.draw.uniform(-3, 3)) >= LOST_DBM:
                    seen = Sighting(radio, sensor.address, round(heard), self.now)
                    self.placements[radio.gateway].sighted(seen)

    def _carry_out(self, gateway, order):
        sensor = self._sensors[
            order.sighting.address if isinstance(order, Assign) else order.address
        ]
        if not isinstance(order, Assign):
            self._end(sensor, gateway, failed=False)
        elif sensor.radio:  # The other gateway was quicker.
            self.placements[gateway].ended(sensor.address, self.now, failed=True)
            self.placements[gateway].seek(sensor.address)
        else:
            sensor.radio, sensor.streams_from = order.sighting.radio, self.now + CONNECT_S
            sensor.links[gateway].state, sensor.weak_since = "connecting", None

    def _end(self, sensor, gateway, *, failed):
        sensor.radio, sensor.advertises_from = None, self.now + STEP_S
        sensor.links[gateway].state = "searching"
        self.placements[gateway].ended(sensor.address, self.now, failed=failed)
        self.placements[gateway].seek(sensor.address)

    def _measure(self, resident):
        now = self.now
        streams = any(
            s.radio and s.links[s.radio.gateway].last_heard == now for s in resident.sensors
        )
        self.seconds["monitored" if streams else "unmonitored"] += STEP_S
        if streams and resident.streamed_since is None:
            if resident.ever_streamed:
                self.gaps_s.append(now - resident.gap_since)
            resident.streamed_since, resident.ever_streamed = now, True
        elif not streams and resident.streamed_since is not None:
            resident.streamed_since, resident.gap_since = None, now

    def _report(self):
        now = self.now
        judged = [each for each in self._falling if now >= each[0] + 3]
        self._falling = self._falling[len(judged) :]
        for time, resident, spot in judged:
            seen = resident.streamed_since is not None and resident.streamed_since <= time - 1
            self.falls.append({"wearer": resident.name, "time": time, "spot": spot, "seen": seen})
        for gateway, rig in self.rigs.items():
            snapshots, events = [], []
            for resident in self.residents:
                snapshots.append(snapshot := self._snapshot(resident, gateway))
                own = [
                    Fall(resident.name, fall["time"], 0.9)
                    for fall in self.falls[len(self.falls) - len(judged) :]
                    if fall["wearer"] == resident.name and fall["seen"] and not snapshot.cause
                ]
                advise_links([s.links[gateway] for s in resident.sensors], snapshot, own, now)
                events += own
            rig.now = now
            rig.worker.report(PipelineUpdate(events, snapshots))
            rig.worker.step(0)
        self.broker.run_until(now)

    def _snapshot(self, resident, gateway):
        links = [sensor.links[gateway] for sensor in resident.sensors]
        health = tuple(
            SensorHealth(link.position, link.state, loss=0.2 * (sensor.level < POOR_DBM))
            for sensor, link in zip(resident.sensors, links, strict=True)
        )
        if any(self.now - link.last_heard < 2 for link in links):
            cause = None
        else:
            cause = "no_free_slot" if any(x.facts.lacks_slot for x in links) else "out_of_range"
        return WearerSnapshot(
            resident.name,
            cause,
            sensors=health,
            judged_until=self.now,
            walking=resident.on_feet,
            location=locate(links, resident.on_feet, self.now),
        )
