"""A run's learning curves, as a picture."""

from t2t_repro.base.figures import BLUE, GREY, ORANGE, drawing
from t2t_repro.registry import metric_of
from t2t_repro.run.directory import CURVES, Run


def draw_curves(run: Run) -> None:
    """Does nothing until there are two points to join."""
    records = run.records()
    if all(sum(record["kind"] == kind for record in records) < 2 for kind in ("train", "dev")):
        return
    settings, metric = run.settings, metric_of(run)
    search = "greedy" if settings.eval_beam_size == 1 else f"beam {settings.eval_beam_size}"
    panels = {
        "Loss for each piece": [
            ("train", "loss", "training: smoothed, with dropout", BLUE, "-"),
            ("dev", "loss", "development", ORANGE, "o-"),
            ("final", "loss", "development, final", "black", "*"),
        ],
        f"Development {metric.title}": [
            ("dev", metric.key, search, ORANGE, "o-"),
            ("final", metric.key, f"final, beam {settings.hparams.beam_size}", "black", "*"),
            ("general", metric.key, "the parent's held-out text", BLUE, "s:"),
        ],
        "Learning rate": [("train", "learning_rate", "", GREY, "-")],
    }
    with drawing(run.path / CURVES, 11, 3.4) as figure:
        caveat = " (synthetic data)" * settings.synthetic
        figure.suptitle(f"{settings.hparams_set} on {settings.problem}{caveat}")
        row = figure.subplots(1, len(panels), sharex=True)
        for axes, (title, curves) in zip(row, panels.items(), strict=True):
            axes.set(title=title, xlabel="step")
            axes.grid(alpha=0.25)
            for kind, key, label, colour, form in curves:
                if points := [(r["step"], r[key]) for r in records if r["kind"] == kind]:
                    axes.plot(*zip(*points, strict=True), form, color=colour, label=label, ms=5)
            if axes.get_legend_handles_labels()[0]:
                axes.legend()
