"""The SLRBM paper's Table 1 and Figure 1: 1-NN error on hidden features of binarised MNIST.

The paper gives no hidden size, so there is a column for each of several.
"""

from functools import partial
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from common import error, images, parser, print_table, with_validation
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import Bunch
from srbm_paper import PROTOCOL
from study import Study

from fastrbm import RBM, SLRBM, ClassRBM, GraphRBM, plot

PAPER = PROTOCOL | {"learning_rate": 0.01, "batch_size": 100, "weight_decay": 1e-4, "n_iter": 100}
MODELS = {  # name: (estimator, published error)
    "RBM, paper's settings": (partial(RBM, **PAPER), 26.8),
    "ClassRBM, paper's settings": (partial(ClassRBM, objective="generative", **PAPER), 23.8),
    "SLRBM, paper's settings and rule": (
        partial(SLRBM, rule="paper", graph_weight=0.01, **PAPER),
        11.2,
    ),
    "RBM": (partial(RBM, random_state=0), ""),
    "GraphRBM": (partial(GraphRBM, random_state=0), ""),
    "SLRBM": (partial(SLRBM, random_state=0), ""),
}


def nearest_neighbour_error(model: Any, data: Bunch) -> dict[str, Any]:
    X, y = with_validation(data)
    nearest = KNeighborsClassifier(1, algorithm="brute").fit(model.fit(X, y).transform(X), y)
    return {"error": error(nearest, model.transform(data.X_test), data.y_test)}


def zeros_and_ones(model: Any, data: Bunch) -> Any:
    rows = np.concatenate([data.X_test[data.y_test == digit][:5] for digit in (0, 1)])
    left, right = plt.subplots(1, 2, figsize=(7, 4), layout="constrained", width_ratios=[1, 6])[1]
    right.imshow(model.fit(*with_validation(data)).transform(rows), cmap="gray_r", aspect="auto")
    right.set(xlabel="hidden unit", yticks=[])
    return plot.samples(rows, n_columns=1, ax=left)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--sizes", nargs="+", type=int, default=[10, 20, 100, 500])
    options.add_argument("--models", nargs="+", choices=list(MODELS), default=list(MODELS))
    arguments = options.parse_args()
    study, data = Study("slrbm_paper", arguments), images(arguments.data, binarize=True)
    short, rows = {"n_iter": 1} if arguments.quick else {}, []
    for name in arguments.models:
        make, published = MODELS[name]
        rows.append({"model": name, "published": published})
        for size in arguments.sizes[:1] if arguments.quick else arguments.sizes:
            compute = partial(nearest_neighbour_error, make(n_components=size, **short), data)
            rows[-1][f"{size} hidden"] = study.measure(f"{name} {size}", compute)["error"]
        if name.startswith("SLRBM"):
            figure = "figure-1" if name == "SLRBM" else "figure-1-paper-rule"
            study.figure(figure, partial(zeros_and_ones, make(n_components=20, **short), data))
    print_table(rows)
    raw = study.measure("pixels", partial(nearest_neighbour_error, FunctionTransformer(), data))
    print(f"1-NN on the pixels: {raw['error']:.2f}")


if __name__ == "__main__":
    main()
