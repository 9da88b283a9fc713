"""The stage `train@run`."""

import hashlib
import logging
import shutil

from steadyslide.core.files import drafting, write_json
from steadyslide.io.results.table import write_table
from steadyslide.models.bundle import Bundle
from steadyslide.models.card import Window
from steadyslide.pipeline.cards import new_card, training_data
from steadyslide.pipeline.plans import require_planned
from steadyslide.pipeline.project import RECORD, Project
from steadyslide.pipeline.starting import seen_slides
from steadyslide.pipeline.trainer import Trainer
from steadyslide.pipeline.training_set import checked_slides, training_set
from steadyslide.tracking.store import connect
from steadyslide.training.devices import describe_device, import_keras_quietly

logger = logging.getLogger(__name__)


def train(project: Project, name: str) -> str:
    params = project.params
    run, settings = params.run(name), params.train_for(name)
    if run.kind == "plain" and run.distortion != "none":
        logger.warning("%s is a plain run: with alpha 0, its distortion needs `supervise`.", name)
    listing = checked_slides(project)
    require_planned(project, listing, name)
    store = connect(project.root)
    import_keras_quietly()
    print(f"Training on {describe_device()}.", flush=True)

    from steadyslide.training.export import export_network, require_exportable
    from steadyslide.training.fitting import best_epoch

    lines, curves = [], []
    for number, replicate in enumerate(project.replicates(name)):
        _, seed, fold, has_folds = replicate
        label = name + f", seed {seed}" * (len(settings.seeds) > 1) + f", fold {fold}" * has_folds
        slides = training_set(project, listing, fold)
        trainer = Trainer(project, slides, store, name)
        layout = trainer.layout(settings)
        if number == 0:
            require_exportable(project.task, layout, settings)
        start = trainer.start(settings)
        network, record = trainer.fit(label, run, settings, seed, start)
        folder = project.trained(replicate)
        with drafting(folder / "network.weights.h5") as draft:
            network.save_weights(draft)
        graph = export_network(network, project.task, layout, settings)
        card = new_card(
            params,
            settings.mpp or params.tile.mpp,
            Window.of(layout),
            training_data=training_data(slides.of("train")),
            onnx_sha256=hashlib.sha256(graph).hexdigest(),
            seen_slides=seen_slides(slides.of("train"), slides.of("val"), start),
            run=name,
            seed=seed,
            **record.model_dump(include={"data_hash", "git_commit", "run_id"}),
        )
        Bundle(card, graph).save(folder)
        write_json(folder / RECORD, record.model_dump())
        curves += [{"seed": seed, "fold": fold} | epoch for epoch in record.history]
        best = best_epoch(record.history)
        lines.append(
            f"{label}: epoch {best['epoch']:g} is best, validation BCE {best['val_bce']:.4f}"
        )
    write_table(project.reports / "curves" / f"{name}.csv", curves)
    shutil.rmtree(trainer.checkpoints)
    return "\n".join(lines)
