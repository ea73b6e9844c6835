"""Pictures of a fitted model. Needs the `plot` extra.

Each function draws on `ax`, or on a new figure's axes, and returns those axes.
"""

import math
from collections.abc import Iterable
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from sklearn.manifold import TSNE
from sklearn.utils import _safe_indexing

from fastrbm import analysis
from fastrbm._table import spread_rows
from fastrbm._typing import Array, Data

__all__ = ["class_similarity", "embedding", "filters", "learning_curve", "samples", "top_features"]


def _axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.8)) -> Axes:
    return plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def _literal(labels: Iterable[Any]) -> list[str]:
    """Matplotlib would read text between dollar signs as a formula."""
    return [str(label).replace("$", r"\$") for label in labels]


def _grid(
    rows: Array, shape: tuple[int, int] | None, n_columns: int | None, ax: Axes | None, **style: Any
) -> Axes:
    n_images, n_pixels = rows.shape
    height, width = shape or (math.isqrt(n_pixels),) * 2
    if height * width != n_pixels:
        raise ValueError(f"Pass the images' shape: {n_pixels} pixels are not {height} x {width}.")
    n_columns = n_columns or math.ceil(math.sqrt(n_images))
    n_lines = math.ceil(n_images / n_columns)
    tiles = np.full((n_lines * n_columns, height + 1, width + 1), np.nan)
    tiles[:n_images, :height, :width] = rows.reshape(-1, height, width)
    picture = tiles.reshape(n_lines, n_columns, height + 1, width + 1).swapaxes(1, 2)
    ax = _axes(ax, (6.4, 6.4 * min(2, n_lines * height / (n_columns * width))))
    ax.imshow(
        picture.reshape(n_lines * (height + 1), -1)[:-1, :-1], interpolation="nearest", **style
    )
    ax.set_axis_off()
    return ax


def filters(
    model: Any,
    n_filters: int = 100,
    *,
    shape: tuple[int, int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The weights of the strongest hidden units as images, each on its own scale."""
    weights = model.components_
    weights = weights[np.argsort(-np.linalg.norm(weights, axis=1))[:n_filters]]
    weights = weights / np.abs(weights).max(axis=1, keepdims=True).clip(1e-30)
    return _grid(weights, shape, None, ax, cmap="RdBu_r", vmin=-1, vmax=1)


def samples(
    rows: Data,
    *,
    shape: tuple[int, int] | None = None,
    n_columns: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Rows, such as those from `sample`, as a grid of images."""
    return _grid(np.asarray(rows, float), shape, n_columns, ax, cmap="gray_r")


def learning_curve(model: Any, *, ax: Axes | None = None) -> Axes:
    """The losses in `model.history_`, by epoch."""
    ax = _axes(ax)
    for name in "loss", "validation_loss":
        points = [(record["epoch"], record[name]) for record in model.history_ if name in record]
        if points:
            ax.plot(*np.transpose(points), label=name.replace("_", " "))
    ax.set(xlabel="epoch", ylabel="loss")
    ax.legend()
    return ax


def class_similarity(model: Any, *, class_names: Data = None, ax: Axes | None = None) -> Axes:
    """A map of `analysis.class_similarity`."""
    similarity = analysis.class_similarity(model)
    names = _literal(model.classes_ if class_names is None else class_names)
    ax = _axes(ax, (7.5, 6.4))
    ax.figure.colorbar(ax.imshow(similarity, vmin=0, vmax=1), ax=ax, label="similarity")
    ax.set_xticks(range(len(names)), names, rotation=90)
    ax.set_yticks(range(len(names)), names)
    return ax


def top_features(
    model: Any,
    n_features: int = 8,
    *,
    feature_names: Data = None,
    class_names: Data = None,
    ax: Axes | None = None,
) -> Axes:
    """A line for each class with its `analysis.top_features`, shaded by their strength."""
    top = analysis.top_features(model, n_features, feature_names=feature_names)
    strengths = np.array([[strength for _, strength in line] for line in top.values()])
    strengths /= np.abs(strengths).max(axis=1, keepdims=True).clip(1e-30)
    ax = _axes(ax, (2 + 1.1 * strengths.shape[1], 0.8 + 0.3 * len(top)))
    ax.imshow(strengths, cmap="Blues", vmin=0, vmax=2, aspect="auto")
    for line, features in enumerate(top.values()):
        for rank, name in enumerate(_literal(name for name, _ in features)):
            ax.text(rank, line, name, ha="center", va="center", fontsize=8)
    ax.set_xticks(range(strengths.shape[1]), map(str, range(1, strengths.shape[1] + 1)))
    ax.set_yticks(range(len(top)), _literal(top if class_names is None else class_names))
    ax.set_xlabel("rank")
    return ax


def embedding(
    model: Any,
    X: Data,
    y: Data = None,
    *,
    n_rows: int = 5000,
    random_state: Any = 0,
    ax: Axes | None = None,
) -> Axes:
    """At most `n_rows` rows in the hidden layer, brought to two dimensions by t-SNE."""
    chosen = spread_rows(np.arange(np.shape(X)[0]), n_rows)
    points = np.asarray(model.transform(_safe_indexing(X, chosen)))
    if points.shape[1] != 2:
        perplexity = min(30, (len(points) - 1) / 3)
        start = "pca" if points.shape[1] > 2 else "random"
        tsne = TSNE(perplexity=perplexity, init=start, random_state=random_state)
        points = tsne.fit_transform(points)
    ax, (across, up) = _axes(ax), points.T
    labels = np.zeros(len(chosen)) if y is None else np.asarray(y)[chosen]
    classes = np.unique(labels)
    if len(classes) > 20 and labels.dtype.kind in "iuf":
        ax.figure.colorbar(ax.scatter(across, up, c=labels, s=5), ax=ax)
    else:
        colours = plt.get_cmap("tab10" if len(classes) <= 10 else "tab20")
        marks = [
            ax.scatter(
                across[labels == label], up[labels == label], s=5, color=colours(number % colours.N)
            )
            for number, label in enumerate(classes)
        ]
        if y is not None:
            ax.legend(
                marks, _literal(classes), markerscale=3, loc="center left", bbox_to_anchor=(1, 0.5)
            )
    ax.set(xticks=[], yticks=[])
    return ax
