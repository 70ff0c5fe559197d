"""Training ECON's controller on questions with known answers."""

from collections.abc import Collection, Sequence
from typing import Any

from consensus.council.council import Council
from consensus.experiments.examples import Example
from consensus.experiments.inputs import Inputs
from consensus.experiments.store import PLOTS, REPORT, Store
from consensus.experiments.training.report import Trained, page
from consensus.experiments.training.settings import Progress, Training
from consensus.paths import PathName, user_path
from consensus.tasks import run_sync

__all__ = ["Example", "Trained", "Training", "train"]


def train(
    council: Council[Any],
    examples: Sequence[Example],
    out: PathName,
    training: Training | None = None,
    *,
    seats: Any = None,
    progress: Progress = lambda done, total, note: None,
    made_from: Collection[PathName] = (),
) -> Trained:
    """Leaves weights for `Econ(weights=out)`. The council's budget covers the whole run, resumptions included.

    `seats` is JSON data that describes the agents, and must match for `out` to be resumed.
    The run's files are no more readable than those in `made_from`.
    """
    from consensus.experiments.training.run import TrainingRun  # It needs an extra, and `train --help` does not.

    run = TrainingRun(council, examples, user_path(out), training or Training(), progress)
    settings = {**run.settings(), "models": seats}
    inputs = Inputs(council.plan.fingerprint)
    run.check_earlier_work()
    with Store(run.folder, "train", settings, inputs, made_from, has_results=run.has_results) as store:
        trained = run_sync(run.conduct(store))
        page(trained).save(run.folder / REPORT, plots=run.folder / PLOTS, made_from=store.sources)
    return trained
