"""Turns samples into events. The caller gives the time, so the daemon and replay share it."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import compress, zip_longest
from typing import NamedTuple

from engines.engine import Engine
from gateway.core.events import Event
from gateway.motion.align import Aligner
from gateway.motion.window import Window, in_one_batch, stacked
from gateway.recognition.detector import InferenceRequest
from gateway.recognition.models import Bundles
from gateway.recognition.wearer import Wearer


class Step(NamedTuple):
    """One window of each wearer, decided. `time` is the end of the latest."""

    time: float
    events: list[Event]


class Pipeline:
    """Decides for all wearers at once. `engines` are in the order of the bundles."""

    def __init__(self, wearers: Sequence[Wearer], engines: Sequence[Engine]) -> None:
        self.wearers = wearers
        self._engines = dict(zip(Bundles._fields, engines, strict=False))

    def advance(self, now: float) -> list[Event]:
        """Decide every window that is complete by `now`."""
        return [event for step in self.steps(now) for event in step.events]

    def flush(self, end: float) -> list[Event]:
        """Decide every window up to `end` without waiting for more samples."""
        return [event for step in self.last_steps(end) for event in step.events]

    def steps(self, now: float) -> Iterator[Step]:
        """As `advance`, a window at a time."""
        return self._decide(lambda aligner: aligner.windows(now))

    def last_steps(self, end: float) -> Iterator[Step]:
        """As `flush`, a window at a time."""
        return self._decide(lambda aligner: aligner.flush(end))

    def _decide(self, cut: Callable[[Aligner], Iterator[Window]]) -> Iterator[Step]:
        # One window per wearer at a time: each answer may change the frame of the next.
        for step in zip_longest(*(wearer.cut_windows(cut) for wearer in self.wearers)):
            wearers, windows = list(compress(self.wearers, step)), [own for own in step if own]
            if len(wearers) > 1:
                windows = list(zip(*map(_batched, zip(*windows, strict=True)), strict=True))
            masked = zip(wearers, map(Wearer.for_detectors, wearers, windows), strict=True)
            if due := [(wearer, own) for wearer, own in masked if own]:
                yield self._step(due)

    def _step(self, due: Sequence[tuple[Wearer, dict[str, Window]]]) -> Step:
        events: list[Event] = []
        for name, engine in self._engines.items():
            requests = []
            for wearer, windows in due:
                for item in wearer.detectors[name].see(windows[name]) if name in windows else ():
                    if isinstance(item, InferenceRequest):
                        requests.append(item)
                    else:
                        events.append(item)
            if requests:
                events += _infer(requests, engine)
        found, time = events.copy(), -math.inf
        for wearer, windows in due:
            own = found and [event for event in found if event.wearer == wearer.name]
            events += wearer.follow_up(windows, own)
            for window in windows.values():
                time = max(time, window.time)
        return Step(time, events)


def _batched(windows: Sequence[Window | None]) -> list[Window | None]:
    """Each wearer's window from one aligner, if they have one."""
    copies = iter(in_one_batch([window for window in windows if window]))
    return [window and next(copies) for window in windows]


def _infer(requests: Sequence[InferenceRequest], engine: Engine) -> Iterator[Event]:
    answers = engine.infer(*stacked([request.window for request in requests]))
    for request, answer in zip(requests, answers.tolist(), strict=True):
        yield from request.answer(answer)
