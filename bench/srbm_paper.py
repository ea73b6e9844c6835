"""The supervised RBM paper's tables and figures, by its protocol.

The objective is generative, with CD-1 and plain SGD. Validation rows choose the
rate and stop the fit; test rows are scored once, afterwards.
"""

from functools import partial
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from common import documents, error, images, parser, print_table, table
from sklearn.linear_model import Ridge, SGDClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils import Bunch
from study import Study

import fastrbm
from fastrbm import analysis, datasets, plot

RATES = [0.1, 0.05, 0.01, 0.005, 0.001]
BATCH_SIZE = 10  # the paper gives none
PROTOCOL = {
    "visible": "bernoulli",
    "sampler": "cd",
    "optimizer": "sgd",
    "momentum": 0,
    "schedule": "constant",
    "centering": False,
    "weight_decay": 0,
    "random_state": 0,
}
MODELS = ["sRBM-1st", "sRBM-2nd", "ClassRBM", "RBM"]
DRAWN_TOPICS = ["rec.autos", "sci.space", "comp.sys.mac.hardware"]
PUBLISHED = {  # Table 1
    "RBM+kNN": (3.03, 56.15),
    "RBM+SVM": (1.76, 41.79),
    "ClassRBM+kNN": (2.98, 57.80),
    "ClassRBM+SVM": (1.68, 40.88),
    "ClassRBM": (3.39, 24.9),
    "sRBM+kNN": (2.94, 55.89),
    "sRBM+SVM": (1.42, 38.43),
    "sRBM-1st": (2.27, 24.1),
    "sRBM-2nd": (2.21, 23.2),
}
PUBLISHED_SEPARATION = {"sRBM": -0.02, "ClassRBM": -0.36, "RBM": -0.61}
PUBLISHED_BY_SIZE = {
    500: (7.36, 7.14),
    1000: (5.55, 5.28),
    2000: (3.88, 3.61),
    4000: (2.70, 2.53),
    6000: (2.27, 2.21),
}


class Experiment:
    """One data set. To save time, rates are compared after `pilot_epochs`."""

    def __init__(
        self, study: Study, name: str, data: Bunch, size: int, pilot_epochs: int, epochs: int
    ) -> None:
        self.study, self.name, self.data = study, name, data
        self.size, self.pilot_epochs, self.epochs = (
            (16, 1, 2) if study.quick else (size, pilot_epochs, epochs)
        )
        self.regression = data.y_train.dtype.kind == "f"

    def estimator(self, kind: str, size: int, rate: float, epochs: int) -> Any:
        options = PROTOCOL | {"n_components": size, "learning_rate": rate, "n_iter": epochs}
        options["batch_size"] = BATCH_SIZE
        if kind == "RBM":
            return fastrbm.RBM(**options)
        options |= {"objective": "generative", "early_stopping": True, "n_iter_no_change": 15}
        if kind == "ClassRBM":
            return fastrbm.ClassRBM(**options)
        options["inference"] = "mf1" if kind == "sRBM-1st" else "mf2"
        if self.regression:
            return fastrbm.SRBMRegressor(outcome_variance=1.0, **options)
        return fastrbm.SRBMClassifier(**options)

    def rate(self, kind: str) -> float:
        """At the full size: a rate that suits 500 units can kill nearly all of 6,000."""
        data, kind = self.data, "ClassRBM" if kind == "ClassRBM" else "sRBM-1st"

        def validation_error(rate: float) -> float:
            model = self.estimator(kind, self.size, rate, self.pilot_epochs)
            try:
                model.fit(data.X_train, data.y_train, X_val=data.X_val, y_val=data.y_val)
            except fastrbm.DivergenceError:
                return np.inf
            return error(model, data.X_val, data.y_val)

        errors = self.study.measure(
            f"{self.name} {kind} rates",
            lambda: {"validation errors": [*map(validation_error, RATES)]},
        )
        return RATES[np.argmin(errors["validation errors"])]

    def model(self, kind: str, size: int | None = None) -> Any:
        size, data = size or self.size, self.data
        model = self.estimator(kind, size, self.rate(kind), self.epochs)
        validation = {"X_val": data.X_val, "y_val": data.y_val}
        if kind == "RBM":  # it has no error to stop on, so it gets the sRBM's epochs
            model.n_iter, validation = self.own_error("sRBM-1st", size)["best epoch"], {}
        return self.study.fit(
            f"{self.name} {kind} {size}", model, data.X_train, data.y_train, **validation
        )

    def own_error(self, kind: str, size: int | None = None) -> dict[str, Any]:
        def compute() -> dict[str, Any]:
            model = self.model(kind, size)
            best = int(np.argmin([record["validation_loss"] for record in model.history_])) + 1
            result = {
                "error": error(model, self.data.X_test, self.data.y_test),
                "rate": model.learning_rate,
            }
            return result | {"best epoch": best, "epochs": model.n_iter_}

        self.rate(kind)
        return self.study.measure(f"{self.name} {kind} {size or self.size}", compute)

    def on_features(self, kind: str | None) -> dict[str, Any]:
        """The errors of simple learners on a model's hidden means, or on the inputs."""

        def compute() -> dict[str, Any]:
            data, embed = self.data, self.model(kind).transform if kind else np.asarray
            X, X_val, X_test = (embed(part) for part in (data.X_train, data.X_val, data.X_test))

            def tuned(learners: list[Any]) -> float:
                best = min(
                    learners, key=lambda one: error(one.fit(X, data.y_train), X_val, data.y_val)
                )
                return error(best, X_test, data.y_test)

            if self.regression:
                X = X.astype(float)  # hidden units are too nearly collinear for float32
                return {"ridge": tuned([Ridge(alpha) for alpha in (0.01, 1, 100)])}
            nearest = KNeighborsClassifier(1, metric="cosine").fit(X, data.y_train)
            linear = partial(SGDClassifier, max_iter=10, tol=None, average=True, random_state=0)
            return {
                "kNN": error(nearest, X_test, data.y_test),
                "SVM": tuned([linear(alpha=alpha) for alpha in (1e-5, 1e-4, 1e-3)]),
                "separation": analysis.class_separation(X_test, data.y_test),
            }

        return self.study.measure(f"{self.name} {kind or 'inputs'} features", compute)


def table_one(experiment: Experiment, column: int, models: list[str], features: bool) -> None:
    rows = {kind: experiment.own_error(kind) for kind in models if kind != "RBM"}
    for kind in [kind for kind in models if kind != "sRBM-2nd" and features]:
        result, name = experiment.on_features(kind), kind.removesuffix("-1st")
        rows |= {f"{name}+{learner}": {"error": result[learner]} for learner in ("kNN", "SVM")}
        published = f" (published: {PUBLISHED_SEPARATION[name]})" if column == 0 else ""
        print(f"{name} class separation: {result['separation']:.2f}{published}")
    print_table(
        [
            {experiment.name: name, "published": PUBLISHED[name][column]} | rows[name]
            for name in PUBLISHED
            if name in rows
        ]
    )


def mnist_figures(experiment: Experiment) -> None:
    study, data, model = experiment.study, experiment.data, experiment.model("sRBM-1st")
    posterior = partial(model.posterior, data.X_test, data.y_test)
    result = study.measure(
        "mnist posterior",
        lambda: {"separation": analysis.class_separation(posterior(), data.y_test)},
    )
    print(f"sRBM class separation, given the labels: {result['separation']:.2f}")
    n_rows, n_steps = (50, 5) if study.quick else (5000, 1000)
    study.figure("figure-2", lambda: plot.embedding(model, data.X_test, data.y_test, n_rows=n_rows))
    draw = partial(model.sample, 100, np.repeat(np.arange(10), 10), 0)
    study.figure("figure-5", lambda: plot.samples(draw(method="paper", n_steps=n_steps)))
    study.figure("figure-5-default-sampling", lambda: plot.samples(draw()))


def news_figures(experiment: Experiment) -> None:
    study, data, model = experiment.study, experiment.data, experiment.model("sRBM-1st")
    topics = list(data.target_names)
    study.figure("figure-3", lambda: plot.class_similarity(model, class_names=topics))
    study.figure(
        "figure-4",
        lambda: plot.top_features(model, feature_names=data.feature_names, class_names=topics),
    )

    def generated_words(model: Any, background: Any, title: str, **options: Any) -> Any:
        axes = plt.subplots(1, 3, figsize=(9, 9), layout="constrained")[1]
        for ax, topic in zip(axes, topics[:3] if study.quick else DRAWN_TOPICS, strict=True):
            counts = model.sample(100, topics.index(topic), 0, **options).sum(axis=0) - background
            top = np.argsort(counts)[-50:]
            ax.barh(data.feature_names[top], counts[top])
            ax.set(title=topic, xlabel=title, ymargin=0)
        return axes[0]

    literal = {"method": "paper", "n_steps": 5 if study.quick else 1000}
    study.figure("figure-6", lambda: generated_words(model, 0, "documents of 100", **literal))
    ours = fastrbm.SRBM(objective="generative", random_state=0, n_iter=2 if study.quick else "auto")
    study.figure(
        "figure-6-defaults",
        lambda: generated_words(
            ours.fit(data.X_train, data.y_train),
            100 * data.X_train.mean(axis=0),
            "documents over the usual",
        ),
    )
    for kind, published in ("sRBM-1st", 0.314), ("ClassRBM", 0.399):

        def similarity(kind: str = kind) -> dict[str, Any]:
            matrix = analysis.class_similarity(experiment.model(kind))
            return {"mean": float(matrix[~np.eye(len(matrix), dtype=bool)].mean())}

        result = study.measure(f"news {kind} similarity", similarity)
        print(f"{kind} mean topic similarity: {result['mean']:.3f} (published: {published})")


def by_size(experiment: Experiment, sizes: list[int]) -> None:
    rows = []
    for size in sizes:
        row = {"hidden units": size}
        for kind, published in zip(MODELS, PUBLISHED_BY_SIZE[size], strict=False):
            measured = experiment.own_error(kind, size // 100 if experiment.study.quick else size)
            row |= {f"{kind} published": published, kind: measured["error"]}
        rows.append(row)
    print_table(rows)


def regression(study: Study, sets: dict[str, Bunch]) -> None:
    rows = []
    for name, data in sets.items():
        scaler = MinMaxScaler(clip=True).fit(data.X_train)
        for part in "X_train", "X_val", "X_test":
            data[part] = scaler.transform(data[part]).clip(0, 1)
        for part in "y_train", "y_val", "y_test":
            data[part] = data[part].astype(float)
        experiment = Experiment(study, name, data, 1000, 2, 60)
        row = {"RMSE": name, "ridge": experiment.on_features(None)["ridge"]}
        row |= {
            f"{kind.removesuffix('-1st')}+ridge": experiment.on_features(kind)["ridge"]
            for kind in ("RBM", "sRBM-1st")
        }
        rows.append(row | {kind: experiment.own_error(kind)["error"] for kind in MODELS[:2]})
    print_table(rows)

    def bars() -> Any:
        axes = plt.subplots(
            1, len(rows), figsize=(5 * len(rows), 3), layout="constrained", squeeze=False
        )[1][0]
        for ax, row in zip(axes, rows, strict=True):
            ax.bar(list(row)[1:], list(row.values())[1:])
            ax.set(title=row["RMSE"], ylabel="RMSE")
        return axes[0]

    study.figure("figure-7", bars)


def main() -> None:
    parts = [
        "mnist",
        "mnist-features",
        "mnist-figures",
        "news",
        "news-figures",
        "news-stop-words",
        "regression",
        "sizes",
    ]
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=parts, default=parts)
    options.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    options.add_argument(
        "--sizes",
        nargs="+",
        type=int,
        choices=list(PUBLISHED_BY_SIZE),
        default=list(PUBLISHED_BY_SIZE),
    )
    arguments = options.parse_args()
    study, folder, wanted = Study("srbm_paper", arguments), arguments.data, set(arguments.parts)
    mnist = Experiment(study, "mnist", images(folder), 6000, 1, 24)
    news = Experiment(study, "news", documents(folder), 1000, 3, 100)
    if wanted & {"mnist", "mnist-features"}:
        table_one(mnist, 0, arguments.models, "mnist-features" in wanted)
    if "mnist-figures" in wanted:
        mnist_figures(mnist)
    if "news" in wanted:
        table_one(news, 1, arguments.models, features=True)
    if "news-figures" in wanted:
        news_figures(news)
    if "news-stop-words" in wanted:
        data = documents(folder, stop_words="english")
        stopped = Experiment(study, "news without stop words", data, 1000, 3, 100)
        table_one(stopped, 1, arguments.models, features=False)
    if "regression" in wanted:
        sets = {
            name: table(folder, name)
            for name in (["pol", "blogfeedback"] if folder else ["friedman"])
        }
        if folder and (folder / datasets.CT_FILE).exists():
            sets["CT slices"] = datasets.load_ct_slices(folder)
        regression(study, sets)
    if "sizes" in wanted:
        by_size(mnist, arguments.sizes)


if __name__ == "__main__":
    main()
