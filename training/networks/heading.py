"""The shipped activity network. It finds each sensor's heading in the window itself."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from engines.errors import KinegateError
from engines.layout import AXES, GRAVITY, Layout, sensors_at
from training.networks.gravity import EPSILON, TYPICAL_TURN_RATE, length
from training.networks.layers import load_side_by_side
from training.networks.network import Network

_KERNELS_AND_STRIDES = ((5, 2), (5, 2), (5, 2), (3, 1))
_FEATURES = 12


class Heading(Network):
    """A subnet for each position, which reads motion along the vertical and along a heading.

    A limb swings faster one way than the other, so the skew of its horizontal motion gives a
    direction with a sign, whichever way round the sensor is worn.
    """

    def __init__(self, layout: Layout, classes: int, *, width: PositiveInt = 48) -> None:
        super().__init__(layout, classes)
        if layout.frame != "upright" or layout.sensors != sensors_at(layout.positions):
            raise KinegateError("heading reads the upright frame: use --task everyday.")
        self._positions = positions = len(layout.positions)
        self._width = width
        self.subnets = nn.ModuleList(_subnet(width) for _ in range(positions))
        self._exported: nn.Module | None = None
        self.join = nn.Sequential(
            nn.Dropout(0.1), nn.Linear(positions * 2 * width, 3 * width), nn.ReLU()
        )
        self.add_classifier(3 * width)
        scale = [[1 / GRAVITY], [1 / TYPICAL_TURN_RATE]] * positions
        self.register_buffer("_scale", torch.tensor(scale)[..., None], persistent=False)
        # A cross product as a matrix, which exports as one operator and not as seventeen.
        cross = torch.linalg.cross(torch.eye(AXES)[:, None], torch.eye(AXES)[None])
        self.register_buffer("_cross", cross.reshape(-1, AXES), persistent=False)

    def prepare_for_export(self) -> None:
        """Joins the subnets into one stack of grouped convolutions."""
        joined = _subnet(self._width, self._positions)
        load_side_by_side(joined, self.subnets)
        layers = list(joined.eval())
        self._exported = nn.Sequential()
        for convolution, norm in zip(layers[::3], layers[1::3], strict=True):
            assert isinstance(convolution, nn.Conv2d)
            assert isinstance(norm, nn.BatchNorm2d)
            self._exported.extend([fuse_conv_bn_eval(convolution, norm), nn.ReLU()])

    def embed(self, motion: Tensor, valid: Tensor) -> Tensor:
        samples = self.layout.samples
        # A row for each position of each window.
        scaled = (motion * self.get_buffer("_scale")).reshape(-1, 2, AXES, samples)
        masks = valid.reshape(-1, 2, samples)
        present = masks[:, :1].amax(2)
        if self._exported:
            features = self._features(scaled, masks)
            maps = self._exported(features.reshape(-1, self._positions * _FEATURES, 1, samples))
            pooled = _pooled(maps.reshape(-1, self._width, 1, int(maps.shape[3]))) * present
        else:
            # Most windows lack some positions. Leaving those out halves the time of a fit.
            pooled = scaled.new_zeros(len(scaled), 2 * self._width)
            rows = present[:, 0].nonzero()[:, 0]
            features = self._features(scaled[rows], masks[rows])[:, :, None]
            for position, subnet in enumerate(self.subnets):
                if (own := rows % self._positions == position).any():
                    maps = subnet(features[own].contiguous(memory_format=torch.channels_last))
                    pooled[rows[own]] = _pooled(maps).to(pooled.dtype)
        embedding: Tensor = self.join(pooled.reshape(-1, self._positions * 2 * self._width))
        return embedding

    def _features(self, motion: Tensor, masks: Tensor) -> Tensor:
        """N × 2 × 3 × R, an accelerometer and a gyroscope, to N × features × R."""
        heard, samples = masks[:, :1], self.layout.samples
        acceleration, turning = torch.split(motion.reshape(-1, 2 * AXES, samples), AXES, 1)
        mean = acceleration.mean(2, keepdim=True) / (heard.mean(2, keepdim=True) + EPSILON)
        up = mean / length(mean)
        # Both sensors in one pass, because small operators take most of the network's time.
        both = torch.cat([2 * (acceleration - mean) * heard, turning], 1).reshape(-1, AXES, samples)
        along, across, size, heading = _resolved(both, torch.cat([up, up], 1).reshape(-1, AXES, 1))
        along, size, signed = (
            each.reshape(-1, 2, samples) for each in (along, size, _dot(heading, across))
        )
        # The axis of a swing lies across it, so a quarter turn of that points forward.
        axis = heading.reshape(-1, 2 * AXES, 1)[:, AXES:]
        products = (axis @ up.reshape(-1, 1, AXES)).reshape(-1, 1, AXES * AXES)
        forward = products @ self.get_buffer("_cross")
        level, vertical = torch.split(acceleration, [AXES - 1, 1], 1)
        features = [
            *(along, size, vertical, length(level), masks, signed),
            forward @ across.reshape(-1, 2 * AXES, samples)[:, :AXES],
            forward[:, :, : AXES - 1] @ level,
        ]
        return torch.cat(features, dim=1) * heard


def _resolved(vectors: Tensor, up: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The parts along `up` and across it, the size of the latter, and the way that it is skewed."""
    along = _dot(up, vectors)
    across = vectors - up * along
    power = (across * across).sum(1, keepdim=True) + EPSILON
    # Without this scale, the cubes of a brisk movement overflow in half precision.
    scale = 1 + power.sum(2, keepdim=True)
    size, weights = power.sqrt(), (power / scale).reshape(-1, int(power.shape[2]), 1)
    skew = across @ weights
    extent = torch.sqrt((skew * skew).sum(1, keepdim=True) + EPSILON / scale / scale)
    # Without a clear skew the heading shrinks to nothing, and does not flip at random.
    return along, across, size, skew / (extent + 0.03 * (size @ weights))


def _dot(direction: Tensor, vectors: Tensor) -> Tensor:
    return direction.reshape(-1, 1, int(direction.shape[1])) @ vectors


def _subnet(width: int, groups: int = 1) -> nn.Sequential:
    """In two dimensions, for which PyTorch and ONNX Runtime are both faster."""
    layers = nn.Sequential()
    for n, (kernel, stride) in enumerate(_KERNELS_AND_STRIDES):
        maps = groups * (width if n else _FEATURES), groups * width
        shape = (1, kernel), (1, stride), (0, kernel // 2)
        layers.append(nn.Conv2d(*maps, *shape, groups=groups, bias=False))
        layers.extend([nn.BatchNorm2d(groups * width), nn.ReLU()])
    return layers


def _pooled(maps: Tensor) -> Tensor:
    return torch.cat([maps.mean((2, 3)), maps.amax((2, 3))], dim=1)
