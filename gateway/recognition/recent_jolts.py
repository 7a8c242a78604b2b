"""How much more evidence a fall needs from a wrist that has been jolting of late.

Most false alarms come from hands that were already busy. One threshold for all would miss a calm
wearer's falls for the sake of somebody else's false alarms.
"""

import math
from collections import deque

# In g. Most of a wrist's jolts are weaker and hardly any fall is, so they are not worth the CPU.
WEAKEST_WITH_WRIST = 0.7
# Jolts count for this long before an impact. The last ones may be the stumble that led to it.
_RECENT_S, _PART_OF_FALL_S = 600.0, 20.0
MOST_PENALTY = math.log(8)
# Enough to reach that, even at a second look after a jolt in every second.
_KEPT = 64


class RecentJolts:
    def __init__(self) -> None:
        self._times: deque[float] = deque(maxlen=_KEPT)

    def add(self, time: float) -> None:
        # A window with late samples is given again, and shows the same jolt.
        if not self._times or time > self._times[-1] + 0.5:
            self._times.append(time)

    def penalty(self, time: float) -> float:
        """What to take from the wrist's log odds of a fall at `time`.

        A wrist with twice the jolts is twice as likely to make one that looks like a fall.
        """
        count = sum(_PART_OF_FALL_S < time - earlier < _RECENT_S for earlier in self._times)
        return min(math.log1p(count), MOST_PENALTY)
