import json
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pandas as pd
import papermill
import pytest

from zslcore import Report, pick, plots, recorded
from zslcore.cli import main
from zslcore.course.chapters import find_chapter
from zslcore.course.folders import claim_for_chapter, claim_for_command
from zslcore.course.parameters import check, convert
from zslcore.course.studies import STUDIES
from zslcore.experiments.recorded import chosen_studies, read_results, reproduce
from zslcore.storage import bundled

TARGET = re.compile(r"\]\((?!http)([^)#\s]+\.\w+)[)#]")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("cotsa", "Did you mean costa?"),
        ("costa -p datset cub", "Did you mean dataset?"),
        ("costa -p dataset miniplace", "Did you mean miniplaces?"),
        ("costa -p dataset cub", "needs a data set with many labels"),
        ("costa -p seed 1.5", "seed must be a whole number"),
        ("costa -p features fischer", "Did you mean fisher?"),
        ("costa -p features sigilp", "Did you mean siglip?"),
        ("04 -p lambda_s -1", "lambda_s must be a number from 0 up"),
        ("04 -p lambda_t lots", "lambda_t must be a number"),
        ("07 -p estimate perhaps", "estimate must be True or False"),
        ("07 -p predict nowhere", "nowhere does not exist"),
        ("04 -f absent.yaml", "absent.yaml"),
    ],
)
def test_bad_arguments_stop_before_any_kernel(arguments, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["run", *arguments.split()]) == 1
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_values_take_their_defaults_types(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "2024").mkdir()
    assert convert("estimate", "false", True) is False and convert("seed", "3", 0) == 3
    assert convert("dataset", "2024", "scenes") == str(tmp_path / "2024")


def test_plain_papermill_is_checked_too(tmp_path):
    with pytest.raises(papermill.PapermillExecutionError, match="Did you mean seed"):
        papermill.execute_notebook(find_chapter("07").path, tmp_path / "out.ipynb", {"sed": 1}, progress_bar=False)
    with pytest.raises(ValueError, match="True or False"):  # papermill passes this word as text
        Report("lesson", {"estimate": "false", "output_dir": None})


@pytest.mark.parametrize(
    ("text", "default", "value"),
    [
        ("4", 1, 4), ("4", 0.5, 4), ("1e-3", 0.5, 0.001), ("-2.5", None, -2.5), ("none", None, None),
        ("007", "a", "007"),
        ("word", None, "word"), ("[1, 2]", (8,), [1, 2]), (["a", "b"], ["c"], ["a", "b"]), (["1", "2"], [8], [1, 2]),
    ],
)  # fmt: skip
def test_a_teachers_parameter_takes_its_defaults_type(text, default, value):
    assert convert("mine", text, default) == value
    check("mine", value, default)


@pytest.mark.parametrize(("text", "default"), [("four", 1), ("1.5", 1), ("big", 0.5), ("perhaps", True)])
def test_a_teachers_parameter_of_the_wrong_type_is_refused(text, default):
    with pytest.raises(ValueError, match="mine must be"):
        check("mine", convert("mine", text, default), default)


@pytest.mark.parametrize("features", ["siglip", "siglip2", "none", "google/siglip", "resnet18"])
def test_models_names_are_not_taken_for_misspellings(features):
    check("features", convert("features", features, None))


@pytest.fixture
def lesson(tmp_path):
    """A teacher's notebook, with a parameter of their own. It fails when that is 0."""
    parameters = nbformat.v4.new_code_cell("shots = 1\noutput_dir = None", metadata={"tags": ["parameters"]})
    work = (
        "import pandas as pd\nfrom zslcore import Report\n"
        "Report('lesson', globals()).save(pd.DataFrame({'shots': [shots]}), f'results/{shots}.txt')\n"
        "if not shots:\n    raise ValueError('There are no examples.')"
    )
    notebook = nbformat.read(find_chapter("00").path, 4)
    notebook.cells = [nbformat.v4.new_markdown_cell("# Lesson\n$x^2$"), parameters, nbformat.v4.new_code_cell(work)]
    notebook.metadata.kernelspec.name = "conda-env-of-another-machine"
    nbformat.write(notebook, tmp_path / "lesson.ipynb")
    return tmp_path / "lesson.ipynb"


def test_a_failed_run_says_why_and_its_folder_serves_again_until_one_finishes(lesson, tmp_path, capsys):
    out = tmp_path / "out"
    command = ["run", str(lesson), "-o", str(out), "-p", "shots"]
    assert main([*command, "0"]) == 1
    message = capsys.readouterr().err
    assert "lesson stopped. There are no examples." in message and not re.search("import|cell|Error", message)

    (out / "my notes.txt").write_text("mine")
    assert main([*command, "4"]) == 0
    assert json.loads((out / "parameters/lesson.json").read_text()) == {"shots": 4}
    assert (out / "results/4.txt").exists() and (out / "my notes.txt").exists() and not (out / "run-2").exists()
    assert "<msup>" in (out / "lesson.html").read_text("utf-8")

    assert main([*command, "5"]) == 1 and "never overwrites" in capsys.readouterr().err


def test_a_running_commands_folder_is_refused_and_a_killed_ones_is_not(tmp_path):
    code = (
        "import pathlib, sys; from zslcore.course.folders import claim_for_command\n"
        "with claim_for_command(pathlib.Path(sys.argv[1])) as folder:\n"
        "    (folder / 'results.csv').touch(); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, tmp_path], **pipes) as other:
        other.stdout.readline()
        with pytest.raises(FileExistsError, match="still writing"), claim_for_command(tmp_path):
            pass
        other.kill()
        other.wait()

    with claim_for_command(tmp_path) as folder:
        assert folder == tmp_path


def test_no_run_takes_anothers_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with claim_for_command(None) as first, claim_for_command(None) as second:
        assert first != second and (first / ".started").is_dir()

    # Plain papermill's runs, as any release leaves them.
    assert [claim_for_chapter(Path("plain"), "02_costa") for _ in "ab"] == [Path("plain"), Path("plain/run-2")]
    with pytest.raises(FileExistsError, match="never overwrites"), claim_for_command(Path("plain")):
        pass


def test_results_are_compared_only_with_a_stored_run_of_the_same_parameters(capsys):
    stored = read_results(bundled("notebooks/expected/04_sp_zsr.csv"))
    for changes, shift, verdict in [
        ({}, 0, f"{len(stored)} of {len(stored)} results"),
        ({"scheduler": None}, 3, f"0 of {len(stored)} results"),
        ({"seed": 1}, 3, "There is no stored run"),
        ({"lambda_s": 3}, 3, "There is no stored run"),
    ]:
        parameters = find_chapter("04").defaults | changes
        report = Report("04_sp_zsr", parameters | {"In": ["\n".join(f"{name} = 0" for name in parameters)]})
        report.record(stored.assign(value=stored["value"] + shift))
        report.check(tolerance=2)
        assert capsys.readouterr().out.startswith(verdict)


def chapter_4(**changes):
    parameters = find_chapter("04").defaults | changes
    namespace = parameters | {"In": ["\n".join(f"{name} = 0" for name in parameters)]}
    return namespace, Report("04_sp_zsr", namespace), read_results(bundled("notebooks/expected/04_sp_zsr.csv"))


def test_a_changed_parameter_starts_a_new_run(tmp_path, capsys):
    namespace, report, stored = chapter_4(output_dir=str(tmp_path))
    report.record(stored)
    report.record(stored)  # the cell runs again
    report.check(2)
    assert capsys.readouterr().out.startswith(f"{len(stored)} of {len(stored)} results")

    namespace["seed"] = 1
    report.record(stored.assign(value=0.0))
    report.check(2)
    assert capsys.readouterr().out.startswith("There is no stored run")
    for folder, seed, total in [(tmp_path, 0, stored["value"].sum()), (tmp_path / "run-2", 1, 0)]:
        assert json.loads((folder / "parameters/04_sp_zsr.json").read_text())["seed"] == seed
        assert read_results(folder / "results.csv")["value"].sum() == total

    namespace["seed"] = -1
    with pytest.raises(ValueError, match="seed must be"):
        report.record(stored)


def test_a_metric_can_have_a_tolerance_of_its_own(capsys):
    _, report, stored = chapter_4()
    report.record(stored.assign(value=stored["value"] + 1))
    report.check(2, by_metric={"precision": 0.5})
    assert capsys.readouterr().out.startswith(f"{(stored['metric'] != 'precision').sum()} of {len(stored)} results")


def test_a_run_replaces_only_one_on_the_same_data(tmp_path):
    def folder(dataset):
        return Report("lesson", {"dataset": dataset, "output_dir": tmp_path}, replace=True).folder

    assert [folder(name) for name in ("scenes", "cub", "scenes", "cub")] == [tmp_path, tmp_path / "run-2"] * 2


def test_a_moved_slider_leaves_its_picture_in_the_notebook(monkeypatch):
    shown, figures = [], {}
    handle = SimpleNamespace(update=shown.append)
    monkeypatch.setattr("zslcore.course.report.display", lambda thing, **_: shown.append(thing) or handle)
    report = Report("lesson", {"output_dir": None})
    report.slider(lambda value: figures.setdefault(value, plots.new()[0]), "β", [1, 2], 1, "Lines.")

    slider, live, _ = shown[0].children
    slider.value = 2
    assert [figure.get_suptitle() for figure in figures.values()] == ["β = 1", "β = 2"]
    assert live.outputs[0]["metadata"]["image/png"]["alt"] == shown[-1].alt == "Lines. Here β = 2."


def test_saved_tables_open_in_a_spreadsheet(tmp_path):
    Report("lesson", {"output_dir": tmp_path}).save(pd.DataFrame({"猫": ["=1+1"]}), "table.csv")
    assert (tmp_path / "table.csv").read_text("utf-8").split() == ["\ufeff猫", "'=1+1"]


def test_many_panels_stand_two_across():
    figure = plots.bars(pd.DataFrame([[1, 2, 3, 4, None]], ["Dice"], list("abcde"), float), "mAP")
    assert [axis.get_subplotspec().colspan.start for axis in figure.axes] == [0, 1, 0, 1, 0]
    assert [axis.texts[0].get_text() for axis in figure.axes] == ["1.0", "2.0", "3.0", "4.0", ""]


@pytest.mark.parametrize("solutions", [True, False])
def test_copied_notebooks_keep_their_exercises_pictures_and_links(tmp_path, solutions):
    assert main(["notebooks", str(tmp_path), *["--no-solutions"] * (not solutions)]) == 0
    assert main(["notebooks", str(tmp_path)]) == 1

    cells = [cell for path in tmp_path.glob("*.ipynb") for cell in nbformat.read(path, 4).cells]
    exercises = [cell.source for cell in cells if "exercise" in cell.metadata.get("tags", [])]
    assert len(exercises) > 10 and all(("<summary>Solution" in source) == solutions for source in exercises)
    assert all("assert" in source for source in exercises)

    links = [(cell, link) for cell in cells if cell.cell_type == "markdown" for link in TARGET.findall(cell.source)]
    assert {"docs/your-own-data.md", "attachment:02_costa.png"} <= {link for _, link in links}
    for cell, link in links:
        assert link.removeprefix("attachment:") in cell.get("attachments", {}) or (tmp_path / link).exists()
    for guide in tmp_path.glob("docs/*.md"):
        assert all((guide.parent / link).exists() for link in TARGET.findall(guide.read_text("utf-8")))


def test_reproduce_keeps_what_it_finished_before_an_interruption(cache, tmp_path):
    calls, stored = [], recorded("few_shot")[:1]

    def study():
        calls.append(1)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return [stored.assign(value=len(calls))]

    studies = chosen_studies({"a.x": study, "a.y": study, "ab": None}, ["a"])
    with pytest.raises(KeyboardInterrupt):
        reproduce(studies, tmp_path / "run")
    assert {path.name: pd.read_csv(path)["value"].item() for path in tmp_path.glob("run/*")} == {"a.x.csv": 1}


def test_reproduce_leaves_the_recorded_figures_and_prints_them_beside_its_own(cache, tmp_path, monkeypatch, capsys):
    before = recorded("few_shot")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(STUDIES, "few_shot", lambda: [before.assign(value=12.34)])
    assert main(["reproduce", "few_shot"]) == 0

    alone = pick(before, method="Prior", condition="0 positives")["value"].item()
    assert re.search(rf"Prior +mAP +{alone:.1f} +12.3\n", capsys.readouterr().out)
    assert recorded("few_shot").equals(before) and len(list(tmp_path.glob("runs/*/few_shot.csv"))) == 1


def test_the_command_starts_without_numpy():
    code = "import sys, zslcore.cli, zslcore.course.runner; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_job_on_ones_own_files_is_read_aloud_and_summed_up_in_words(tmp_path, photos, cache, capsys):
    rows = [f"img{i},{i % 2},{int(i % 3 == 0)}" for i in range(12)]
    (photos / "labels.csv").write_text("\n".join(["image,=1+1,$\\bad$", *rows]))
    (tmp_path / "run.yaml").write_text(f"dataset: {photos}\nestimate: false\n")
    command = ["run", "your_own_data", "-f", str(tmp_path / "run.yaml"), "-o", str(tmp_path / "out")]

    (photos / "new_labels.txt").write_text("sink: stove, tap\n")
    assert main(command) == 1 and not (tmp_path / "out").exists()
    assert re.search("stove.*tap", capsys.readouterr().err, re.DOTALL)

    (photos / "new_labels.txt").write_text("<b>$5: =1+1\n")
    assert main(command) == 0
    read, outcome = capsys.readouterr().out.split("07_your_own_data: ")
    assert "=1+1" in read and "<b>$5" in outcome and not re.search("SUB|ZS75|derived", outcome)
    assert "<b>$5" not in (tmp_path / "out/07_your_own_data.html").read_text("utf-8")
    assert len(pd.read_csv(tmp_path / "out/predictions.csv")) == 12
