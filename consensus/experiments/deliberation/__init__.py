"""Where talk breaks down when each seat knows only part. See docs/reference/deliberation-benchmark.md."""

from consensus.experiments.deliberation.experiment import DeliberationExperiment
from consensus.experiments.deliberation.scripted import Flaws
from consensus.experiments.deliberation.suite import load_tasks, suite
from consensus.experiments.deliberation.task import Task

__all__ = ["DeliberationExperiment", "Flaws", "Task", "load_tasks", "suite"]
