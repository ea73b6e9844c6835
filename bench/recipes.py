"""Our best settings for the papers' tasks, chosen on validation rows. Three seeds each.

Each trains on the training and validation rows together, with no augmentation.
"""

from functools import partial
from typing import Any

from common import documents, error, images, parser, print_table, spread, table, with_validation
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils import Bunch
from study import Study

from fastrbm import SLRBM, ClassRBM, SRBMClassifier, SRBMRegressor

PIXELS = {"sampler": "cd", "generative_weight": 0.01, "input_dropout": 0.2, "dropout": 0.3}
TEXT = make_pipeline(
    TfidfTransformer(),
    SRBMClassifier(
        objective="discriminative",
        visible="bernoulli",
        n_iter=30,
        learning_rate=0.006,
        weight_decay=0.3,
    ),
)
RECIPES = {  # name: (data, model)
    "20 Newsgroups": (documents, TEXT),
    "20 Newsgroups, 30,000 words": (partial(documents, n_words=30_000), TEXT),
    "pol": (
        partial(table, name="pol"),
        make_pipeline(SRBMRegressor(objective="discriminative", n_iter=400, learning_rate=0.03)),
    ),
    "SLRBM": (
        partial(images, binarize=True),
        make_pipeline(
            SLRBM(n_components=32, n_iter=40, centering=False),
            KNeighborsClassifier(1, algorithm="brute"),
        ),
    ),
    "MNIST": (
        images,
        make_pipeline(SRBMClassifier(n_components=3000, n_iter=120, weight_decay=0.01, **PIXELS)),
    ),
    "MNIST, ClassRBM": (images, make_pipeline(ClassRBM(n_components=1500, n_iter=50, **PIXELS))),
}


def run(recipe: Any, data: Bunch, seed: int, quick: bool) -> dict[str, Any]:
    pipeline = clone(recipe)
    rbm = next(step for step in pipeline if "RBM" in type(step).__name__)
    rbm.set_params(random_state=seed, **({"n_components": 16, "n_iter": 1} if quick else {}))
    return {"error": error(pipeline.fit(*with_validation(data)), data.X_test, data.y_test)}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--recipes", nargs="+", choices=list(RECIPES), default=list(RECIPES))
    arguments = options.parse_args()
    study, rows = Study("recipes", arguments), []
    for name in arguments.recipes:
        load, recipe = RECIPES[name]
        data = load(arguments.data)
        results = [
            study.measure(f"{name} {seed}", partial(run, recipe, data, seed, arguments.quick))
            for seed in range(3)
        ]
        rows.append(
            {
                "recipe": name,
                "test error (% or RMSE)": spread(result["error"] for result in results),
                "cpu seconds a seed": results[0]["cpu seconds"],
            }
        )
    print_table(rows)


if __name__ == "__main__":
    main()
