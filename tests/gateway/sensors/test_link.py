"""Unmodified bleak against a fake BlueZ on a private bus."""

import asyncio
import time
from pathlib import Path

import pytest

from gateway.sensors.drivers.movesense import Movesense
from gateway.sensors.link import Link
from gateway.sensors.radio import Radio
from gateway.sensors.stream import SensorStream
from tests.support.motion import worn
from tests.support.servers import wait_until


@pytest.fixture
def chest(day):
    return worn(day, ["chest"], repeat=True)[0]


def with_link(peripheral, scenario, driver=None):
    stream = SensorStream("chest", driver or Movesense())

    async def main():
        radio = Radio()
        link = Link("a chest", peripheral.address, stream, radio)
        tasks = [asyncio.create_task(work) for work in (radio.scan(), link.run())]
        await asyncio.to_thread(scenario, stream)
        assert not any(task.done() for task in tasks)

    asyncio.run(main())


def wait_for_samples(stream):
    since = time.monotonic()
    wait_until(lambda: any(samples.times[-1] > since for _, samples in stream.drain()))


def test_samples_flow_and_scanning_stops(bluez, chest):
    fake = bluez([chest])

    def scenario(stream):
        wait_for_samples(stream)
        wait_until(lambda: not fake.scanning)
        assert chest.commands == [b"\x01\x63/Meas/IMU6/52"]

    with_link(chest, scenario)


def test_drops_are_healed_and_leak_no_descriptors(bluez, chest):
    fake = bluez([chest])

    def scenario(stream):
        counts = []
        for connection in range(1, 7):
            wait_until(lambda n=connection: chest.connections == n)
            wait_for_samples(stream)
            counts.append(len(list(Path("/proc/self/fd").iterdir())))
            fake.drop(chest)
        assert counts[-1] <= counts[1]

    with_link(chest, scenario)


def test_silence_on_a_connected_link_is_healed(bluez, chest, caplog):
    fake = bluez([chest])

    def scenario(stream):
        wait_for_samples(stream)
        fake.go_silent(chest)
        wait_until(lambda: chest.connections == 2)
        wait_for_samples(stream)

    with_link(chest, scenario)
    assert "went silent" in caplog.text


def test_a_sensor_that_refuses_is_named(bluez, chest, caplog):
    bluez([chest])

    def scenario(stream):
        wait_until(lambda: list(stream.drain()) or "refuses to stream (status 404)" in caplog.text)

    with_link(chest, scenario, Movesense(rate_hz=51))
