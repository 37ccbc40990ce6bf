import json
import subprocess
import sys

import numpy as np
import pandas as pd
import papermill
import pytest

from zslcore.cli import main
from zslcore.course.chapters import find_chapter
from zslcore.course.parameters import convert
from zslcore.experiments.recorded import reproduce


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("cotsa", "Did you mean costa?"),
        ("costa -p datset cub", "Did you mean dataset?"),
        ("costa -p dataset miniplace", "Did you mean miniplaces?"),
        ("costa -p dataset cub", "needs a data set with many labels"),
        ("costa -p seed 1.5", "seed must be a whole number"),
        ("costa -p features fischer", "Did you mean fisher?"),
        ("07 -p estimate perhaps", "estimate must be True or False"),
        ("07 -p predict nowhere", "nowhere does not exist"),
        ("04 -p scheduler localhost", "tcp://"),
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


@pytest.mark.parametrize(
    ("parameters", "message"), [({"estimate": "false"}, "True or False"), ({"sed": 1}, "Did you mean seed")]
)
def test_plain_papermill_is_checked_too(tmp_path, parameters, message):
    with pytest.raises(papermill.PapermillExecutionError, match=message):
        papermill.execute_notebook(find_chapter("07").path, tmp_path / "out.ipynb", parameters, progress_bar=False)


def test_own_tagging_run_keeps_names_as_text_and_is_never_overwritten(tmp_path, photos, cache, capsys):
    pd.DataFrame({"=1+1": np.arange(12) % 2, "$\\bad$": np.arange(12) % 3 == 0}, [f"img{i}" for i in range(12)]).to_csv(
        photos / "labels.csv"
    )
    (photos / "new_labels.txt").write_text("<b>$5: =1+1\n")
    (tmp_path / "run.yaml").write_text(f"dataset: {photos}\npredict: {photos / 'photos'}\n")
    command = ["run", "your_own_data", "-f", str(tmp_path / "run.yaml"), "-o", str(tmp_path / "out")]
    assert main(command) == 0
    predictions = pd.read_csv(tmp_path / "out/predictions.csv")
    assert len(predictions) == 12 and list(predictions) == ["image", "prediction", "<b>$5", "$\\bad$", "'=1+1"]
    assert "<b>$5" not in (tmp_path / "out/07_your_own_data.html").read_text("utf-8")
    assert (tmp_path / "out/figures/07_gallery_1.png").exists()
    assert main(command) == 1 and "never overwrites" in capsys.readouterr().err


def test_own_recognition_run_from_features(tmp_path, recognition, capsys):
    (folder := tmp_path / "birds").mkdir()
    np.save(folder / "features.npy", recognition.X)
    np.save(tmp_path / "new.npy", recognition.X_test)
    pd.DataFrame({"id": range(600), "class": recognition.y}).to_csv(folder / "labels.csv", index=False)
    recognition.attributes[:24].to_csv(folder / "attributes.csv")
    recognition.attributes[24:].iloc[:, ::-1].to_excel(tmp_path / "new.xlsx")
    given = {
        "dataset": folder,
        "predict": tmp_path / "new.npy",
        "new_labels": tmp_path / "new.xlsx",
        "generalized": "false",
    }
    assert (
        main(
            ["run", "07", *(str(word) for pair in given.items() for word in ("-p", *pair)), "-o", str(tmp_path / "out")]
        )
        == 0
    )
    assert np.mean(pd.read_csv(tmp_path / "out/predictions.csv")["prediction"] == recognition.truth) > 0.8
    assert "Held-out classes" in capsys.readouterr().out


def test_a_failing_notebook_says_which_cell_and_why(tmp_path, photos, capsys):
    assert main(["run", "07", "-p", "dataset", str(photos), "-o", str(tmp_path / "out")]) == 1
    message = capsys.readouterr().err
    assert "failed in cell [4]" in message and "has no label table" in message and "Traceback" not in message


def test_notebooks_are_copied_with_or_without_solutions(tmp_path):
    assert main(["notebooks", str(tmp_path / "a")]) == main(["notebooks", str(tmp_path / "b"), "--no-solutions"]) == 0
    texts = [json.dumps(json.loads((tmp_path / folder / "02_costa.ipynb").read_bytes())) for folder in "ab"]
    assert [text.count("<summary>Solution") for text in texts] == [3, 0] and all("**3.**" in text for text in texts)
    assert main(["notebooks", str(tmp_path / "a")]) == 1


def test_reproduce_resumes_after_an_interruption(cache, tmp_path):
    calls = []

    def study():
        calls.append(1)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return [pd.DataFrame({"value": [len(calls)]})]

    studies = {"a.x": study, "a.y": study}
    with pytest.raises(KeyboardInterrupt):
        reproduce(studies, [], tmp_path)
    for expected in ([1, 3], [4, 5]):  # the second run resumes, and the third starts afresh
        reproduce(studies, ["a"], tmp_path)
        assert [pd.read_csv(tmp_path / f"{name}.csv")["value"].item() for name in studies] == expected


def test_the_command_starts_without_numpy():
    code = "import sys, zslcore.cli, zslcore.course.runner; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
