"""The job behind notebook 07, its saved model, and `zslcore predict`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.base import clone

from zslcore import Cooccurrence, FisherVectors, ImageTextFeatures, load_model, read_job
from zslcore.cli import main
from zslcore.own_data.estimate import _accuracy_range
from zslcore.own_data.reading import check_job

STORED = Path(__file__).parent / "stored_models"
# Each thing lights one of an image's twelve stripes.
THINGS = ["sea", "sand", "road", "car", "tree", "boat", "雪", "cow", "barn", "hill", "tent", "wall"]
SCENES = [["sea", "sand", "boat"], ["road", "car"], ["tree", "雪", "hill"], ["cow", "barn", "tree"]]
KNOWN = ["sea", "sand", "road", "car", "tree", "barn"]


def draw(path, things, rng):
    stripes = 40 + 150 * np.isin(THINGS, things) + rng.normal(0, 20, 12)
    pixels = np.repeat(stripes, 4) + rng.normal(0, 5, (48, 48))
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path)


def draw_scenes(folder, n, seed):
    rng = np.random.default_rng(seed)
    shown = {f"img{i:03}.png": [thing for thing in SCENES[i % 4] if rng.random() < 0.8] for i in range(n)}
    for name, things in shown.items():
        draw(folder / name, things, rng)
    return pd.DataFrame([np.isin(THINGS, things) for things in shown.values()], list(shown), THINGS).astype(int)


@pytest.fixture(autouse=True)
def small_models(monkeypatch, cache, striped_model):
    """An image-text model for the striped images, which needs no download, and a small vocabulary."""
    striped_model(THINGS)
    encoders = {"siglip": ImageTextFeatures(), "fisher": FisherVectors(8, 4, bin_sizes=(4,), n_descriptors=2000)}
    monkeypatch.setattr("zslcore.experiments.loading.make_encoder", lambda features, *_: clone(encoders[features]))


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "photos"


@pytest.fixture
def truth(folder):
    """120 images, with a table of the known labels."""
    table = draw_scenes(folder, 120, 0)
    table[KNOWN].rename_axis("image").to_csv(folder / "labels.csv")
    return table


def fitted(folder, **parameters):
    job = read_job(folder, **{"features": "siglip"} | parameters)
    job.encode()
    job.fit()
    return job


def tags(table, label):
    return table.set_index("image")["prediction"].fillna("").str.split("; ").map(lambda found: label in found)


@pytest.mark.parametrize("annotated", [120, 80, 0])
def test_names_are_a_whole_job_on_the_whole_collection(folder, truth, annotated):
    truth[KNOWN][:annotated].rename_axis("image").to_csv(folder / "labels.csv")
    if not annotated:
        (folder / "labels.csv").unlink()
    job = fitted(folder, new_names="雪, boat")
    table = job.predict().table()

    assert sorted(table["image"]) == list(truth.index) and list(table)[:4] == ["image", "prediction", "雪", "boat"]
    for label in ("雪", "boat"):
        assert (tags(table, label) == truth[label]).mean() > 0.85
    assert ("no estimate" in job.estimate().text) == (not annotated)


def test_marked_images_keep_their_answers_and_their_label_stays_first(folder, truth):
    # Both answers are wrong, and the second one corrects the table.
    no_boat, sea = truth["boat"].idxmin(), truth["sea"].idxmax()
    (folder / "answers.csv").write_text(f"Image;Label;Answer\n{no_boat};Boat;yes\n{sea};sea;no\n")
    table = fitted(folder, new_names=["cow", "boat"]).predict().table()

    assert list(table)[2:4] == ["cow", "boat"]
    assert tags(table, "boat")[no_boat] and table.set_index("image").loc[no_boat, "boat"] == 1
    assert tags(table, "sea").eq(truth["sea"]).sum() == 119 and not tags(table, "sea")[sea]


def test_a_label_like_a_formula_or_a_tag_stays_text(folder, truth, tmp_path):
    (folder / "new_labels.txt").write_text("=1+1: sea, sand\n<b>雪: tree, not barn\n", "utf-8")
    job = fitted(folder, features="fisher")
    job.answer("=1+1", 1, 1)
    job.save(job.predict(), tmp_path / "out")

    assert read_job(folder).Y["=1+1"].dropna().to_dict() == {1: 1}
    assert (tmp_path / "out/predictions.csv").read_bytes().startswith("\ufeffimage,prediction,'=1+1,<b>雪,".encode())
    gallery = (tmp_path / "out/gallery.html").read_text("utf-8")
    assert "&lt;b&gt;雪" in gallery and "<b>雪" not in gallery


def test_a_stated_prevalence_is_used_and_shown(folder, truth, tmp_path):
    (folder / "new_labels.txt").write_text("boat (60%): sea\nhill (10%): tree\n")
    job = fitted(folder, prevalence="Boat: 20%")
    job.estimate()
    job.save(job.predict(), tmp_path / "out")

    assert job.prevalence == {"boat": 0.2, "hill": 0.1}
    summary = (tmp_path / "out/summary.txt").read_text("utf-8")
    assert "stated prevalence" in summary
    assert not any(word in summary for word in ("SUB", "ZS75", "derived", "mAP"))


@pytest.mark.parametrize(
    ("files", "parameters", "message"),
    [
        ({}, {"new_names": "boat, cow"}, "'boat', 'cow'.*-p features siglip"),
        ({}, {"new_names": "no boat", "features": "siglip"}, "no boat"),
        ({}, {"new_names": "sea", "features": "siglip"}, "No new label is left"),
        (
            {"captions.txt": "a road\nthe sea\n"},
            {"new_labels": "captions.txt", "new_names": '["boat","cow"]'},
            "No new label is left",
        ),
        ({"new_labels.txt": "boat: see\ncow: bran, gras\n"}, {}, "(?s)'see'.*'bran'.*'gras'"),
        ({"new_labels.txt": "sea: sand\n"}, {}, "already annotated"),
        ({}, {"new_names": [f"thing {i}" for i in range(1495)], "features": "siglip"}, "limit of 1,500"),
        ({"new_labels.txt": "boat: sea\n"}, {"prevalence": "bout: 5%"}, "'bout'"),
        ({"new_labels.txt": "boat: sea\n"}, {"prevalence": "boat: 5"}, "0% to 100%"),
        ({"answers.csv": "image,label,answer\nimg001.png,boat,perhaps\n"}, {}, "row 2.*perhaps"),
        ({"answers.csv": "img001.png,boat,yes\n"}, {}, "header"),
        ({"empty/notes.txt": ""}, {"predict": "empty"}, "no images to predict"),
    ],
)
def test_faults_are_found_before_any_feature(folder, truth, cache, monkeypatch, files, parameters, message):
    monkeypatch.chdir(folder)
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)

    with pytest.raises(ValueError, match=message):
        check_job({"dataset": str(folder), "scheduler": None} | parameters)
    assert not (cache / "features").exists()


def test_captions_are_counted_once_and_an_unmentioned_name_is_reported(folder, truth, tmp_path, monkeypatch):
    (tmp_path / "captions.txt").write_text("\n".join(" and ".join(row.index[row == 1]) for _, row in truth.iterrows()))
    calls, count = [], Cooccurrence.from_texts
    monkeypatch.setattr(Cooccurrence, "from_texts", lambda *given: calls.append(1) or count(*given))
    parameters = {"new_labels": tmp_path / "captions.txt", "new_names": "boat, tent", "features": "fisher"}

    assert any("Not scored" in line and "'tent'" in line for line in check_job({"dataset": folder} | parameters))
    calls.clear()
    job = fitted(folder, **parameters)
    assert "the same captions" in job.estimate().text
    assert len(calls) == 1 and job.new == ["boat"]


@pytest.mark.parametrize(
    ("text", "alike"),
    [
        ("label,total,sea,sand,road\nboat,20,17,15,0\n", "names 3 of"),
        ('label,description\nboat,"sea, not road"\n', "names 2 of"),
        (None, "same hit counts"),
    ],
)
def test_each_kind_of_evidence_is_estimated_in_its_own_way(folder, truth, text, alike):
    counted = truth[[*KNOWN, "boat"]]
    (folder / "new_labels.csv").write_text(text or (counted.T @ counted).to_csv())
    job = fitted(folder)
    estimate = job.estimate()

    score = estimate.rows.set_index("method")["value"]
    assert alike in estimate.text and score["Held-out labels"] > score["Chance"] + 20
    assert (tags(job.predict().table(), "boat") == truth["boat"]).mean() > 0.8


def test_a_large_collection_is_estimated_on_a_sample(folder, truth, monkeypatch):
    (folder / "new_labels.txt").write_text("boat: sea, not road")
    job = fitted(folder)
    monkeypatch.setattr("zslcore.own_data.estimate.MOST_IMAGES", len(truth) // 2)
    estimate = job.estimate()

    n_tested = int(estimate.text.split("Tested on ")[1].split()[0])
    score = estimate.rows.set_index("method")["value"]
    assert 0 < n_tested < (~job.data.train).sum() and score["Known labels"] > 90


def test_predicted_images_and_earlier_runs_are_not_training_data(folder, truth):
    draw_scenes(folder / "later", 8, 1)
    draw_scenes(folder / "out" / "figures", 2, 2)
    (folder / "out" / ".started").mkdir()
    job = fitted(folder, new_names="boat", predict=folder / "later")
    assert job.collection.ids == list(truth.index) and len(job.predict().table()) == 8


@pytest.mark.parametrize("features", ["fisher", "siglip"])
def test_the_saved_model_needs_no_training_data(folder, truth, tmp_path, cache, features):
    draw_scenes(tmp_path / "later", 8, 1)
    (folder / "new_labels.txt").write_text("boat: sea, sand\n")
    job = fitted(folder, features=features, predict=tmp_path / "later")
    job.save(job.predict(), tmp_path / "run")
    shutil.rmtree(folder), shutil.rmtree(cache)

    assert main(["predict", str(tmp_path / "run"), str(tmp_path / "later"), "-o", str(tmp_path / "later.csv")]) == 0
    assert (tmp_path / "later.csv").read_bytes() == (tmp_path / "run/predictions.csv").read_bytes()
    one = load_model(tmp_path / "run").predict([tmp_path / "later/img003.png"])
    assert one["boat"].item() == pytest.approx(pd.read_csv(tmp_path / "later.csv")["boat"][3], abs=1e-3)


def test_a_saved_model_matches_features_by_their_headings(tmp_path, folder, tagging):
    folder.mkdir()
    X = pd.DataFrame(tagging.X).add_prefix("f")
    X.to_csv(folder / "features.csv", index=False)
    tagging.Y.to_csv(folder / "labels.csv", index=False)
    fitted(folder).model.save(tmp_path / "run")

    later = pd.DataFrame(tagging.X_test[:5].round(3), columns=X.columns)
    later.iloc[:, ::-1].to_csv(tmp_path / "later.csv", index=False, float_format="%.4f")
    model = load_model(tmp_path / "run")
    for reordered in (tmp_path / "later.csv", later.iloc[:, ::-1]):
        pd.testing.assert_frame_equal(model.predict(reordered), model.predict(later.to_numpy()), atol=1e-3)


def draw_classes(folder, classes, n, seed=0):
    rng = np.random.default_rng(seed)
    for name in classes:
        for i in range(n):
            draw(folder / name / f"{i}.png", [name], rng)


def test_class_names_are_a_whole_job(folder, tmp_path):
    draw_classes(folder, ["sea", "road", "tree"], 20)
    job = fitted(folder, task="recognition", new_names="tree, sea, road")
    table = job.predict().table()

    assert list(table)[2:] == ["tree", "sea", "road"] and "no estimate" in job.estimate().text
    assert (table["prediction"] == table["image"].str.split("/").str[0]).mean() > 0.9


def test_an_image_of_no_class_gets_none_of_these(folder, tmp_path):
    draw_classes(folder, THINGS[:8], 20)
    draw_classes(tmp_path / "later", ["barn", "hill", "sea"], 15, seed=1)
    draw(tmp_path / "later/odd/0.png", ["tent", "wall"], np.random.default_rng(0))
    job = fitted(folder, task="recognition", new_names="barn, hill", predict=tmp_path / "later")
    job.save(job.predict(), tmp_path / "run")

    for table in (
        pd.read_csv(tmp_path / "run/predictions.csv"),
        load_model(tmp_path / "run").predict(tmp_path / "later"),
    ):
        expected = table["image"].str.split("/").str[0].replace("odd", "none of these")
        assert (table["prediction"] == expected).mean() > 0.85
        assert table.set_index("image").loc["odd/0.png", "prediction"] == "none of these"


def test_new_classes_from_a_second_table_on_ready_features(folder, recognition, tmp_path):
    write_classes(folder, recognition, 24)
    recognition.attributes[:24].to_csv(folder / "attributes.csv")
    recognition.attributes[24:].iloc[:, ::-1].to_excel(tmp_path / "new.xlsx")
    np.save(tmp_path / "new.npy", recognition.X_test)
    job = fitted(folder, new_labels=tmp_path / "new.xlsx", predict=tmp_path / "new.npy", generalized=False)
    job.save(job.predict(), tmp_path / "run")

    table = load_model(tmp_path / "run").predict(tmp_path / "new.npy")
    assert np.mean(table["prediction"] == recognition.truth) > 0.8
    pd.testing.assert_frame_equal(table, pd.read_csv(tmp_path / "run/predictions.csv"), check_dtype=False, atol=1e-3)


def test_known_classes_alone_are_a_job(folder, recognition):
    write_classes(folder, recognition, 24)
    recognition.attributes[:24].to_csv(folder / "attributes.csv")
    job = fitted(folder)
    assert np.mean(job.model.predict(recognition.X)["prediction"] == recognition.y) > 0.9


def write_classes(folder, recognition, n_known):
    kept = recognition.y < f"class {n_known:02}"
    folder.mkdir()
    np.save(folder / "features.npy", recognition.X[kept])
    pd.DataFrame({"id": range(kept.sum()), "class": recognition.y[kept]}).to_csv(folder / "labels.csv", index=False)
    pd.concat([recognition.attributes[:n_known], recognition.attributes[24:]]).to_csv(folder / "attributes.csv")


@pytest.mark.parametrize("n_known", [6, 24])
def test_the_estimate_rotates_through_all_classes_and_gives_a_range(folder, recognition, n_known, monkeypatch):
    write_classes(folder, recognition, n_known)
    job = fitted(folder, generalized=False)
    held_out, fit = [], job._classifier
    monkeypatch.setattr(job, "_classifier", lambda *given: held_out.extend((m := fit(*given)).classes_) or m)
    estimate = job.estimate()

    assert sorted(held_out) == list(recognition.attributes.index[:n_known])
    assert ("too few to tell" in estimate.text) == (n_known == 6)
    if n_known == 24:
        low, high = estimate.rows.set_index("method")["value"][["Low end of the range", "High end of the range"]]
        assert low <= 100 * np.mean(job.model.predict(recognition.X_test)["prediction"] == recognition.truth) <= high


def test_the_range_covers_further_classes_and_is_never_a_point():
    rng = np.random.default_rng(0)
    ranges = np.array([_accuracy_range(rng.beta(2, 1, 20), 5) for _ in range(400)])
    further = rng.beta(2, 1, (400, 5)).mean(axis=1)
    assert 0.88 < np.mean((ranges[:, 0] <= further) & (further <= ranges[:, 1])) < 0.99
    assert _accuracy_range(np.ones(8), 2)[0] < 0.75


@pytest.mark.parametrize("name", ["1-tagging-fisher", "1-tagging-names", "1-recognition-attributes"])
def test_a_stored_model_opens_and_answers_as_it_did(name):
    """Fitted on synthetic data and named for their format. They are never made again: later releases open them."""
    stored = STORED / name
    table = load_model(stored).predict(stored / ("images" if "fisher" in name else "features.npy"))
    expected = pd.read_csv(stored / "predictions.csv", keep_default_na=False)
    if "recognition" in name:  # its probabilities come from a model that has since been simplified
        assert table["prediction"].eq(expected["prediction"]).mean() > 0.9
    else:
        pd.testing.assert_frame_equal(table, expected, check_dtype=False, atol=0.01)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.replace('"format_version": 1', '"format_version": 3'), "newer zslcore"),
        (lambda text: text.replace("FisherVectors", "Path"), "holds a Path"),
        (lambda text: json.dumps(json.loads(text) | {"pair": "other"}), "two different models"),
        (lambda text: text.replace('"model":', '"other":'), "damaged"),
        (lambda text: text[:100], "cannot be opened"),
    ],
)
def test_a_damaged_or_foreign_model_is_refused(tmp_path, damage, message):
    path = shutil.copytree(STORED / "1-tagging-fisher", tmp_path / "run") / "model.json"
    path.write_text(damage(path.read_text("utf-8")), "utf-8")
    with pytest.raises(ValueError, match=message):
        load_model(tmp_path / "run")


def test_predict_replaces_only_predictions_and_imports_no_notebook(tmp_path, capsys):
    command = ["predict", str(STORED / "1-tagging-fisher"), str(STORED / "1-tagging-fisher/images"), "-o"]
    (tmp_path / "labels.csv").write_text("image,tags\n")
    assert main([*command, str(tmp_path / "labels.csv")]) == 1 and "'tags'" in capsys.readouterr().err
    assert (tmp_path / "labels.csv").read_text() == "image,tags\n"

    assert main([*command, str(tmp_path / "out.csv")]) == 0
    script = "import sys; from zslcore.cli import main; assert not main(sys.argv[1:]); print(*sys.modules)"
    run = subprocess.run(
        [sys.executable, "-c", script, *command, tmp_path / "out.csv"], capture_output=True, check=True
    )
    assert not {"IPython", "matplotlib", "papermill", "torch", "h5py"} & set(run.stdout.decode().split())
