"""Training from the start: settle the plan, generate the data, open the run, enter the loop."""

import time

from t2t_repro.data.generation import ensure_data
from t2t_repro.run.directory import LOCK
from t2t_repro.runtime import start_tensorflow
from t2t_repro.storage import exclusive, remove_partial_files
from t2t_repro.training.outcome import Outcome
from t2t_repro.training.plan import TrainingOptions, make_plan


def train(options: TrainingOptions) -> Outcome:
    """Starts a run, or continues the one in the output directory."""
    plan = make_plan(options)
    start_tensorflow()
    from t2t_repro.data.pipeline import Pipeline
    from t2t_repro.training.devices import choose_strategy
    from t2t_repro.training.learner import Learner
    from t2t_repro.training.loop import TrainingLoop

    # Before the data, which can take hours, and after which devices can no longer be arranged.
    strategy = choose_strategy(options.worker_gpu, options.cpu_replicas)
    data = ensure_data(plan.problem, options.data_dir, options.tmp_dir, plan.vocab_size)
    run = plan.run(data)
    started = time.monotonic()

    run.path.mkdir(parents=True, exist_ok=True)
    busy = f"another trainer is using {run.path}. Stop it, or give another --output_dir."
    with exclusive(run.path / LOCK, busy):
        remove_partial_files(run.path)
        remove_partial_files(run.checkpoints.directory)
        vocabulary = data.vocabulary()
        if plan.stored:
            run.save_settings()
        else:
            held_out = {s: data.held_out(s, plan.problem.reverse) for s in ("dev", "test")}
            run.create(vocabulary, held_out)
        learner = Learner(plan.hparams, len(vocabulary), strategy, plan.random_seed)
        pipeline = Pipeline(data.shards, plan.hparams, plan.random_seed, plan.problem.reverse)
        return TrainingLoop(run, learner, pipeline, plan.budget, options, started).train()
