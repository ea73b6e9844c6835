import shutil
from pathlib import Path

import pytest
from helpers import python, run_python

import fastrbm
from fastrbm._native import kernels

TESTS = Path(__file__).parent


@pytest.mark.parametrize(
    "name", [name for name in kernels.supported() if name != kernels.selected()]
)
def test_each_instruction_set_agrees_with_the_oracle(name):
    code = """
        import sys, pytest
        from fastrbm._native import kernels
        assert kernels.selected() == sys.argv[1]
        sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", "-k", "not billion", *sys.argv[2:]]))
    """
    files = [TESTS / f"test_{part}.py" for part in ("native", "posterior", "likelihood")]
    assert " passed" in run_python(code, name, *files, FASTRBM_ISA=name)


def test_an_unknown_instruction_set_is_refused():
    assert "runs only" in python("import fastrbm", FASTRBM_ISA="z80").communicate()[0]


def test_show_config(capsys):
    fastrbm.show_config()
    report = capsys.readouterr().out
    for part in f"instruction set: {kernels.selected()}", "OpenMP:", "BLAS:", "threads:":
        assert part in report


def test_an_unbuilt_checkout_says_what_to_do(tmp_path):
    compiled = shutil.ignore_patterns("*.so", "*.pyd")
    shutil.copytree(Path(fastrbm.__file__).parent, tmp_path / "fastrbm", ignore=compiled)
    code = "import sys; sys.path.insert(0, sys.argv[1]); import fastrbm"
    assert "pip install -e ." in python(code, tmp_path).communicate()[0]
