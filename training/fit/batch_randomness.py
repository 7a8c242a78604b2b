"""What the augmenters share."""

import torch
from torch import Tensor

from gateway.core.labels import LOCOMOTION, LYING
from training.fit.task import Task


class BatchRandomness:
    """Random tensors on the training device, and sensor look-ups."""

    def __init__(self, task: Task, device: torch.device) -> None:
        self._task, self._device = task, device
        sensors, positions = task.layout.sensors, task.layout.positions
        self._positions = len(positions)
        self._position_of = self._tensor([positions.index(s.position) for s in sensors])
        self._is_gyroscope = self._tensor([s.kind == "gyroscope" for s in sensors])
        self._is_locomotion = self._tensor([label in LOCOMOTION for label in task.targets])
        self._is_lying = self._tensor([label == LYING for label in task.targets])

    def _tensor(self, values: list[int] | list[bool] | list[float]) -> Tensor:
        return torch.tensor(values, device=self._device)

    def _uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, device=self._device)

    def _normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, device=self._device)
