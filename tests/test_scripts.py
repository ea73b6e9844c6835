"""Every snippet in the docs, every example and every benchmark runs."""

import re
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import fastrbm
from fastrbm import datasets

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text("utf-8")
]
BENCHMARKS = [
    path for path in sorted(ROOT.glob("bench/*.py")) if "__main__" in path.read_text("utf-8")
]


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "bench")
    yield
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets(page, monkeypatch):
    import common

    def few_rows(data):
        return type(data)(**{name: part[:40] for name, part in data.items()})

    monkeypatch.setattr(datasets, "load_mnist", lambda **_: few_rows(common.images(None)))
    monkeypatch.setattr(datasets, "load_20newsgroups", lambda **_: few_rows(common.documents(None)))
    names = {"__name__": "__main__"}
    for snippet in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        exec(compile(snippet, str(page), "exec"), names)
    assert any(hasattr(value, "n_iter_") for value in names.values())


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_examples(path, capsys):
    runpy.run_path(str(path), run_name="__main__")
    first_figure = float(re.search(r"\d+\.\d+", capsys.readouterr().out)[0])
    assert first_figure > (90 if first_figure > 1 else 0.8)  # accuracy in percent, or AUC


@pytest.mark.parametrize("path", BENCHMARKS, ids=lambda path: path.name)
def test_benchmarks(path, monkeypatch, capsys):
    if path.stem in ("matrix", "peers") and not all(map(find_spec, ["torch", "rbms", "learnergy"])):
        pytest.skip("needs the bench extra")
    import common

    monkeypatch.setattr(
        common,
        "race",
        lambda calls, repeats=1: {name: common.timed(call) for name, call in calls.items()},
    )
    monkeypatch.setattr(sys, "argv", [str(path), "--quick"])
    runpy.run_path(str(path), run_name="__main__")
    assert "| --- |" in capsys.readouterr().out


def test_the_reference_lists_every_parameter():
    reference = (ROOT / "docs" / "api.md").read_text("utf-8")
    estimators = [getattr(fastrbm, name) for name in fastrbm.__all__ if "RBM" in name]
    assert [
        name for kind in estimators for name in kind().get_params() if f"`{name}`" not in reference
    ] == []
