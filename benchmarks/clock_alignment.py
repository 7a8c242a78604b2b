"""How far apart three sensors' samples land on simulated links. Run it as a module."""

import itertools

import numpy as np

from engines.layout import Float64, Sensor
from gateway.motion.samples import POSITIONS, Samples
from gateway.sensors.drivers.movesense import DATA_UUID, Movesense
from gateway.sensors.stream import SensorStream
from gateway.simulation.link import LossyLink
from gateway.simulation.movesense import SimulatedMovesense

INTERVALS_S = (0.030, 0.045, 0.050)
SETTLING_S = 60


def timing_errors(random: np.random.Generator, interval_s: float, seconds: int) -> Float64:
    """Given time minus true time, each second, through the driver and the clock fit."""
    times = np.arange(0, seconds + 3, 0.25)
    # The sensor measures the true time, so each decoded sample says when it was taken.
    ramp = Samples(times, np.repeat(times[:, None], 3, axis=1).astype(np.float32))
    sensor = SimulatedMovesense(
        {Sensor("chest", "accelerometer"): ramp},
        "chest",
        uptime_s=random.uniform(0, 1e6),
        clock_error=random.uniform(-100e-6, 100e-6),
        rate_error=random.uniform(-0.02, 0.02),
        subscription=(99, 52),
    )
    link = LossyLink(interval_s, random.uniform(0.05, 0.2), seed=int(random.integers(2**31)))
    stream, errors = SensorStream("chest", Movesense()), []
    for _, packets in itertools.groupby(link.deliver(sensor.notifications()), lambda p: int(p[0])):
        for arrival, data in packets:
            stream.receive(DATA_UUID, data, arrival)
        (_, (given, true)), _ = stream.drain()
        errors.append((given[-1], given[-1] - true[-1, 0]))
    return np.interp(np.arange(SETTLING_S, seconds), *np.transpose(errors))


def worst_pair_ms(wearers: int, seconds: int, seed: int) -> Float64:
    random = np.random.default_rng(seed)
    errors = [
        [timing_errors(random, i, seconds) for i in random.choice(INTERVALS_S, len(POSITIONS))]
        for _ in range(wearers)
    ]
    return 1000 * np.ptp(errors, axis=1).ravel()


if __name__ == "__main__":
    for seconds in (120, 600):
        p50, p95 = np.percentile(worst_pair_ms(100, seconds, seed=1), (50, 95))
        print(f"{SETTLING_S} to {seconds} s after connecting: p50 {p50:.1f} ms, p95 {p95:.1f} ms")
