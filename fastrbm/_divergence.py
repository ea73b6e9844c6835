import numpy as np

from fastrbm._losses import prediction_and_truth, squared_error
from fastrbm._model import Model
from fastrbm._training import Rows, Settings

# Healthy fits rarely come near this, so only then is the model put to the test.
LARGE_WEIGHT = 15
RECKLESS_ADAM_RATE = 0.3
FEWEST_TO_JUDGE = 20  # rows


class DivergenceError(FloatingPointError, ValueError):
    """Training blew up, or saturated the units until the model was useless."""


def _error(settings: Settings, what: str) -> DivergenceError:
    return DivergenceError(
        f"Training diverged: {what}. Lower learning_rate from {settings.learning_rate:g}, "
        "or leave it at 'auto'."
    )


def check_finite(model: Model, settings: Settings) -> None:
    # Any weight that is not finite reaches the biases in the next step.
    if not np.isfinite(model.network.values[model.network.n_weights :]).all():
        raise _error(settings, "the parameters are no longer finite")


def check_useful(model: Model, settings: Settings, rows: Rows) -> None:
    parts = model.network.values[: model.network.n_weights], model.network["theta"]
    largest = np.max([[part.max(initial=0), -part.min(initial=0)] for part in parts])
    if not np.isfinite(largest):
        raise _error(settings, "the parameters are no longer finite")
    # Weight decay can hold the weights down while such a rate ruins the biases.
    reckless = settings.adam and settings.learning_rate >= RECKLESS_ADAM_RATE
    # At a rate that is known to be safe, a useless model means there was nothing to learn.
    if settings.automatic_rate or not (largest >= LARGE_WEIGHT or reckless):
        return
    rows = rows.sample(500)
    if len(rows) < FEWEST_TO_JUDGE:
        return
    predicted, truth = prediction_and_truth(model, rows)
    trivial = squared_error(truth.mean(axis=0), truth, rows.weights)
    if trivial > 0 and not squared_error(predicted, truth, rows.weights) < 0.95 * trivial:
        raise _error(settings, "the units have saturated, and a constant fits as well")
