"""Answers, the view of a label, the gallery and the keywords of the job behind notebook 07."""

import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook
from test_own_job import draw, draw_scenes, fitted, small_models, tags  # noqa: F401

from zslcore import load_model, read_job
from zslcore.cli import main
from zslcore.own_data.answers import append_answer
from zslcore.own_data.review import ANSWERED, PAGE, SETTLED, TAGGED

HEADER = "image,label,answer\n"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "photos"


@pytest.fixture
def truth(folder):
    return draw_scenes(folder, 100, 0)


def answers_of(job, label):
    return {job.collection.ids[row]: answer for row, answer in job.Y[label].dropna().items()}


def saved(view, out):
    view.saving.result()
    return pd.read_csv(out / "predictions.csv")


def shown(view):
    return [card.row for card in view.cards.children]


def test_writers_at_the_same_time_lose_no_answer(folder, truth):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda image: append_answer(folder / "answers.csv", image, "boat", "yes"), truth.index))
    assert sorted(pd.read_csv(folder / "answers.csv")["image"]) == list(truth.index)


def test_two_notebooks_learn_from_each_other_and_from_typed_rows(folder, truth):
    first, second = fitted(folder, new_names="boat"), fitted(folder, new_names="boat")
    first.answer("boat", 1, 1)
    second.answer("boat", 2, 0)
    with (folder / "answers.csv").open("a") as file:
        file.write("img003.png,Boat,yes")
    assert first.predict().table()["boat"][1:4].tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    "text",
    [
        "# Checked in May\nremark;Answer;Image;Label\nblurred;no;img000.png;boat\n# by us; then; you\n# the end",
        "\ufeffimage,label,answer\r\nimg000.png,boat,no\r\nimg007.png,boat,\r\n",  # as 0.2.0 leaves it
        "image\tlabel\tanswer\nIMG000\tboat\tyes\nimg000.png\tboat\t0\n",
    ],
)
def test_a_click_only_adds_to_the_file_and_a_link_stays_a_link(folder, truth, tmp_path, text):
    (tmp_path / "shared.csv").write_bytes(text.encode())
    (folder / "answers.csv").symlink_to(tmp_path / "shared.csv")
    job = fitted(folder, new_names="boat")
    job.answer("boat", 5, 1)
    job.answer("boat", 6, 1)
    job.answer("boat", 6, None)

    assert (folder / "answers.csv").is_symlink() and (tmp_path / "shared.csv").read_bytes().startswith(text.encode())
    assert answers_of(fitted(folder, new_names="boat"), "boat") == {"img000.png": 0, "img005.png": 1}


@pytest.mark.parametrize(
    ("images", "name", "found"),
    [
        (["a.png", "b.png"], "2019/a.png", None),
        (["2019/a.png", "b.png"], "a.png", None),
        (["old/2019/a.png", "old/b.png"], "2019/a.png", None),
        (["2019/a.png", "2020/a.png"], "a.png", None),
        (["a.png", "b.png"], "a.jpg", None),
        (["2019/a.png", "2020/b.png"], "a.png", "2019/a.png"),
        (["2019/a.png", "a.png"], "2019\\A.PNG", "2019/a.png"),
        (["2019/a.png", "a.png"], "{folder}/2019/a.png", "2019/a.png"),
    ],
)
def test_an_answer_never_moves_to_a_namesake(folder, images, name, found):
    for image in images:
        draw(folder / image, ["sea"], np.random.default_rng(0))
    (folder / "answers.csv").write_text(f"{HEADER}{name.format(folder=folder)},boat,yes\n")
    job = read_job(folder, features="siglip", new_names="boat")

    assert list(answers_of(job, "boat")) == [found] * bool(found)
    assert any("no such image" in line and name in line for line in job.describe()) == (found is None)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse some of these names")
def test_a_click_finds_its_photograph_whatever_the_name(folder):
    for name in ["a.png", " a.png", "A.png", "caf\udce9.png", "=1+1.png", "# a, b.png", '"a";b.png']:
        draw(folder / name, ["sea"], np.random.default_rng(0))
    job = fitted(folder, new_names="boat")
    for row in range(7):
        job.answer("boat", row, row % 2)
    assert read_job(folder, features="siglip", new_names="boat").Y["boat"].tolist() == [0, 1, 0, 1, 0, 1, 0]


def test_a_workbook_of_answers_is_read_and_a_mistyped_path_is_refused(folder, truth):
    book = Workbook()
    for row in [("image", "label", "answer"), ("img001.png", "boat", "yes"), ("img002.png", "boat", True)]:
        book.active.append(row)
    book.save(folder / "answers.xlsx")
    fitted(folder, new_names="boat").answer("boat", 2, 0)

    for answers in (None, folder / "answers.xlsx"):
        job = read_job(folder, features="siglip", new_names="boat", answers=answers)
        assert answers_of(job, "boat") == {"img001.png": 1, "img002.png": 0}
    with pytest.raises(FileNotFoundError, match="anwsers.csv") as raised:
        read_job(folder, features="siglip", new_names="boat", answers=folder / "anwsers.csv")
    assert "anwsers.csv" in raised.value._render_traceback_()[0]


def test_an_unreadable_file_is_listed_everywhere_and_shifts_no_answer(folder, truth, tmp_path, capsys):
    (folder / "img001.png").write_bytes(b"not a picture")
    (folder / "shot.NEF").write_bytes(b"raw")
    (folder / "answers.csv").write_text(f"{HEADER}img001.png,boat,no\nimg002.png,boat,yes\n")
    job = fitted(folder, new_names="boat")
    job.save(job.predict(), tmp_path / "run")
    assert answers_of(job, "boat") == {"img002.png": 1} and len(job.predict().table()) == 99

    capsys.readouterr()
    assert main(["predict", str(tmp_path / "run"), str(folder), "-o", str(tmp_path / "new.csv")]) == 0
    pages = [(tmp_path / "run" / name).read_text() for name in ("summary.txt", "gallery.html")]
    for said in ["\n".join(job.describe()), capsys.readouterr().out, *pages]:
        assert re.search(r"left out.*img001\.png", said) and "shot.NEF" in said


def test_every_tag_can_be_reached_and_corrected_and_is_saved(folder, truth, tmp_path):
    job = fitted(folder, new_names="tree")
    view, out = job.review(tmp_path / "run"), tmp_path / "run"
    view.show.value = TAGGED
    seen = shown(view)
    while not view.next.disabled:
        view.next.click()
        seen += shown(view)
    assert len(seen) > PAGE and sorted(seen) == np.flatnonzero(tags(saved(view, out), "tree")).tolist()

    page, card = shown(view), view.cards.children[-1]
    card.buttons[0].click()
    card.buttons[0].click()  # a double click
    assert shown(view) == page and "You said no" in card.picture.value
    assert not tags(saved(view, out), "tree").iloc[card.row]
    assert np.allclose(load_model(out).predict(folder)["tree"], job.predict(folder).table()["tree"], atol=1e-3)

    view.show.value = ANSWERED
    assert shown(view) == [card.row]
    view.cards.children[0].buttons[1].click()
    assert saved(view, out)["tree"][card.row] == 1
    assert np.allclose(fitted(folder, new_names="tree").predict().table()["tree"], saved(view, out)["tree"], atol=1e-3)


def test_the_view_says_when_answers_have_stopped_changing_the_tags(folder, truth):
    view, asked = fitted(folder, new_names="boat").review(), []
    while SETTLED not in view.progress.value:
        for card in view.cards.children:
            card.buttons[truth["boat"].iloc[card.row]].click()
        asked += shown(view)
        assert not view.next.disabled
        view.next.click()
    assert len(set(asked)) == len(asked) >= PAGE
    assert tags(view.job.predict().table(), "boat").eq(truth["boat"]).mean() > 0.95


def test_a_failed_save_shows_on_the_picture_and_is_not_learnt(folder, truth, monkeypatch):
    job = fitted(folder, new_names="boat")
    card = job.review().cards.children[0]

    def locked(*arguments):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("zslcore.own_data.answers.FileLock", locked)
    card.buttons[1].click()
    assert "NOT saved" in card.fault.value and "Excel" in card.fault.value
    assert not card.buttons[1].button_style and job.model.estimator.ranking("boat")["answer"].isna().all()


def test_a_label_is_renamed_or_dropped_with_its_answers_kept(folder, truth, tmp_path):
    job = fitted(folder, new_names="cow, boat")
    view, out = job.review(tmp_path / "run"), tmp_path / "run"
    job.answer("cow", 1, 1)
    job.answer("boat", 2, 1)
    for name in ("Boat", "no cow", " ", "barn"):
        view.name.value = name
        view.rename.click()
        assert bool(view.fault.value) == (name != "barn")
    view.label.value = "boat"
    view.drop.click()
    assert list(saved(view, out))[2:] == ["barn"] == list(load_model(out).predict(folder))[2:]
    assert tags(saved(view, out), "barn").eq(truth["barn"]).mean() > 0.9

    for names in ("cow, boat", "barn", None):
        later = read_job(folder, features="siglip", new_names=names)
        assert later.new == ["barn"] and answers_of(later, "barn") == {"img001.png": 1}
    view.dropped.children[0].click()
    job.rename("barn", "cow")
    assert job.new == ["cow", "boat"] and job.Y.sum().tolist() == [1, 1]

    other = read_job(folder, features="siglip", new_names="sea")
    assert other.new == ["sea"] and "'boat'" in next(line for line in other.describe() if "not used" in line)


def test_the_gallery_links_every_tagged_photograph(folder, truth, monkeypatch):
    monkeypatch.setattr("zslcore.own_data.gallery.MOST_EMBEDDED", 6)
    job = fitted(folder, new_names="tree")
    job.save(job.predict(), folder / "out")
    page = (folder / "out/gallery.html").read_text()
    tagged = tags(job.predict().table(), "tree")

    assert set(re.findall('href="(.*?)"', page)) == {(folder / name).as_uri() for name in tagged.index[tagged]}
    schemes = re.findall(r'<img src="(\w+):', page)
    assert schemes == ["data"] * 30 + ["file"] * (tagged.sum() - 30) and page.count("<details") == 2
    assert len(fitted(folder, new_names="tree").collection) == 100


def test_a_column_that_the_user_added_is_never_written_over(folder, truth, tmp_path, capsys):
    table = tmp_path / "run/predictions.csv"
    for names in ("cow", "boat"):
        job = fitted(folder, new_names=names)
        job.save(job.predict(), tmp_path / "run")
    pd.read_csv(table).assign(checked=1).to_csv(table, index=False)

    with pytest.raises(FileExistsError, match="'checked'"):
        job.save(job.predict(), tmp_path / "run")
    assert main(["predict", str(tmp_path / "run"), str(folder), "-o", str(table)]) == 1
    assert "'checked'" in capsys.readouterr().err and "checked" in pd.read_csv(table)


def test_piped_output_shows_any_letter(tmp_path):
    command = [sys.executable, "-c", "from zslcore.cli import main; main()", "notebooks", tmp_path / "łódź"]
    run = subprocess.run(command, capture_output=True, check=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "łódź" in run.stdout.decode()


@pytest.mark.skipif(not shutil.which("exiftool"), reason="needs ExifTool")
@pytest.mark.parametrize(("arguments", "suffix"), [("keywords.args", ""), ("sidecars.args", ".xmp")])
def test_exiftool_adds_the_tags_and_keeps_the_keywords(folder, tmp_path, arguments, suffix):
    def exiftool(*options):
        return subprocess.run(["exiftool", *options], capture_output=True, check=True).stdout

    things = {"a.jpg": ["boat", "雪"], "2019/é, 100% -x.jpg": ["boat"], "b.png": ["雪"], "untagged.jpg": ["road"]}
    for name, shown in things.items():
        draw(folder / name, shown, np.random.default_rng(0))
    exiftool("-XMP:Subject=old, kept", "-XMP:Subject=boat", folder / "a.jpg")
    exiftool("-XMP:Subject=mine", f"{folder}/b.png{suffix}")
    before = {name: (folder / name).read_bytes() for name in things}

    (folder / "answers.csv").write_text(HEADER, "utf-8")
    for name, shown in things.items():
        for label in ("boat", "雪"):
            append_answer(folder / "answers.csv", name, label, "yes" if label in shown else "no")
    job = fitted(folder, new_names="boat, 雪")
    job.save(job.predict(), tmp_path / "run")
    for _ in range(2):
        exiftool("-@", tmp_path / "run" / arguments)

    found = json.loads(
        exiftool("-json", "-sep", "|", "-XMP:Subject", *(f"{folder / n}{suffix}" for n in [*things][:3]))
    )
    assert [about["Subject"] for about in found] == ["old, kept|boat|雪", "boat", "mine|雪"]
    unchanged = [name for name in things if (folder / name).read_bytes() == before[name]]
    assert unchanged == (list(things) if suffix else ["untagged.jpg"])


def test_ready_features_bring_the_vectors_of_their_names(folder):
    rng = np.random.default_rng(0)
    names, text = [f"thing {i}" for i in range(12)], np.eye(12, 20)
    Y = rng.random((200, 12)) < 0.2
    X = Y @ text + rng.normal(0, 0.15, (200, 20))
    folder.mkdir()
    np.savez(
        folder / "features.npz",
        features=X,
        labels=np.where(np.arange(12) < 10, Y, np.nan),
        label_names=names,
        text=text,
    )
    job = fitted(folder, new_names="thing 11")
    assert np.mean(job.predict().chosen["thing 11"] == Y[:, 11]) > 0.9
    assert job.review().cards.children
