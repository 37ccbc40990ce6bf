"""The docs, the packaging and the direction of imports."""

import ast
import os
import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import nbformat
import pandas as pd
import pytest
import yaml
from hatchling.build import build_wheel
from packaging.requirements import Requirement

from zslcore.course.studies import STUDIES
from zslcore.experiments.recorded import recorded
from zslcore.experiments.rows import means, pick

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text("utf-8")
# A module may import only from its own layer and those before it.
LAYERS = [
    "storage validation parallel numerics logistic metrics", "svm svm_solver features tagging recognition", "readers",
    "datasets", "experiments", "own_data course plots cli",
]  # fmt: skip


def run_examples(page):
    namespace = {}
    for code in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        exec(code, namespace)
    return namespace


def test_the_readme_example_runs():
    assert run_examples(ROOT / "README.md")["chances"].shape == (294, 1)


@pytest.mark.parametrize("dataset", ["voc", "miniplaces", "ucmerced"])
def test_the_readme_gives_the_recorded_figures_of_its_first_command(dataset):
    figures = means(pick(recorded("tagger_models"), dataset=dataset, features="siglip2"), "method", "metric")
    own, ours, answered = (figures.loc[name] for name in ("The model's scores", "ZeroShotTagger", "After answers"))
    assert "-p features siglip2" in README
    assert f"| {own['mAP']:.1f} | **{ours['mAP']:.1f}** | **{ours['F1']:.1f}** | {answered['F1']:.1f} |" in README


def test_the_readme_gives_the_recorded_figures_of_the_papers_setting():
    counts = pick(recorded("tagger.miniplaces"), metric="mAP", condition="ground truth")
    studies = [recorded("sp_zsr.cub_standard"), recorded("classifier.cub_standard")]
    birds = pick(pd.concat(studies), metric="accuracy over images")
    for rows, methods in [
        (counts, ["Reg P&N Dice", "ZeroShotTagger", "Supervised kernel ridge"]),
        (birds, ["BL-ZSL + SP-ZSR", "ZeroShotClassifier", "Supervised SVM"]),
    ]:
        assert "| {:.1f} | **{:.1f}** | {:.1f} |".format(*means(rows, columns="metric").iloc[:, 0][methods]) in README


def test_every_results_file_has_a_study():
    assert {path.stem for path in ROOT.glob("data/results/*.csv")} == {*STUDIES, "papers", "peers"}


def test_the_environment_and_the_pins_follow_pyproject():
    wanted = [
        Requirement(line) for line in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    ]
    listed = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    lines = [*listed[:-1], *listed[-1]["pip"]]
    conda = dict(re.split("-base=|-core=|==?", line) for line in lines if "=" in line)
    pins = dict(re.findall(r"^([\w-]+)==(\S+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE))
    assert set(conda) - {"python"} == {need.name for need in wanted}
    assert all(conda[need.name] in need.specifier and pins[need.name] in need.specifier for need in wanted)


def imports_in(source):
    found = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ImportFrom))
    return [node for node in found if node.module.startswith("zslcore.")]


def test_imports_run_one_way():
    methods, data = 1, (2, 3)
    rank = {name: index for index, layer in enumerate(LAYERS) for name in layer.split()}
    for path in ROOT.glob("zslcore/**/[!_]*.py"):
        own = path.relative_to(ROOT / "zslcore").parts[0].removesuffix(".py")
        for node in imports_in(path.read_text("utf-8")):
            used = node.module.split(".")[1]
            assert rank[used] <= rank[own], f"{path} imports {node.module}"
            assert rank[own] not in data or rank[used] != methods, f"{path} imports {node.module}"
            is_a_papers = path.parent.name in ("tagging", "recognition")
            assert not (is_a_papers and re.search(r"\.(tagger|classifier|rivals)\.", node.module)), path
            assert own not in ("tagging", "recognition") or used not in ("features", "storage")


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_chapter_imports_from_zslcore_and_at_most_one_inner_module(path):
    code = "\n".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code")
    assert len({node.module for node in imports_in(code)}) <= 1


def test_the_examples_of_the_protocols_run(capsys):
    run_examples(ROOT / "docs/protocols.md")
    printed = capsys.readouterr().out
    assert r"\multicolumn{3}{c}{generalized}" in printed and "\nBL-ZSL & " in printed


def test_the_wheel_runs_outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    zipfile.ZipFile(tmp_path / build_wheel(str(tmp_path))).extractall(tmp_path / "installed")
    code = (
        "from zslcore import cli; assert 'installed' in cli.__file__; exit(cli.main(['run', '06', '08', '-o', 'out']))"
    )
    subprocess.run(
        [sys.executable, "-c", code],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "installed")},
        check=True,
    )
    assert (tmp_path / "out/06_paper_results.html").exists() and (tmp_path / "out/08_from_names.html").exists()


def test_the_sweep_ends_in_one_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_examples(ROOT / "docs/running.md")["summary"].shape == (9, 2)
