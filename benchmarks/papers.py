"""The rows of docs/results.md: `python -m benchmarks.papers DATA_FOLDER [ROW ...]`.

Each row is one `kinegate-train compare`. Reports go to runs/ROW, and a stopped row resumes.
"""

import shlex
import subprocess
import sys
from pathlib import Path

FIVE = "oi-lstm vgg-lstm dual-attention-tcn multichannel-cnn parallel-cnn"
RIVALS = "o-inception lstm depthwise"
TCN = "dual-attention-tcn"
ABLATIONS = (
    f"{TCN}:triplet=false {TCN}:sensor_attention=false {TCN}:time_attention=false "
    f"{TCN}:sensor_attention=false,time_attention=false"
)
BASELINES = "svm nearest-neighbour mean-variance dbn"
# Chosen on UP-Fall and on HAPT's training people.
FOR_NEW_PEOPLE = "--set tilt_degrees=20 --set slowdown=0.2 --set vigour=0.2"
UNVARIED = "--set tilt_degrees=0 --set slowdown=0 --set vigour=0"
DESPIKED = " ".join(f"{name}:despike=true" for name in FIVE.split())
THREE_UNITS = "--positions chest,wrist,ankle"

# Dataset, protocol, networks besides the forest, and further options.
ROWS = {
    "hapt-8-epochs": ("hapt", "official", f"{FIVE} {RIVALS}", "--epochs 8"),
    "hapt-corrupted": ("hapt", "official", f"{FIVE} {RIVALS}", "--epochs 8 --corrupt 0.1"),
    "wisdm-random": ("wisdm-v1.1", "random", "oi-lstm vgg-lstm", "--epochs 40"),
    "gestures": (
        "hand-gestures",
        "official",
        f"multichannel-cnn {BASELINES}",
        "--epochs 5 --set tilt_degrees=0",
    ),
    "dsads-random": ("dsads", "random", f"{TCN} {ABLATIONS}", f"--epochs 20 {THREE_UNITS}"),
    "hapt-best": ("hapt", "official", "residual", f"--epochs 25 {FOR_NEW_PEOPLE}"),
    "wisdm-random-best": ("wisdm-v1.1", "random", "residual", "--epochs 25"),
    "wisdm-subjects": (
        "wisdm-v1.1",
        "subjects",
        "residual",
        f"--epochs 10 --folds 5 {FOR_NEW_PEOPLE}",
    ),
    "dsads-subjects": ("dsads", "subjects", "residual", f"--epochs 8 {FOR_NEW_PEOPLE}"),
    "hapt-despiked": ("hapt", "official", DESPIKED, "--epochs 8 --corrupt 0.1"),
    "wisdm-subjects-10-s": (
        "wisdm-v1.1",
        "subjects",
        "residual",
        f"--epochs 12 --folds 5 --window 200 --hop 100 {FOR_NEW_PEOPLE}",
    ),
    "dsads-subjects-default": ("dsads", "subjects", "residual", "--epochs 8"),
    "dsads-random-unvaried": ("dsads", "random", TCN, f"--epochs 20 {THREE_UNITS} {UNVARIED}"),
    "parallel": ("hapt", "kfold", "shared-cnn parallel-cnn", "--epochs 6"),
}


def command(row: str, data: Path) -> list[str]:
    dataset, protocol, networks, options = ROWS[row]
    return [
        *("kinegate-train", "compare", "--dataset", f"{dataset}={data / dataset}"),
        *(
            "--protocol",
            protocol,
            "--set",
            "validation=0",
            "--run",
            f"runs/{row}",
            *options.split(),
        ),
        *(f"--network={network}" for network in (*networks.split(), "random-forest")),
    ]


if __name__ == "__main__":
    for row in sys.argv[2:] or ROWS:
        arguments = command(row, Path(sys.argv[1]))
        print(shlex.join(arguments), flush=True)
        subprocess.run(arguments, check=True)
