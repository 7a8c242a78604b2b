"""Makes the shipped fall bundle from whichever of its datasets are to hand."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from engines.bundle import WEIGHTS, Manifest, TrainingSet
from gateway.core.labels import FALL_LABELS
from training.datasets.catalogue import DATASETS, Source
from training.datasets.split import part_of
from training.falls.corpus import FallCorpus
from training.falls.detector import ROUNDS, fit_detector
from training.falls.tracks import Track, tracks_of
from training.fit.export import export_bundle
from training.networks.fall_features import AFTER_S, LAYOUT

POOL = (
    *("daphnet", "dsads", "exam-stress", "fallalld", "har70plus", "ichi14", "movingreality"),
    *("nurses", "realworld", "selfback", "sisfall", "smartfallmm", "umafall", "up-fall"),
    *("weda-fall", "wisdm-2019-watch", "pamap2", "mhealth"),
)


def training_tracks(sources: Iterable[Source]) -> list[Track]:
    """Of everyone but the test people."""
    return [
        track
        for source in sources
        for track in tracks_of(source, {p for p in source.people if part_of(p) != "test"})
    ]


def make_bundle(tracks: Sequence[Track], out: Path, run: Path, rounds: int | None = None) -> None:
    network = fit_detector(FallCorpus(tracks), run, rounds or ROUNDS)
    manifest = Manifest(
        format_version=2,
        network="two-looks",
        labels=FALL_LABELS,
        layout=LAYOUT,
        second_look_s=AFTER_S,
        any_subset=True,
        training_data=tuple(_training_sets(tracks)),
    )
    # Only `tune` reads the weights, and it tunes no fall detector.
    export_bundle(network, manifest, out).save()
    (out / WEIGHTS).unlink()


def _training_sets(tracks: Sequence[Track]) -> Iterator[TrainingSet]:
    for name in dict.fromkeys(track.dataset for track in tracks):
        people = sorted({track.person for track in tracks if track.dataset == name})
        data = DATASETS[name]
        yield TrainingSet(name=name, credit=data.credit, licence=data.licence, people=tuple(people))
