"""The optimizers of the default recipes, the thesis and the tutorial."""

import keras

from steadyslide.settings.training import TrainSettings


def optimizer(settings: TrainSettings, steps: int) -> keras.optimizers.Optimizer:
    schedules, rate = keras.optimizers.schedules, settings.learning_rate
    if settings.optimizer == "adagrad":
        # As Caffe's, whose sums start from nothing.
        return keras.optimizers.Adagrad(rate, initial_accumulator_value=0, epsilon=1e-12)
    if settings.optimizer == "sgd":
        schedule = schedules.InverseTimeDecay(rate, 1, settings.decay)
        return keras.optimizers.SGD(schedule, settings.momentum)
    warmup = max(steps // 10, 1)
    schedule = schedules.CosineDecay(
        rate / 25, max(steps - warmup, 1), warmup_target=rate, warmup_steps=warmup
    )
    return keras.optimizers.AdamW(schedule, settings.weight_decay, settings.momentum)


def l2_weight(settings: TrainSettings) -> float:
    """Caffe's weight decay is part of the loss, where Keras's would be all but nothing."""
    return settings.weight_decay if settings.optimizer == "adagrad" else 0
