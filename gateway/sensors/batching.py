"""Takes the notifications of many sensors in batches.

Waking for a notification costs more than handling it. So on a busy gateway the event loop sleeps
for a moment whenever it has caught up, and the kernel holds what comes meanwhile.
"""

import asyncio
import random
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from operator import attrgetter

from gateway.sensors.stream import SensorStream

# With fewer, most pauses would end with one notification or none.
FEWEST_SENSORS = 12
# Pauses of one length could keep step with a link, and make all its packets equally late.
PAUSE_S = (0.02, 0.06)
# In place of one pause in so many, the loop stays awake. The clock fit goes by the quickest
# packets, so it needs only some that no pause has delayed.
AWAKE_ONE_IN = 6
# Time enough to take in one pause's notifications.
_CATCH_UP_S = 0.003
_LOOK_AGAIN_S = 1.0
_LONGEST_HOLD_S = 0.025

_last_heard = attrgetter("last_heard")


async def receive_in_batches(
    streams: Callable[[], Collection[SensorStream]], needed_at: Callable[[], float]
) -> None:
    """No pause lasts beyond `needed_at`, the time when the queues are next read."""
    while True:
        await asyncio.sleep(random.uniform(*PAUSE_S))
        present = streams()
        if len(present) < FEWEST_SENSORS or not all(stream.can_wait for stream in present):
            await asyncio.sleep(_LOOK_AGAIN_S)
            continue
        for _ in range(AWAKE_ONE_IN - 1):
            pause_s, left_s = random.uniform(*PAUSE_S), needed_at() - _CATCH_UP_S - time.monotonic()
            time.sleep(left_s if 0 < left_s < pause_s else pause_s)  # noqa: ASYNC251
            await _catch_up(present)


@contextmanager
def loop_held(loop: asyncio.AbstractEventLoop) -> Iterator[None]:
    """For another thread. The loop waits for it, and then takes what has come as one batch.

    NumPy lets go of the GIL at every other call, and a busy loop would take it each time.
    """
    done = threading.Event()
    with suppress(RuntimeError):  # The loop has closed.
        loop.call_soon_threadsafe(done.wait, _LONGEST_HOLD_S)
    try:
        yield
    finally:
        done.set()


async def _catch_up(streams: Collection[SensorStream]) -> None:
    """Lets the loop poll until a round brings no notification."""
    heard = None
    while heard != (heard := max(map(_last_heard, streams))):  # noqa: ASYNC110
        await asyncio.sleep(0)
