"""The stage `search`."""

import shutil
from typing import Any

from steadyslide.core.files import write_json
from steadyslide.pipeline.plans import SEARCH, require_planned
from steadyslide.pipeline.project import Project
from steadyslide.pipeline.training_set import checked_slides, training_set
from steadyslide.settings.training import RunSettings


def search(project: Project) -> str:
    """Train plainly with one setting changed at a time, and compare by validation BCE."""
    params = project.params
    if not params.search.trials():
        write_json(project.search, [])
        return "Nothing to search: search.vary is empty."

    from steadyslide.pipeline.trainer import Trainer
    from steadyslide.tracking.store import connect
    from steadyslide.training.devices import import_keras_quietly

    fold, listing = params.folds_run[0], checked_slides(project)
    require_planned(project, listing, SEARCH)
    slides = training_set(project, listing, fold, params.search.slides)
    trainer = Trainer(project, slides, connect(project.root), SEARCH)
    import_keras_quietly()

    from steadyslide.training.fitting import best_epoch

    results: dict[str, dict[str, Any]] = {}
    rows = []
    for name, changes in params.search.trials().items():
        settings = params.train.varied(changes)
        same = settings.model_dump_json()  # the base settings turn up once for each key
        if same not in results:
            seed, start = settings.seeds[0], trainer.start(settings)
            _, record = trainer.fit(f"search {name}", RunSettings(), settings, seed, start)
            best = best_epoch(record.history)
            results[same] = {
                "val_bce": best["val_bce"],
                "epoch": int(best["epoch"]),
                "seconds": int(record.history[-1]["seconds"]),
                "run_id": record.run_id,
            }
        rows.append({"trial": name} | results[same])
    write_json(project.search, rows)
    shutil.rmtree(trainer.checkpoints)
    return "\n".join(f"{row['trial']}: validation BCE {row['val_bce']:.4f}" for row in rows)
