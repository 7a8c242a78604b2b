"""The event loop is the daemon's. Its pauses are recorded and take no time."""

import asyncio
import socket
import threading
from types import SimpleNamespace

import pytest
import uvloop

from gateway.core.tasks import run_until_one_ends
from gateway.sensors import batching
from gateway.sensors.drivers import new_driver
from gateway.sensors.stream import SensorStream

NOW = 100.0


def sensors(count=batching.FEWEST_SENSORS - 1, driver="movesense", state="streaming"):
    return [SensorStream("chest", new_driver(driver), state) for _ in range(count)]


@pytest.fixture
def pauses(monkeypatch):
    """Those of three rounds of looking at the streams."""
    monkeypatch.setattr(batching, "_LOOK_AGAIN_S", 0)

    def run(streams, needed_at=0.0, during=lambda: None, reader=None):
        taken, looks = [], []
        clock = SimpleNamespace(monotonic=lambda: NOW, sleep=lambda s: (taken.append(s), during()))
        monkeypatch.setattr(batching, "time", clock)

        async def main():
            done = asyncio.Event()

            def look():
                looks.append(1)
                if len(looks) == 3:
                    done.set()
                return streams

            if reader:
                asyncio.get_running_loop().add_reader(*reader)
            await run_until_one_ends(
                [batching.receive_in_batches(look, lambda: needed_at), done.wait()]
            )

        uvloop.run(main())
        return taken

    return run


def test_all_that_came_during_a_pause_is_taken_before_the_next(pauses):
    streams, backlogs, waiting = sensors(12), [], []
    ours, theirs = socket.socketpair()

    def send():
        backlogs.append(len(waiting))
        waiting.extend(range(50))
        theirs.send(bytes(50))

    def read_one():
        streams[waiting.pop() % 12].receive("", ours.recv(1))

    with ours, theirs:
        taken = pauses(streams, during=send, reader=(ours, read_one))
    assert len(set(taken)) == len(taken) >= 10
    assert max(taken) <= batching.PAUSE_S[1]
    assert set(backlogs) == {0}


def test_a_pause_ends_before_the_pipeline_needs_the_samples(pauses):
    assert 0 < max(pauses(sensors(12), needed_at=NOW + 0.01)) < 0.01


def test_a_sensor_that_is_out_of_range_does_not_stop_the_pauses(pauses):
    assert pauses(sensors() + sensors(1, "witmotion", "searching"))


@pytest.mark.parametrize(
    "last",
    [(0,), (1, "movesense", "connecting"), (1, "witmotion"), (1, "polar")],
    ids=["few", "connecting", "no clock", "sends seldom"],
)
def test_there_is_no_pause_where_it_would_do_harm(pauses, last):
    assert pauses(sensors() + sensors(*last)) == []


def test_there_is_no_pause_while_a_technician_listens(pauses):
    streams = sensors(12)
    streams[0].block_copies["lease"] = []
    assert pauses(streams) == []


@pytest.mark.parametrize("hangs", [False, True])
def test_the_loop_waits_for_a_turn_of_the_pipeline_but_not_for_one_that_hangs(monkeypatch, hangs):
    monkeypatch.setattr(batching, "_LONGEST_HOLD_S", 0.01 if hangs else 60)
    received = threading.Event()

    def turn(loop):
        with batching.loop_held(loop):
            loop.call_soon_threadsafe(received.set)
            return received.wait(60 if hangs else 0.05)

    async def main():
        return await asyncio.to_thread(turn, asyncio.get_running_loop())

    assert uvloop.run(main()) == hangs
    assert received.is_set()
