import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.utils import Bunch

from fastrbm import datasets

CT_LINES = ["patientId,value0,value1,reference"] + [
    f"{i // 5},{i / 20},-0.25,{i * 9}" for i in range(20)
]


def test_mnist_from_a_folder_and_from_the_fetcher(tmp_path, monkeypatch):
    X, y = np.random.default_rng(0).integers(0, 256, (70, 784), np.uint8), np.arange(70) % 10
    np.savez(tmp_path / "mnist.npz", X_train=X[:60], y_train=y[:60], X_test=X[60:], y_test=y[60:])
    monkeypatch.setattr(datasets, "fetch_openml", lambda *_, **__: (X.astype(float), y.astype(str)))
    for data in datasets.load_mnist(tmp_path), datasets.load_mnist():
        assert_allclose(data.X_val, X[50:60] / 255, rtol=1e-6)
        assert_array_equal(data.y_test, y[60:])
    assert_array_equal(datasets.load_mnist(tmp_path, binarize=True).X_train, X[:50] >= 128)


def test_newsgroups_keep_the_most_frequent_training_words(tmp_path, monkeypatch):
    counts = {"train": np.tile([1, 0, 3], (20, 1)), "test": np.tile([0, 9, 2], (4, 1))}
    words, parts = np.array(["aa", "bb", "cc"]), {}
    for name, dense in counts.items():
        X = sparse.csr_array(dense)
        parts |= {f"{name}_{part}": getattr(X, part) for part in ("data", "indices", "indptr")}
        parts[f"y_{name}"] = np.arange(len(dense)) % 2
    np.savez(tmp_path / "20news.npz", vocabulary=words, target_names=["x", "y"], **parts)

    def fetch(subset, **_):
        texts = [" ".join(np.repeat(words, row)) for row in counts[subset]]
        return Bunch(data=texts, target=parts[f"y_{subset}"], target_names=["x", "y"])

    monkeypatch.setattr(datasets, "fetch_20newsgroups", fetch)
    for path in tmp_path / "20news.npz", None:
        data = datasets.load_20newsgroups(path, n_words=2)
        assert data.feature_names.tolist() == ["cc", "aa"]
        assert (len(data.y_train), len(data.y_val)) == (17, 3)
        assert data.X_test.toarray().tolist() == [[1, 0]] * 4
        data = datasets.load_20newsgroups(path, n_words=1, stop_words={"cc"})
        assert data.feature_names.tolist() == ["aa"]
        with pytest.raises(ValueError, match="stop list"):
            datasets.load_20newsgroups(path, stop_words="cc")


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(CT_LINES),
        "\ufeff" + "\r\n".join(CT_LINES).upper().replace(",", ";") + "\r\n;;;\r\n\r\n",
        "\n\n".join(CT_LINES).replace(",", "\t"),
    ],
)
def test_ct_slices(text, tmp_path):
    (tmp_path / datasets.CT_FILE).write_bytes(text.encode())
    data = datasets.load_ct_slices(tmp_path)
    assert [len(data[f"y_{part}"]) for part in ("train", "val", "test")] == [16, 1, 3]
    assert_allclose(np.sort(np.r_[data.y_train, data.y_val, data.y_test]), np.arange(20) / 20)
    assert_allclose(
        data.X_train[:, 0], (data.y_train - data.y_train.min()) / np.ptp(data.y_train), atol=1e-6
    )


def test_ct_slices_from_the_fetcher(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "ct.zip", "w") as archive:
        archive.writestr(datasets.CT_FILE, "\n".join(CT_LINES))
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path))
    monkeypatch.setattr(datasets, "fetch_file", lambda *_: tmp_path / "ct.zip")
    assert datasets.load_ct_slices().X_train.shape == (16, 2)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (CT_LINES[1:], "first line"),
        *(([*CT_LINES, last], "Line 22") for last in ("1,0,5,0,9", "Total,1,1,9", "1,inf,0,9")),
    ],
)
def test_a_bad_ct_file_is_named(lines, message, tmp_path):
    (tmp_path / "ct.csv").write_text("\n".join(lines))
    with pytest.raises(ValueError, match=message):
        datasets.load_ct_slices(tmp_path / "ct.csv")
