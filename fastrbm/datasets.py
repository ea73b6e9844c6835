"""The papers' data sets, with their splits and preprocessing.

Each loader downloads through scikit-learn, or reads `path`: a file, or a folder
that holds it. It returns a Bunch of X_train, y_train, X_val, y_val, X_test and y_test.
"""

import csv
from collections.abc import Collection
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from scipy import sparse
from sklearn.datasets import fetch_20newsgroups, fetch_file, fetch_openml, get_data_home
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.utils import Bunch

from fastrbm._typing import Array, Matrix

__all__ = ["load_20newsgroups", "load_ct_slices", "load_mnist"]

CT_FILE = "slice_localization_data.csv"
CT_URL = (
    "https://archive.ics.uci.edu/static/public/206/relative+location+of+ct+slices+on+axial+axis.zip"
)


def _file(path: str | PathLike[str], name: str) -> Path:
    return Path(path, name) if Path(path).is_dir() else Path(path)


def _splits(X: Matrix, y: Array, train: Any, val: Any, test: Any, **more: Any) -> Bunch:
    parts = {"train": train, "val": val, "test": test}
    return Bunch(
        **{f"X_{name}": X[rows] for name, rows in parts.items()},
        **{f"y_{name}": y[rows] for name, rows in parts.items()},
        **more,
    )


def load_mnist(path: str | PathLike[str] | None = None, *, binarize: bool = False) -> Bunch:
    """MNIST (LeCun, Cortes and Burges), with pixels in [0, 1], or above one half if `binarize`.

    The last sixth of the training rows, 10,000, validate. A local `mnist.npz` holds
    X_train, y_train, X_test and y_test, with pixels from 0 to 255.
    """
    if path is None:
        X, y = fetch_openml(
            "mnist_784", version=1, return_X_y=True, as_frame=False, parser="liac-arff"
        )
        n_train = len(y) * 6 // 7
    else:
        with np.load(_file(path, "mnist.npz")) as file:
            X, y = (np.concatenate([file[f"{part}_train"], file[f"{part}_test"]]) for part in "Xy")
            n_train = len(file["y_train"])
    X = X.reshape(len(X), -1).astype(np.float32) / 255
    X = (X > 0.5).astype(np.float32) if binarize else X
    n_fit = n_train * 5 // 6
    return _splits(X, y.astype(int), slice(n_fit), slice(n_fit, n_train), slice(n_train, None))


def load_20newsgroups(
    path: str | PathLike[str] | None = None,
    *,
    n_words: int | None = 5000,
    binary: bool = True,
    stop_words: Collection[str] = (),
) -> Bunch:
    """20 Newsgroups (Lang), "bydate": the presence, or counts, of the most frequent words.

    `stop_words`, or scikit-learn's list for "english", are left out. A fixed, random 15% of
    the training documents validate. The Bunch also has `feature_names` and `target_names`.
    A local `20news.npz` holds the CSR parts of the counts (train_data, train_indices,
    train_indptr, and the same for test), y_train, y_test, vocabulary and target_names.
    """
    if isinstance(stop_words, str):
        stop_words = CountVectorizer(stop_words=stop_words).get_stop_words()
    if path is None:
        train, test = (
            fetch_20newsgroups(subset=part, remove=("headers",)) for part in ("train", "test")
        )
        counter = CountVectorizer(token_pattern="[a-z]{2,}")
        counts = [counter.fit_transform(train.data), counter.transform(test.data)]
        labels, topics = [train.target, test.target], np.array(train.target_names)
        words = counter.get_feature_names_out()
    else:
        with np.load(_file(path, "20news.npz")) as file:
            words, topics = file["vocabulary"], file["target_names"]
            labels = [file["y_train"], file["y_test"]]
            counts = [
                sparse.csr_array(
                    tuple(file[f"{part}_{name}"] for name in ("data", "indices", "indptr")),
                    shape=(len(y), len(words)),
                )
                for part, y in zip(("train", "test"), labels, strict=True)
            ]
    for part in counts:
        part.check_format()
    X, n_train = sparse.csr_array(sparse.vstack(counts), dtype=np.float32), len(labels[0])
    # RandomState's stream is frozen, so the split is the same with every NumPy.
    order = np.random.RandomState(0).permutation(n_train)
    val, fit = np.split(order, [round(0.15004 * n_train)])  # the paper's 1,691 of 11,269
    ranked = np.argsort(-X[fit].sum(axis=0), kind="stable")
    kept = ranked[~np.isin(words[ranked], list(stop_words))][:n_words]
    X = X[:, kept].sorted_indices()
    if binary:
        X.data[:] = X.data > 0
    names = {"feature_names": words[kept], "target_names": topics}
    return _splits(X, np.concatenate(labels).astype(int), fit, val, slice(n_train, None), **names)


def _read_ct_table(path: Path) -> tuple[Array, Array]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        header = file.readline()
        separator = max(",;\t|", key=header.count)
        names = [
            name.strip().lower() for name in next(csv.reader([header], delimiter=separator), [])
        ]
        features = [column for column, name in enumerate(names) if name.startswith("value")]
        if "reference" not in names or not features:
            raise ValueError(
                f"The first line of {path} must name value0, value1, ... and reference."
            )
        features.sort(key=lambda column: int(names[column].removeprefix("value")))
        columns, rows = [*features, names.index("reference")], []
        # The identifier is read only to tell a slice from a row of totals.
        identifier = [names.index("patientid")] if "patientid" in names else []
        for number, cells in enumerate(csv.reader(file, delimiter=separator), start=2):
            if not "".join(cells).strip():
                continue
            try:
                if len(cells) < len(names) or "".join(cells[len(names) :]).strip():
                    raise ValueError(f"it has {len(cells)} cells, and the header has {len(names)}")
                row = np.array([cells[column] for column in columns + identifier], float)
                rows.append(np.asarray_chkfinite(row[: len(columns)]))
            except ValueError as error:
                raise ValueError(f"Line {number} of {path} cannot be read: {error}.") from None
    if not rows:
        raise ValueError(f"{path} has no rows.")
    table = np.array(rows)
    return table[:, :-1], table[:, -1]


def load_ct_slices(path: str | PathLike[str] | None = None) -> Bunch:
    """The relative location of CT slices (Graf, Kriegel, Schubert, Poelsterl and Cavallaro).

    Each column is scaled to [0, 1] on the training rows, and the location from
    [0, 180] to [0, 1]. A fixed, random 80% of the slices train, 5% validate and 15%
    test. As in the paper, a patient's slices fall in all three parts.
    """
    if path is None:
        folder = Path(get_data_home(), "ct_slices")
        folder.mkdir(exist_ok=True)
        with ZipFile(fetch_file(CT_URL, folder, "ct_slices.zip")) as archive:
            path = archive.extract(CT_FILE, folder)
    X, y = _read_ct_table(_file(path, CT_FILE))
    order = np.random.RandomState(0).permutation(len(y))
    train, val, test = np.split(order, [round(0.8 * len(y)), round(0.85 * len(y))])
    low, high = X[train].min(axis=0), X[train].max(axis=0)
    X = np.clip((X - low) / np.where(high > low, high - low, 1), 0, 1).astype(np.float32)
    return _splits(X, y / 180, train, val, test)
