"""The `kinegate-train` command. Commands import what they need late, so that help is quick."""

import json
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Context, Exit, Option

from engines.errors import KinegateError
from gateway.cli.entry import ModelFolders, command_group, run_command

if TYPE_CHECKING:
    from training.fit.experiment import Corpus

app = command_group("Fit, score and export kinegate models.")

Datasets = Annotated[
    list[str], Option("--dataset", metavar="NAME=PATH", help="An unpacked dataset. Repeat to pool.")
]
NETWORK_HELP = "A network, with any options: lstm:cell=gru,layers=3"
NetworkSpec = Annotated[str, Option("--network", metavar="NAME", help=NETWORK_HELP)]
TaskKind = Annotated[
    Literal["native", "everyday", "falls"] | None,
    Option(
        "--task",
        help="native: one dataset's own labels and axes. everyday: the daemon's activities, "
        "upright, with any sensors missing. falls: its fall detector. "
        "Default: everyday for several datasets.",
    ),
]
Positions = Annotated[str, Option(metavar="A,B", help="Only these positions.")]
WindowSamples = Annotated[
    int | None, Option("--window", min=16, max=4096, help="Samples a window.")
]
Hop = Annotated[int | None, Option(min=1, help="Samples from one window to the next.")]
RecipeName = Annotated[Literal["modern", "paper"], Option("--recipe", help="How to fit.")]
Changes = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change the recipe. Repeatable.")
]
Epochs = Annotated[int | None, Option(min=1, help="Short for --set epochs=N.")]
Seed = Annotated[int, Option(min=0, max=2**31, help="The same seed gives the same result.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
RUN_HELP = "Folder for checkpoints and results. Repeat the command to resume."


def _items(text: str) -> tuple[str, ...]:
    return tuple(filter(None, (item.strip() for item in text.split(","))))


def _changes(changes: list[str] | None, epochs: int | None) -> list[str]:
    return [*(changes or ()), *([f"epochs={epochs}"] if epochs else ())]


def _corpus(
    datasets: list[str],
    task: TaskKind,
    positions: str,
    window: int | None,
    hop: int | None,
    corrupt: float = 0,
    seed: int = 0,
) -> "Corpus":
    from training.datasets.catalogue import open_source
    from training.evaluate.corruption import corrupted
    from training.fit.experiment import Corpus
    from training.fit.task import TaskChoice, define_task

    sources = [open_source(argument) for argument in datasets]
    sources = [corrupted(source, corrupt, seed) if corrupt else source for source in sources]
    return Corpus(sources, define_task(sources, TaskChoice(task, _items(positions), window, hop)))


@app.callback()
def _require_training_libraries() -> None:
    if missing := [name for name in ("torch", "sklearn", "onnx") if not find_spec(name)]:
        raise KinegateError(f"{', '.join(missing)} not found. Install kinegate's `train` extra.")


@app.command()
def fit(
    network: NetworkSpec,
    datasets: Datasets,
    run: Annotated[Path, Option(help=RUN_HELP)],
    hold_out: Annotated[
        str, Option(metavar="DATASET/PERSON,...", help="People to leave out, and score on.")
    ] = "",
    task: TaskKind = None,
    positions: Positions = "",
    window: WindowSamples = None,
    hop: Hop = None,
    recipe: RecipeName = "modern",
    changes: Changes = None,
    epochs: Epochs = None,
    seed: Seed = 0,
) -> None:
    """Fit one network, ready for export. Prints its scores as JSON."""
    from training.fit.experiment import Experiment
    from training.fit.final_fit import fit_for_export

    corpus = _corpus(datasets, task, positions, window, hop)
    experiment = Experiment(network, corpus, recipe, _changes(changes, epochs), seed)
    print(json.dumps(fit_for_export(experiment, _items(hold_out), run)))


@app.command("compare", help="Score several networks on the same folds, side by side.")
@app.command("evaluate", help="Fit and score one network under a protocol.")
def evaluate(
    context: Context,
    networks: Annotated[list[str], Option("--network", metavar="NAME", help=NETWORK_HELP)],
    datasets: Datasets,
    protocol: Annotated[
        Literal["random", "kfold", "subjects", "official", "datasets"],
        Option(help="random and kfold mix every person's windows, and so flatter a model."),
    ] = "subjects",
    folds: Annotated[int, Option(min=2, help="For kfold and subjects.")] = 10,
    test_share: Annotated[float, Option(min=0.01, max=0.99, help="For random.")] = 0.3,
    on_validation: Annotated[
        bool, Option("--on-validation", help="Score validation data; leave the test data unseen.")
    ] = False,
    corrupt: Annotated[
        float, Option(min=0, max=1, help="Share of readings made random, NaN or Inf.")
    ] = 0,
    task: TaskKind = None,
    positions: Positions = "",
    window: WindowSamples = None,
    hop: Hop = None,
    recipe: RecipeName = "modern",
    changes: Changes = None,
    epochs: Epochs = None,
    seed: Seed = 0,
    run: Annotated[Path | None, Option(help=f"{RUN_HELP} Gets a report with pictures.")] = None,
    as_json: AsJson = False,
) -> None:
    from training.evaluate.evaluation import evaluate_all
    from training.evaluate.report import print_results
    from training.fit.experiment import Experiment
    from training.fit.protocols import Split

    comparing = context.info_name == "compare"
    if len(networks) > 1 and not comparing:
        raise KinegateError("evaluate takes one --network. Use compare for several.")
    corpus = _corpus(datasets, task, positions, window, hop, corrupt, seed)
    experiments = [Experiment(n, corpus, recipe, _changes(changes, epochs), seed) for n in networks]
    results = evaluate_all(experiments, Split(protocol, folds, test_share, on_validation), run)
    if as_json:
        print(json.dumps(results if comparing else results[0]))
    else:
        print_results(results, by_class=not comparing)


@app.command()
def export(
    run: Annotated[Path, Argument(help="The folder of a finished fit.")],
    bundle: Annotated[Path, Argument(help="The folder to write the bundle to.")],
) -> None:
    """Write a bundle for the daemon, once its ONNX graph gives PyTorch's answers."""
    from training.fit.export import export_bundle
    from training.fit.runs import load_fitted

    export_bundle(*load_fitted(run), bundle)
    print(f'To use it, set path = "{bundle.resolve()}" under [model].', file=sys.stderr)


@app.command()
def score(
    datasets: Datasets,
    model: ModelFolders = None,
    people: Annotated[
        str, Option(metavar="DATASET/PERSON,...", help="Default: all that it was not trained on.")
    ] = "",
    positions: Positions = "wrist,chest,ankle",
    rotate: Annotated[bool, Option("--rotate", help="Turn each sensor at random.")] = False,
) -> None:
    """Score activities and falls through the daemon's pipeline. Prints JSON."""
    from engines.cpu import CpuEngine
    from gateway.recognition.models import Bundles
    from training.datasets.catalogue import open_source
    from training.evaluate.replay_score import Scorer

    bundles = Bundles.shipped_but_for(model or [])
    sources = [open_source(argument) for argument in datasets]
    with bundles.engines(CpuEngine) as engines:
        scorer = Scorer(bundles, engines, _items(positions), rotate)
        print(json.dumps(scorer.score(sources, _items(people))))


@app.command()
def retrain(
    data: Annotated[Path, Argument(help="A folder of unpacked datasets, each under its name.")],
    out: Annotated[Path, Argument(help="Gets the bundles `activity` and `falls`.")],
    run: Annotated[Path, Option(help=RUN_HELP)] = Path("runs/retrain"),
    licensed_only: Annotated[
        bool, Option("--licensed-only", help="Only datasets with a clear, open licence.")
    ] = False,
    only: Annotated[Literal["activity", "falls"] | None, Option(help="Make only this one.")] = None,
    epochs: Annotated[
        int | None, Option(min=1, help="Epochs, and the fall detector's rounds of mining.")
    ] = None,
) -> None:
    """Make the shipped bundles again, from all the wrist, chest and ankle datasets found."""
    from training.datasets.catalogue import open_pool
    from training.falls import shipped as falls
    from training.fit import shipped

    if only != "falls":
        sources = list(open_pool(data, shipped.POOL, licensed_only=licensed_only))
        corpus, held_out = shipped.activity_corpus(sources), shipped.held_out_people(sources)
        shipped.make_bundle(corpus, held_out, out / "activity", run / "activity", epochs)
    if only != "activity":
        tracks = falls.training_tracks(open_pool(data, falls.POOL, licensed_only=licensed_only))
        falls.make_bundle(tracks, out / "falls", run / "falls", epochs)


@app.command()
def tune(
    out: Annotated[Path, Argument(help="The folder to write the tuned bundle to.")],
    datasets: Datasets,
    model: Annotated[
        Path | None, Option(help="The bundle to start from. Default: shipped.")
    ] = None,
) -> None:
    """Fine-tune the activity model on a wearer's recordings. Prints scores before and after."""
    from engines.bundle import ACTIVITY_BUNDLE, Bundle
    from training.datasets.catalogue import open_source
    from training.fit import tuning

    base = Bundle.load(model or ACTIVITY_BUNDLE)
    scores = tuning.tune(base, [open_source(argument) for argument in datasets], out)
    print(json.dumps({when: result._asdict() for when, result in scores.items()}))
    if scores["after"].macro_f1 < scores["before"].macro_f1:
        print("Tuning made the model worse, so no bundle was written.", file=sys.stderr)
        raise Exit(1)


def main() -> None:
    run_command(app, "kinegate-train")
