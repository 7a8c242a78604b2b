"""Layers that several networks share."""

from collections.abc import Iterable
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval


def same_convolution(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    """Along time, keeping the length for odd and even kernels, then ReLU."""
    padding = nn.ConstantPad1d(((kernel - 1) // 2, kernel // 2), 0.0)
    return nn.Sequential(padding, nn.Conv1d(inputs, outputs, kernel), nn.ReLU())


def dense(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Flatten(), nn.Linear(inputs, outputs), nn.ReLU())


class _As2d(nn.Sequential):
    def forward(self, maps: Tensor) -> Tensor:
        image: Tensor = super().forward(maps.unsqueeze(2))  # type: ignore[no-untyped-call]
        return image.squeeze(2)


class Subnets(nn.Sequential):
    """Repeated blocks of convolution, batch norm and ReLU."""

    def for_export(self) -> nn.Sequential:
        """The same layers as fused 2-D convolutions, for which ONNX Runtime is faster."""
        layers = list(self.eval())
        image: list[nn.Module] = []
        for convolution, norm in zip(layers[::3], layers[1::3], strict=True):
            assert isinstance(convolution, nn.Conv1d)
            assert isinstance(norm, nn.BatchNorm1d)
            fused = fuse_conv_bn_eval(convolution, norm)
            (kernel,), (stride,) = fused.kernel_size, fused.stride
            maps, padding = (fused.in_channels, fused.out_channels), (0, kernel // 2)
            wide = nn.Conv2d(*maps, (1, kernel), (1, stride), padding, groups=fused.groups)
            wide.weight, wide.bias = nn.Parameter(fused.weight[:, :, None]), fused.bias
            image += [wide, nn.ReLU()]
        return _As2d(*image)


def subnets(positions: int, inputs: int, width: int, strides: tuple[int, ...]) -> Subnets:
    """A stack of convolutions for each position, side by side in one tensor."""
    layers = Subnets()
    for n, stride in enumerate(strides):
        kernel = 5 if stride > 1 else 3
        size = (
            positions * (width if n else inputs),
            positions * width,
            kernel,
            stride,
            kernel // 2,
        )
        layers.append(nn.Conv1d(*size, groups=positions, bias=False))
        layers.extend([nn.BatchNorm1d(positions * width), nn.ReLU()])
    return layers


def load_side_by_side(whole: nn.Module, parts: Iterable[nn.Module]) -> None:
    """Gives a network of grouped layers the weights of the networks that its groups stand for."""
    states = [part.state_dict() for part in parts]
    whole.load_state_dict(
        {n: torch.cat([s[n] for s in states]) if t.dim() else t for n, t in states[0].items()}
    )


def median_of_five(signals: Tensor) -> Tensor:
    """A running median along time, from minima and maxima, which every back end can run."""
    padded, length = nn.functional.pad(signals, (2, 2)), signals.shape[-1]
    a, b, c, d = (padded[..., n : n + length] for n in (0, 1, 3, 4))
    low = torch.maximum(torch.minimum(a, b), torch.minimum(c, d))
    high = torch.minimum(torch.maximum(a, b), torch.maximum(c, d))
    return torch.maximum(torch.minimum(low, high), torch.minimum(torch.maximum(low, high), signals))


def halved(length: int, times: int) -> int:
    """The length after pools of stride 2 that keep an odd last sample."""
    return -(-length >> times)


Cell = Literal["lstm", "gru", "rnn"]
_CELLS = {"lstm": nn.LSTM, "gru": nn.GRU, "rnn": nn.RNN}


class Recurrent(nn.Module):
    """Stacked recurrent layers, from B × C × T to the last state."""

    def __init__(
        self,
        inputs: int,
        width: int,
        layers: int = 2,
        cell: Cell = "lstm",
        *,
        bidirectional: bool = False,
        residual: bool = False,
    ) -> None:
        super().__init__()
        self._width, self._residual = width, residual
        self.size = width * (1 + bidirectional)
        self.layers = nn.ModuleList(
            _CELLS[cell](self.size if n else inputs, width, bidirectional=bidirectional)
            for n in range(layers)
        )

    def forward(self, maps: Tensor) -> Tensor:
        steps = maps.permute(2, 0, 1)
        for n, layer in enumerate(self.layers):
            output, _ = layer(steps)
            steps = output + steps if self._residual and n else output
        # A backward pass ends at the first step.
        forwards, backwards = steps[-1, :, : self._width], steps[0, :, self._width :]
        return torch.cat([forwards, backwards], dim=1) if self.size > self._width else forwards
