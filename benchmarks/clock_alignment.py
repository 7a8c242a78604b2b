"""How far apart a wearer's three sensors land on simulated links.

`python -m benchmarks.clock_alignment HOURS [MAKE ...]`. Needs pyxdf, for the comparison.
"""

import itertools
import sys
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from engines.layout import Float64
from gateway.sensors.drivers import find_driver
from gateway.sensors.stream import SensorStream
from gateway.simulation.bench_top import converse
from gateway.simulation.device import Message, Signal, SimulatedSensor
from gateway.simulation.link import LossyLink
from gateway.simulation.makes import MAKES

INTERVALS_S = (0.030, 0.045, 0.050)
WEARER_S = 2 * 3600
REBOOT_S = 20
SETTLING_S = 10
# Each sensor measures the true time as a sawtooth, so every decoded sample says when it was taken.
TOOTH_S, PER_SECOND = 7.0, 10.0
SAWTOOTH = Signal(lambda times: np.repeat(PER_SECOND * (times % TOOTH_S)[:, None], 6, axis=1))
WRAPS_S = {"movesense": 2**32 / 1e3, "dot": 2**32 / 1e6}


class Samples(NamedTuple):
    true: Float64
    given: Float64
    # What a plain program would stamp: the arrival, counted back at the nominal rate.
    plain: Float64
    rate_hz: float


def _packets(
    sensor: SimulatedSensor, stream: SensorStream, seconds: float, reboot_at: float
) -> Iterator[tuple[float, Message]]:
    for start, end in ((0.0, reboot_at), (reboot_at + REBOOT_S, seconds)):
        converse(
            stream.driver.start(), sensor, lambda *reply, now=start: stream.receive(*reply, now)
        )
        yield from itertools.takewhile(
            lambda packet, end=end: packet[0] < end, sensor.notifications(start)
        )
        sensor.disconnect()
        sensor.uptime_s = REBOOT_S / 2 - (end + REBOOT_S)


def simulate(make: str, random: np.random.Generator, seconds: float) -> Samples:
    """One sensor, whose counter wraps and which reboots once, each at a random moment."""
    driver, simulated = MAKES[make]
    reboot_at = random.uniform(0.6, 0.9) * seconds
    sensor = simulated(
        SAWTOOTH,
        uptime_s=WRAPS_S.get(make, 1e6) - random.uniform(0, 0.5) * seconds,
        clock_error=random.uniform(-100e-6, 100e-6),
        rate_error=random.uniform(-0.012, 0.012),
    )
    link = LossyLink(
        random.choice(INTERVALS_S),
        random.uniform(0.05, 0.2),
        seed=int(random.integers(2**31)),
        lost=0.0005,
        duplicated=0 if make == "witmotion" else 0.001,
    )
    stream, rows, rate_hz = SensorStream("chest", find_driver(driver)()), [], 0.0
    delivered = link.deliver(_packets(sensor, stream, seconds, reboot_at))
    decode, bursts = stream.driver.decode, []
    stream.driver.decode = lambda batch: bursts.extend(found := decode(batch)) or found
    for _, second in itertools.groupby(delivered, lambda packet: int(packet[0])):
        for arrival, message in second:
            stream.receive(*message, arrival)
        bursts.clear()
        for (given, readings), burst in zip(
            list(stream.decode(stream.take())), bursts, strict=True
        ):
            if "accelerometer" in readings:
                rate_hz = min((50, 52, 60), key=lambda hz: abs(hz - 1 / burst.period_s))
                packet = burst.completed.searchsorted(burst.times - 1e-6)
                plain = burst.arrivals[packet] - (burst.completed[packet] - burst.times)
                phase = readings["accelerometer"][:, 0].astype(float) / PER_SECOND
                rows.append((phase + TOOTH_S * np.round((plain - phase) / TOOTH_S), given, plain))
    return Samples(*map(np.concatenate, zip(*rows, strict=True)), rate_hz)


def dejittered(samples: Samples) -> Float64:
    """pyxdf's own routine, with the thresholds that `load_xdf` gives it."""
    from pyxdf.pyxdf import _jitter_removal

    stream = SimpleNamespace(time_stamps=samples.plain.copy(), srate=samples.rate_hz, segments=[])
    stream.tdiff = 1 / samples.rate_hz
    return np.asarray(_jitter_removal({0: stream})[0].time_stamps)


def worst_pair_ms(wearer: Sequence[Samples], times: Sequence[Float64]) -> Float64:
    """Each second at which all three send: the spread of given time minus true time."""
    seconds = np.arange(SETTLING_S, min(samples.true[-1] for samples in wearer))
    errors, sending = [], np.ones(len(seconds), bool)
    for samples, given in zip(wearer, times, strict=True):
        nearest = samples.true.searchsorted(seconds)
        sending &= samples.true[nearest] - seconds < 1
        errors.append((given - samples.true)[nearest])
    return 1000 * np.ptp(errors, axis=0)[sending]


def main(hours: float, makes: Sequence[str]) -> None:
    for make in makes:
        random, ours, theirs = np.random.default_rng(1), [], []
        for _ in range(round(3600 * hours / WEARER_S)):
            wearer = [simulate(each, random, WEARER_S) for each in (make.split("+") * 3)[:3]]
            ours.append(worst_pair_ms(wearer, [samples.given for samples in wearer]))
            theirs.append(worst_pair_ms(wearer, [dejittered(samples) for samples in wearer]))
        figures = (
            np.percentile(np.concatenate(errors), (50, 95)).round(1) for errors in (ours, theirs)
        )
        print("{}: p50 and p95 in ms: kinegate {}, pyxdf {}".format(make, *figures), flush=True)


if __name__ == "__main__":
    main(float(sys.argv[1]), sys.argv[2:] or MAKES)
