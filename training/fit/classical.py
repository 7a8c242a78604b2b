"""The papers' classical baselines and a random forest, from scikit-learn."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import BernoulliRBM, MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

from engines.layout import AXES
from training.fit.metrics import Labels
from training.fit.options import keyword_options
from training.fit.windows import Windows

Array = NDArray[Any]
_SPECTRAL_BANDS = 8


@dataclass
class WindowModel:
    estimator: Any
    features: Callable[[Array], Array]

    def fit(self, windows: Windows) -> None:
        self.estimator.fit(self.features(windows.motion), windows.labels)

    def predict(self, windows: Windows) -> Labels:
        """N × 1: one label for each window."""
        return np.asarray(self.estimator.predict(self.features(windows.motion)))[:, None]


@dataclass
class SampleModel:
    """Classifies single samples. Fitted on a subset: its cost grows faster than their number."""

    estimator: Any
    most_samples: int
    seed: int

    def fit(self, windows: Windows) -> None:
        samples, first = np.unique(_samples(windows), axis=0, return_index=True)
        labels = windows.sample_labels.ravel()[first]
        chosen = np.random.default_rng(self.seed).permutation(np.flatnonzero(labels >= 0))
        chosen = chosen[: self.most_samples]
        self.estimator.fit(samples[chosen], labels[chosen])

    def predict(self, windows: Windows) -> Labels:
        """N × R: one label for each sample."""
        samples, places = np.unique(_samples(windows), axis=0, return_inverse=True)
        labels = np.asarray(self.estimator.predict(samples), np.int64)
        return labels[places].reshape(len(windows), -1)


def _samples(windows: Windows) -> Array:
    return np.moveaxis(windows.motion, 3, 1).reshape(windows.sample_labels.size, -1)


def _means(motion: Array) -> Array:
    return np.reshape(motion.mean(3), (len(motion), -1))


def _means_and_variances(motion: Array) -> Array:
    return np.hstack([motion.mean(3), motion.var(3)]).reshape(len(motion), -1)


def _statistics(motion: Array) -> Array:
    """Level, spread, spectrum and correlation of each axis and of the vector's length."""
    signals = np.concatenate([motion, np.linalg.norm(motion, axis=2, keepdims=True)], axis=2)
    mean, spread = signals.mean(3), signals.std(3)
    scaled = (signals - mean[..., None]) / (spread[..., None] + 1e-6)
    power = np.abs(np.fft.rfft(scaled))[..., 1:] ** 2
    features = [
        *(mean, spread, np.abs(np.diff(signals)).mean(3), (scaled**3).mean(3), power.argmax(3)),
        *np.percentile(signals, (0, 10, 25, 50, 75, 90, 100), axis=3),
        *(band.sum(3) for band in np.array_split(power, _SPECTRAL_BANDS, axis=3)),
        (scaled[:, :, :AXES] * np.roll(scaled[:, :, :AXES], 1, axis=2)).mean(3),
    ]
    return np.concatenate(features, axis=2).reshape(len(motion), -1)


def _nearest() -> Any:
    return make_pipeline(StandardScaler(), KNeighborsClassifier(1, algorithm="brute"))


def _svm(seed: int) -> SampleModel:
    search = GridSearchCV(SVC(kernel="rbf"), {"C": [1, 10, 100]}, cv=2)
    return SampleModel(make_pipeline(StandardScaler(), search), 10_000, seed)


def _dbn(seed: int, *, head: Literal["neighbour", "perceptron"] = "neighbour") -> WindowModel:
    # At the library's default rate the units saturate, and every window looks the same.
    machines = [
        BernoulliRBM(size, learning_rate=0.01, batch_size=64, n_iter=5, random_state=seed)
        for size in (128, 64)
    ]
    perceptron = make_pipeline(
        StandardScaler(), MLPClassifier(early_stopping=True, random_state=seed)
    )
    top = _nearest() if head == "neighbour" else perceptron
    return WindowModel(make_pipeline(MinMaxScaler(clip=True), *machines, top), _means)


CLASSICAL: dict[str, Callable[..., WindowModel | SampleModel]] = {
    "svm": _svm,
    "nearest-neighbour": lambda seed: SampleModel(_nearest(), 100_000, seed),
    "mean-variance": lambda _: WindowModel(_nearest(), _means_and_variances),
    "dbn": _dbn,
    "random-forest": lambda seed: WindowModel(
        RandomForestClassifier(200, n_jobs=-1, random_state=seed), _statistics
    ),
}


def make_classical(spec: str, seed: int) -> WindowModel | SampleModel:
    make = CLASSICAL[spec.partition(":")[0]]
    return make(seed, **keyword_options(spec, make))
