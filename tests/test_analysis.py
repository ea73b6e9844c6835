import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics.pairwise import cosine_similarity

from fastrbm import RBM, SRBM, analysis, plot


@pytest.fixture(scope="module")
def topics():
    """Classes a and b share words 0 to 4; each class has five words of its own."""
    y = np.arange(600) % 4
    chances = np.full((4, 25), 0.05)
    chances[:2, :5] = 0.8
    for label in range(4):
        chances[label, 5 * label + 5 : 5 * label + 10] = 0.5
    X = pd.DataFrame(np.random.default_rng(0).random((600, 25)) < chances[y])
    X.columns, y = [f"$w_{{{i}$" for i in range(25)], np.array(["_a", "$b^$", "c", "d"])[y]
    return SRBM(n_components=40, n_iter=20, random_state=0).fit(X, y), X, y


def test_class_separation_equals_the_pairwise_sum():
    generator = np.random.default_rng(0)
    hidden, y = generator.random((50, 7)), generator.choice([*"abc"], 50)
    expected = (cosine_similarity(hidden) * np.where(y[:, None] == y, 1, -1)).mean()
    assert analysis.class_separation(hidden, y) == pytest.approx(expected)


def test_similar_classes_and_their_words(topics):
    model, X, _ = topics
    similarity = analysis.class_similarity(model) - np.eye(4)
    assert similarity.argmax() in (1, 4)
    assert {name for name, _ in analysis.top_features(model, 5)["d"]} == set(X.columns[20:])
    with pytest.raises(ValueError, match="classifier"):
        analysis.class_similarity(RBM(2, n_iter=1).fit(X))


def test_each_plot_draws_on_the_given_axes_and_keeps_text_as_text(topics):
    model, X, y = topics
    for draw in [
        lambda ax: plot.filters(model, 7, ax=ax),
        lambda ax: plot.samples(model.sample(6, n_steps=2), n_columns=3, ax=ax),
        lambda ax: plot.learning_curve(model, ax=ax),
        lambda ax: plot.class_similarity(model, ax=ax),
        lambda ax: plot.top_features(model, ax=ax),
        lambda ax: plot.embedding(model, X, y, n_rows=40, ax=ax),
    ]:
        ax = plt.subplots()[1]
        assert draw(ax) is ax
        assert ax.has_data()
        ax.figure.savefig(io.BytesIO())  # the names are not valid formulas
        plt.close(ax.figure)
    assert len(ax.get_legend().get_texts()) == 4


def test_the_grid_puts_each_row_in_its_place():
    picture = (
        plot.samples(np.arange(24).reshape(4, 6), shape=(2, 3), n_columns=2).images[0].get_array()
    )
    assert picture[3:, :3].tolist() == [[12, 13, 14], [15, 16, 17]]
    with pytest.raises(ValueError, match="shape"):
        plot.samples(np.ones((2, 6)))
