"""Samples in, events out. Synchronous, and handed the time, so live and replay share it."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

import numpy as np

from engines.engine import Engine
from gateway.events import Event
from gateway.motion.align import Window
from gateway.recognition.wearer import Question, Wearer


class Pipeline:
    """Decides for all wearers at once. Samples go in through each wearer's aligner."""

    def __init__(self, wearers: Sequence[Wearer], engine: Engine) -> None:
        self.wearers = wearers
        self._engine = engine

    def advance(self, now: float) -> list[Event]:
        """Decide every window that is complete by `now`."""
        return self._decide([wearer.aligner.windows(now) for wearer in self.wearers])

    def flush(self, end: float) -> list[Event]:
        """Decide every window up to `end` without waiting for more samples."""
        return self._decide([wearer.aligner.flush(end) for wearer in self.wearers])

    def _decide(self, windows_by_wearer: list[Iterator[Window]]) -> list[Event]:
        events: list[Event] = []
        # One window per wearer at a time: each answer may change the frame of the next.
        for windows in zip_longest(*windows_by_wearer):
            asked: list[tuple[Wearer, Question]] = []
            for wearer, window in zip(self.wearers, windows, strict=True):
                if window is None:
                    continue
                if question := wearer.ask(window):
                    asked.append((wearer, question))
                else:
                    events += wearer.lose_data(window.time)
            if asked:
                events += self._answer(asked)
        return events

    def _answer(self, asked: list[tuple[Wearer, Question]]) -> Iterator[Event]:
        motion = np.array([question.framed.motion for _, question in asked])
        valid = np.array([question.framed.valid for _, question in asked])
        answers = self._engine.infer(motion, valid).tolist()
        for (wearer, question), probabilities in zip(asked, answers, strict=True):
            yield from wearer.answer(question, probabilities)
