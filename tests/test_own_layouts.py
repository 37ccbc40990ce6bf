"""Each kind of file and column gets its one role; otherwise the reader asks, and `read_as` answers."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from zslcore.datasets.catalogue import offers, read, tasks_of
from zslcore.readers.attributes import add_classes
from zslcore.readers.cells import split_names
from zslcore.readers.ready_features import read_features


@pytest.fixture
def folder(tmp_path):
    """Writes files into one folder. Readers open no image, so None stands for one, with its name for its bytes."""

    def write(*groups):
        for name, text in (item for group in groups for item in group.items()):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(name if text is None else text, "utf-8")
        return tmp_path

    return write


def images(prefix="", n=6):
    return {f"{prefix}p{i}.jpg": None for i in range(n)}


def sheet(header, *rows, name="labels.csv", prefix=""):
    """A table whose rows are about p0.jpg, p1.jpg and so on; and those images."""
    text = "".join(f"p{i}.jpg,{row}\n" for i, row in enumerate(rows))
    return images(prefix, len(rows)) | {name: f"{header}\n{text}"}


def marks(path, **settings):
    """Each label's column as text, such as "10?1"."""
    labels = read(path, "tagging", **settings).labels
    return {name: "".join("?" if np.isnan(v) else str(int(v)) for v in labels[name]) for name in labels}


def notes(path, task="tagging", **settings):
    return "\n".join(read(path, task, **settings).notes)


def offered_settings(path, task="tagging"):
    """The settings that a refusal names."""
    with pytest.raises(ValueError, match="Choose") as caught:
        read(path, task)
    return re.findall(r'-p read_as "(.*)"', str(caught.value))


OAK_ELM = {"elm": "0110", "oak": "1101"}


@pytest.mark.parametrize(
    "both",
    ["oak;elm", "oak | elm", '"oak, elm"', "oak,elm", "oak，elm", "oak、elm", "oak；elm", '"oak\nelm"',
     "\"['oak', 'elm']\"", "['oak' 'elm']", "\"('oak', 'elm')\"", '"[""oak"", ""\\u0065lm""]"', '"[oak, elm]"'],
)  # fmt: skip
@pytest.mark.parametrize("heading", ["tags", "Labels"])
def test_every_way_to_list_tags(folder, heading, both):
    assert marks(folder(sheet(f"image,{heading}", "oak", both, "elm", "oak"))) == OAK_ELM


@given(st.lists(st.text(min_size=1).map(str.strip).filter(bool)))
def test_any_names_survive_a_printed_list(names):
    assert split_names(json.dumps(names)) == split_names(repr(names)) == names


@pytest.mark.parametrize(
    ("header", "rows", "expected"),
    [
        ("image,tags", ["[3 7]", "[7]", "[]", "[3]"], {"3": "1001", "7": "1100"}),
        ("image,label", ["sea lion", "lion", "sky", "sky"], ["lion", "sea lion", "sky"]),
        ("image,tags", ['"(1, 2)"', '"(1,)"', "()", '"(2,)"'], {"1": "1100", "2": "1001"}),
        ("Trees,1990\nimage,tags", ["oak", "oak;elm", "elm", "oak"], OAK_ELM),
        ("image,trees,date", ["oak,3 May", "oak;elm,4 May", "elm,", "oak,"], OAK_ELM),
        ("image,tags,sex", ["oak,F", "oak;elm,M", "elm,F", "oak,F"], OAK_ELM),
        ("image,tags,notes", ["oak,-", "oak;elm,-", "elm,blurred", "oak,n/a"], OAK_ELM),
        ("image,tags", ["oak", "oak;elm", "elm", "NaN", "oak;N/A", "NA"], {"elm": "011???", "oak": "110?1?"}),
        ("image,tags", ["EU", "EU;NA", "NA", "null"], {"EU": "110?", "NA": "011?"}),
        ("image,left,right,top,bottom", ["1,1,0,0", "0,0,1,1"] * 2, ["bottom", "left", "right", "top"]),
        ("image,label1,label2", ["1,0", "1,1", "0,1", "1,0"], {"label1": "1101", "label2": "0110"}),
        ("image,label_id,label", ["0,oak", "2,elm", "2,elm", "0,oak"], {"elm": "0110", "oak": "1001"}),
        ("image,1914,1848", ["1,0", "1,1", "0,1", "1,0"], {"1848": "0110", "1914": "1101"}),
        ("image,tags,x,y,owner,spare", ["oak,3,9,Al,", "oak;elm,4,2,Bo,", "elm,8,8,Al,", "oak,3,5,Al,"], OAK_ELM),
        ("image,oak,elm,notes,width", ["1,0,old,64", "1,1,,64", "0,1,,80", "1,0,,64"], OAK_ELM),
        ("image,oak,elm", ["1,", "1,1", ",1", "0,0"], {"elm": "0110", "oak": "1100"}),
        ("image,oak,elm,fog", ["1,,no", "1,1,yes", ",1,", "0,0,"], {"elm": "0110", "fog": "01??", "oak": "1100"}),
        ("image,class,x,y,w,h,occluded", [f"{c},5,6,7,8,1" for c in "0101"], {"0": "1010", "1": "0101"}),
        (
            "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax,IsOccluded",
            [f"xclick,{name},{sure},.1,.6,.2,.9,1" for name, sure in zip("vwvw", "1101", strict=True)],
            {"v": "1?0?", "w": "?1?1"},
        ),
    ],
)
def test_the_roles_of_columns(folder, header, rows, expected):
    found = marks(folder(sheet(header, *rows)))
    assert (found if isinstance(expected, dict) else list(found)) == expected


@pytest.mark.parametrize(
    ("header", "rows", "read_as", "expected"),
    [
        ("image,label", ['"ash, white"', "fir"] * 2, "label=label", ["ash, white", "fir"]),
        ("image,label", ["oak", '"oak, elm"', "elm", "oak"], "label=tags", OAK_ELM),
        ("image,label", ["sea", "lion", "sea lion", "sky"], "label=label", ["lion", "sea", "sea lion", "sky"]),
        ("image,label", ["3 9", "4 9", "9", "5"], "label=spaces", ["3", "4", "5", "9"]),
        ("image,tags", ["oak", "oak elm", "elm", "oak"], "tags=spaces", OAK_ELM),
        ("image,tags", ["hot dog", "sky"] * 2, "tags=label", ["hot dog", "sky"]),
        ("image,tags", ['"Paris, Texas;barn"', "barn"] * 2, "tags=semicolons", ["barn", "Paris, Texas"]),
        ("image,tag1,tag2", ["oak,", "oak,elm", ",elm", "oak,"], "tag1=tags, tag2=tags", OAK_ELM),
        ("image,keywords,category", ["oak,a", "oak;elm,b", "elm,a", "oak,b"], "keywords=tags", OAK_ELM),
        ("image,tags,fog", ["oak,y", "oak;elm,n", "elm,", "oak,?"], "tags=tags", OAK_ELM),
        ("image,tags,fog", ["oak,y", "oak;elm,n", "elm,", "oak,?"], "tags=tags, fog=yes/no", OAK_ELM | {"fog": "10??"}),
        ("image,owner,oak,elm", ["Al,1,0", "Bo,1,1", "Al,0,1", "Al,1,0"], "owner=ignore", OAK_ELM),
        ("Bild,1848,1914", ["1,0", "1,1", "0,1", "1,0"], "labels.csv=header", {"1848": "1101", "1914": "0110"}),
    ],
)
def test_other_layouts_get_a_question_whose_answer_works(folder, header, rows, read_as, expected):
    path = folder(sheet(header, *rows))
    assert read_as in offered_settings(path)
    found = marks(path, read_as=read_as)
    assert (found if isinstance(expected, dict) else list(found)) == expected


def test_corrections_belong_in_the_answers(folder):
    path = folder(sheet("image,tags,Elm", "oak;elm,no", "oak,yes", "elm,", "oak,"))
    with pytest.raises(ValueError, match="answers.csv.*'elm'"):
        marks(path, read_as="tags=tags, elm=yes/no")


def test_with_a_row_per_label_a_cell_is_one_label(folder):
    rows = "".join(f'p{i}.jpg,"Doe; Jane"\np{i}.jpg,"bat, {"ab"[i % 2]}"\np{i}.jpg,sea lion\n' for i in range(4))
    path = folder(images(n=4), {"labels.csv": "image,label\n" + rows})
    assert marks(path, read_as=offered_settings(path)[0]) == {
        "bat, a": "1010",
        "bat, b": "0101",
        "Doe; Jane": "1111",
        "sea lion": "1111",
    }


def test_every_decision_has_a_note(folder):
    table = sheet("Survey\nimage,tags,seen,owner", "oak,1,Al", "Oak;elm,0,Bo", "elm,1,Al", "oak,1,Al")
    path = folder(table, {"extra.jpg": None, "readme.txt": "hello", "answers.csv": "image,label,answer\n"})
    for words in ["2 labels", "title", "Oak = oak", "ignored: 'seen', 'owner'", "extra.jpg", "readme.txt"]:
        assert words in notes(path, read_as="seen=ignore")


@pytest.mark.parametrize("read_as", ["ownr=ignore", "owner=maybe", "owner", "lost/=ignore", "decimal=dot"])
def test_a_mistyped_setting_is_refused(folder, read_as):
    with pytest.raises(ValueError, match=f"read_as has '=?{read_as}', but no column"):
        read(folder(sheet("image,tags,owner", *["oak;elm,Al"] * 4)), "tagging", read_as=read_as)


def test_a_column_and_a_folder_may_share_a_name(folder):
    path = folder(sheet("image,tags,train", "oak,1", "oak;elm,0", "elm,1", "oak,1", prefix="train/"))
    assert marks(path, read_as="train=ignore") == OAK_ELM


TREES = sheet("image,oak,elm", "1,0", "1,1", "0,1", "1,0")
TABLE = TREES["labels.csv"]


@pytest.mark.parametrize(
    "files",
    [
        {"labels.txt": TABLE.replace(",", "\t")},
        {"export.txt": TABLE.replace(",", "\t"), "readme.txt": "Trees"},
        {"trees.csv": TABLE, "answers.csv": "image,label,answer\np0.jpg,fog,yes", "predictions.csv": TABLE},
        {"trees.csv": TABLE.replace(".jpg", ""), "backup/labels.csv": "image,a,b\np0.jpg,1,1\n"},
        {"labels.csv": TABLE + "Total,3,2\n"},
        {"labels.csv": "From p0.jpg to p3.jpg\n" + TABLE, "labels.old.csv": "image,a,b\np0.jpg,1,1\n"},
        {"trees.csv": TABLE, "readme.txt": "Trees\n\toak\n\telm\n"},
    ],
)
def test_which_file_is_the_label_table(folder, files):
    assert marks(folder(images(n=4), files)) == OAK_ELM


@pytest.mark.parametrize(
    ("files", "read_as"),
    [
        ({"meta/trees.csv": TABLE, "meta/budget.csv": "item,cost\nfilm,3\n"}, "meta/trees.csv=labels"),
        ({"labels.csv": "p0,oak\np1,oak;elm\np2,elm\np3,oak\n"}, "labels.csv=no header"),
        ({"labels.csv": TABLE.replace(".jpg", "").replace("image", "Bild")}, "Bild=image"),
    ],
)
def test_a_table_that_is_not_plainly_the_labels_must_be_declared(folder, files, read_as):
    with pytest.raises(ValueError, match=f"{next(iter(files))}.*read_as"):
        marks(path := folder(images(n=4), files))
    assert marks(path, read_as=read_as) == OAK_ELM


def test_tables_in_each_split_are_about_their_own_folder(folder):
    path = folder(
        sheet("filename, oak, elm", "1, 0", "1, 1", name="test/_classes.csv", prefix="test/"),
        sheet("filename, elm, oak", "1, 0", "0, 1", name="train/_classes.csv", prefix="train/"),
    )
    assert marks(path) == OAK_ELM
    (path / "test/p1.jpg").unlink()
    with pytest.raises(ValueError, match="'p1.jpg' was not found"):
        marks(path)


def test_rival_tables_are_named_and_can_add_up(folder):
    first, *rows = TABLE.splitlines(keepends=True)
    path = folder(images(n=4), {"a.csv": first + "".join(rows[:2]), "b.csv": first + "".join(rows[2:])})
    assert marks(path, read_as=", ".join(offered_settings(path))) == OAK_ELM


def test_the_table_is_the_first_visible_sheet(folder):
    path, book = folder(images(n=4)), Workbook()
    book.active.title, book.active.sheet_state = "Draft", "hidden"
    for name, text in [("Draft", TABLE.replace(",0", ",1")), ("Final", TABLE), ("Key", "1,yes\n0,no")]:
        page = book[name] if name in book else book.create_sheet(name)
        for line in text.splitlines():
            page.append(line.split(","))
    book.active = 1
    book.save(path / "labels.xlsx")
    assert marks(path) == OAK_ELM and "Not read: 'Draft', 'Key'" in notes(path)


@pytest.mark.parametrize(
    ("written", "lies_in", "is_found"),
    [
        ("trees/", "trees/", True),
        ("export/trees/", "trees/", True),
        ("export/", "", True),
        ("D:\\2021\\scans\\", "trees/", True),
        ("test/", "train/", False),
        ("all/test/", "all/train/", False),
    ],
)
def test_a_row_matches_only_the_folder_that_it_names(folder, written, lies_in, is_found):
    path = folder(images(lies_in, 4), {"labels.csv": TABLE.replace("\np", f"\n{written}p")})
    if not is_found:
        with pytest.raises(ValueError, match="p0.jpg' was not found"):
            marks(path)
    assert marks(path, read_as=None if is_found else "folders=ignore") == OAK_ELM


@pytest.mark.parametrize("stray", ["lost/p0.jpg", "/data/lost/p0.jpg"])
@pytest.mark.parametrize("home", ["", "trees/"])
def test_one_row_for_a_missing_folder_takes_no_other_image(folder, stray, home):
    path = folder(images(home, 4), {"labels.csv": TABLE.replace("\np", f"\n{home}p") + f"{stray},1,0\n"})
    with pytest.raises(ValueError, match="lost/p0.jpg' was not found"):
        marks(path)


def yolo(labels="labels/train/", names="[oak, elm]", splits="train: images/train", home="images/train/"):
    boxes = {0: "0", 1: "0.0 .5 .5 .1 .1\n1e0", 2: "1", 3: "0"}
    files = {f"{labels}p{i}.txt": f"{start} .5 .5 .1 .1\n" for i, start in boxes.items()}
    return images(home, 4) | files | {"set.yaml": f"{splits}\nnames: {names}\n"}


@pytest.mark.parametrize(
    "files",
    [
        yolo(splits="train: images/train\ntest: images/test") | images("images/test/"),
        yolo() | {"labels/train/gone.txt": "1 .5 .5 .1 .1", "holiday/gone.jpg": None},
        yolo("train/labels/", splits="train: ../train/images\nval: ../valid/images", home="train/images/"),
        yolo(splits="path: /home/me/set\ntrain: [images/train]") | images("holiday/"),
        yolo("labels/", splits="", home="images/") | images("holiday/"),
        yolo("labels/", splits="", home="JPEGImages/"),
        yolo("scans/", splits="", home="scans/") | images("holiday/"),
        yolo(splits="train: train.txt") | {"train.txt": "\n".join(images("./images/train/", 4))},
    ],
)
def test_yolo_reads_the_folders_that_have_label_files(folder, files):
    assert marks(folder(files)) == OAK_ELM


def test_yolo_images_without_a_file_show_nothing(folder):
    path = folder(yolo(), {"images/train/p9.jpg": None})
    assert marks(path) == {"elm": "01100", "oak": "11010"} and "none of the labels: 'images/train/p9.jpg'" in notes(
        path
    )


def coco(*names):
    return images(n=4) | {
        "set.json": json.dumps(
            {
                "images": [{"id": i, "file_name": f"p{i}.jpg"} for i in range(4)],
                "categories": [{"id": i, "name": name} for i, name in enumerate(names)],
                "annotations": [{"image_id": i, "category_id": c} for i, c in [(0, 0), (1, 0), (1, 1), (2, 1), (3, 0)]],
            }
        )
    }


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (yolo(names="[A, a]"), ["A", "a"]),
        (yolo(names="[crane, crane]"), ["crane (0)", "crane (1)"]),
        (coco("1", "01"), ["1", "01"]),
        (coco("bat", "bat"), ["bat (0)", "bat (1)"]),
        (coco("bat", "ball", "bat"), ["bat", "ball"]),
    ],
)
def test_classes_with_different_ids_stay_different(folder, files, names):
    assert marks(folder(files)) == dict(zip(names, ["1101", "0110"], strict=True))


def test_stray_tables_are_no_rivals(folder):
    path = folder(yolo(), {"results.csv": "epoch,loss\n1,0.5\n2,0.4\n", "sizes/a.csv": "image,width\np0.jpg,64\n"})
    assert marks(path) == OAK_ELM and "not read: 'results.csv'" in notes(path)


def test_labels_come_from_one_source(folder):
    path = folder(coco("elm", "oak"), yolo("", splits="", home=""))
    assert [marks(path, read_as=setting)["oak"] for setting in offered_settings(path)] == ["0110", "1101"]


def voc(filenames, difficult=""):
    things = [["oak"], ["oak", "elm"], ["elm"], ["oak"]]
    return images("JPEGImages/", 4) | {
        f"Annotations/p{i}.xml": f"<annotation><filename>{filename}</filename>"
        + "".join(f"<object><name>{t}</name><difficult>{t == difficult:d}</difficult></object>" for t in things[i])
        + "</annotation>"
        for i, filename in enumerate(filenames)
    }


def test_voc_trusts_a_filename_that_exists(folder):
    assert marks(folder(voc(["p3.jpg", "p2.jpg", "p1.jpg", "p0.jpg"]))) == {"elm": "0110", "oak": "1011"}
    assert marks(folder(voc(["p0.jpg"] * 4))) == OAK_ELM


def test_voc_masks_are_no_images(folder):
    path = folder(voc([""] * 4), {f"SegmentationObject/p{i}.png": None for i in range(4)})
    assert marks(path) == OAK_ELM and not read(path, "tagging").unlabelled


def test_voc_difficult_objects(folder):
    files = voc([""] * 4, difficult="oak") | {"Annotations/p0.xml": voc([""])["Annotations/p0.xml"]}
    assert marks(path := folder(files)) == OAK_ELM and "difficult counts as present" in notes(path)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"export.json": '[{"annotations": [{"completed_by": 1}], "data": {}}]'}, "Label Studio.*COCO"),
        ({"export.csv": "annotator,choice,image,lead_time\n1,oak,p0.jpg,2.5\n"}, "Label Studio.*COCO"),
        (sheet("image,tags", '"[{""labels"": [""oak""]}]"', "oak", "elm", "elm"), "row 2.*JSON"),
        ({"job.xml": "<annotations><version>1.1</version></annotations>"}, "CVAT.*COCO"),
        (
            {"v1.json": coco("a", "b")["set.json"].replace('"file_name"', '"neg_category_ids": [], "url"')},
            "LVIS.*table",
        ),
        ({"features.arff": "@relation 'music: -C 6'\n@attribute a numeric\n@data\n1\n"}, "MEKA.*Mulan"),
        ({"keywords.xls": ""}, "keywords.xls is not a CSV or xlsx"),
        ({"labels.txt": "p0.jpg oak\n"}, "labels.txt is not a CSV"),
        ({"p0.txt": "0 .5 .5 .1 .1\n"}, "YOLO's labels, but no"),
        ({"instances.json": '{"images": []}'}, "three lists"),
        ({"set.json": '{"images": [{'}, "not valid JSON"),
        ({"metadata.jsonl": '{"file_name": "p0.jpg", "label": "oak"}'}, "metadata.jsonl is not"),
    ],
)
def test_what_is_not_read_is_refused_by_name(folder, files, message):
    with pytest.raises(ValueError, match=message):
        marks(folder(images(), files))


def zoo(table):
    return images("owl/", 3) | images("bat/", 3) | {"attributes.csv": table}


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("Nr.,kind,size,note\n4,bat,7,5\n9,owl,3,7", {"size": [7, 3], "note": [5, 7]}),
        (",class,legs,notes\n0,bat,2,loud\n1,owl,2,", {"legs": [2, 2]}),
        ("animal_name,hair,class_type\nbat,1,1\nowl,0,2", {"hair": [1, 0], "class_type": [1, 2]}),
        ("class,7,3\nbat,1,0\nowl,0,1", {"7": [1, 0], "3": [0, 1]}),
        ("class,fur,beak,eggs\nbat,T,,-\nowl,F,x,✓", {"fur": [1, 0], "beak": [0, 1], "eggs": [0, 1]}),
        ("name,class\nbat,mammal\nowl,bird", {"class: bird": [0, 1], "class: mammal": [1, 0]}),
        ("class,eats\nbat,moths; Fruit\nowl,moths", {"eats: Fruit": [1, 0], "eats: moths": [1, 1]}),
        ("class,cover,legs\nbat,none,2\nowl,total,2", {"legs": [2, 2], "cover: none": [1, 0], "cover: total": [0, 1]}),
        ("class,legs\nbat,2\nowl,3\nTotal,5", {"legs": [2, 3]}),
        ("class,legs\nbat,2\nowl,3\ntotal,4", {"legs": [2, 3, 4]}),
        ("class;grams\nbat;2.300\nowl;0.5", {"grams": [2.3, 0.5]}),
        ("class;grams\nbat;2,300\nowl;1 200,5", {"grams": [2.3, 1200.5]}),
        ("class,grams\nbat,2.300\nowl,4", {"grams": [2.3, 4]}),
    ],
)  # fmt: skip
def test_the_roles_of_attribute_columns(folder, table, expected):
    assert read(folder(zoo(table)), "recognition").attributes.to_dict("list") == expected


@pytest.mark.parametrize(
    ("table", "readings"),
    [
        ("class;grams\nbat;2.300\nowl;4", [{"grams": [2.3, 4]}, {"grams": [2300, 4]}]),
        ("nth,class,a\n1,bat,5\n2,owl,5\n3,yak,5", [{"nth": [1, 2, 3], "a": [5, 5, 5]}, {"a": [5, 5, 5]}]),
        ("index,class,a\n7,bat,5\n3,owl,5", [{"index": [7, 3], "a": [5, 5]}, {"a": [5, 5]}]),
    ],
)
def test_doubtful_attributes_are_the_users_to_settle(folder, table, readings):
    path = folder(zoo(table))
    settled = [read(path, "recognition", read_as=setting) for setting in offered_settings(path, "recognition")]
    assert [data.attributes.to_dict("list") for data in settled] == readings


def test_an_unknown_is_no_word_of_an_attribute(folder):
    with pytest.raises(ValueError, match="row 3, column 'coat': 'N/A' is not known"):
        read(folder(zoo("class,coat\nbat,fur\nowl,N/A")), "recognition")


def test_a_first_row_of_numbers_is_not_taken_for_a_new_class(folder):
    with pytest.raises(ValueError, match="a header or data"):
        read(folder(zoo("animal,10,5\nbat,0,1\nowl,1,0")), "recognition")


def test_new_classes_join_with_their_own_words(folder):
    path = folder(zoo("class,coat,legs\nbat,fur,2\nowl,down,2"), {"new_classes.csv": "coat,Legs,class\nscales,0,eel"})
    data = read(path, "recognition")
    attributes, _ = add_classes(data.attributes, data.new_labels)
    assert attributes.loc["eel"].to_dict() == {"legs": 0, "coat: down": 0, "coat: fur": 0, "coat: scales": 1}
    assert attributes["coat: scales"].sum() == 1
    with pytest.raises(ValueError, match="differ in 'legs'"):
        add_classes(data.attributes, folder({"more.csv": "class,coat\neel,fur"}) / "more.csv")


@pytest.mark.parametrize(
    ("files", "classes"),
    [
        ({"labels.csv": "image,class\nowl/p1.jpg,Bat\n"}, "bbbobo"),
        ({"labels.csv": "image,label\nowl/p1.jpg,bat\nowl/p2.jpg,\n"}, "bbbobo"),
        ({"labels.csv": "image,tags\nowl/p1.jpg,moon;tree\nlost.jpg,moon\n"}, "bbbooo"),
        ({"labels.csv": "image,class\nowl/p1.jpg,bat\nowl/p2.jpg,N/A\n"}, "bbbobo"),
        ({"sources.csv": "class,book\nowl,Birds\n"}, "bbbooo"),
    ],
)
def test_a_table_corrects_the_folders(folder, files, classes):
    data = read(folder(zoo("class,legs\nbat,2\nowl,3"), files), "recognition")
    assert "".join(name[0] for name in data.y) == classes


def test_folders_without_annotations(folder):
    path = folder(images("owl/", 1))
    assert read(path, "tagging").labels.shape == (1, 0) and offers(path) == {"images"}
    data = read(path, "recognition")
    assert data.y.tolist() == [""] and data.attributes.shape == (0, 0) and not data.train.any()

    data = read(folder(images("2020/bat/", 2), images("2021/bat/", 2)), "recognition")
    assert data.y.tolist() == ["bat"] * 4 + ["owl"] and data.attributes.shape == (2, 0)
    assert tasks_of(path) == ("tagging", "recognition")


def test_the_task_follows_from_the_files(folder):
    path = folder(zoo("class,legs\nbat,2\nowl,3"), {"labels.csv": "image,class\nowl/p1.jpg,bat\n"})
    assert tasks_of(path) == tasks_of(path, new_names="eel") == ("recognition",)
    folder({"labels.csv": "image,class,tags\nowl/p1.jpg,bat,moon\n"})
    assert tasks_of(path) == ("recognition", "tagging")
    assert tasks_of(path, "new.txt") == tasks_of(path, new_names="fog") == ("tagging", "recognition")
    assert tasks_of(path, read_as="attributes.csv=ignore") == ("tagging",)


def test_runs_and_images_to_predict_are_never_training_data(folder):
    path = folder(
        zoo("class,legs\nbat,2\nowl,3"),
        {"owl/try/.started/x": "", "owl/try/figures/a.png": None, "bat/predict/a.jpg": None},
        {"runs/a/b.png": None, "owl/May/a.jpg": None},
        {"labels.csv": "image,class\nowl/May/a.jpg,owl\n"},
    )
    data = read(path, "recognition", leave_out=[path / "owl/May"])
    assert data.ids == sorted(images("owl/", 3) | images("bat/", 3)) and not data.unlabelled


def test_the_data_sets_own_images_can_be_predicted(folder):
    path = folder(images("all/", 4), {"labels.csv": TABLE})
    assert marks(path, leave_out=[path / "all"]) == marks(path, leave_out=[path]) == OAK_ELM


def test_copies_stay_on_one_side_and_move_no_other_image(folder):
    path = folder(sheet("image,tags", *["oak", "elm"] * 20))
    before = read(path, "tagging")
    rows = (path / "labels.csv").read_text() + "".join(f"Copy of p{i}.jpg,oak\n" for i in range(20))
    after = read(folder({f"Copy of p{i}.jpg": f"p{i}.jpg" for i in range(20)}, {"labels.csv": rows}), "tagging")
    side = dict(zip(before.ids, before.train, strict=True))
    assert after.train.tolist() == [side[name.removeprefix("Copy of ")] for name in after.ids]
    assert "and 36 more" in notes(path) and 0 < before.train.mean() < 1


def test_a_copy_of_a_held_out_image_is_not_trained_on(folder):
    files = {f"{name}/{i}.jpg": None if i else "the same" for name in "abcdef" for i in range(3)}
    data = read(folder(files), "recognition")
    assert data.unseen.any() and data.train.tolist() == (~data.unseen & (np.arange(18) % 3 > 0)).tolist()


FEATURES = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)).round(4), [f"{i:03}" for i in range(40)])
FEATURES = FEATURES.add_prefix("f").rename_axis("image")


@pytest.mark.parametrize(
    "text",
    [
        FEATURES.to_csv(),
        "\ufeffMy features\r\n\r\n" + FEATURES.to_csv(sep=";", decimal=",", lineterminator="\r\n"),
        FEATURES.reset_index().assign(label=1).to_csv(sep="\t"),
        FEATURES.reset_index()[["f0", "f1", "f2", "image"]].to_csv(index=False),
        FEATURES.to_csv() + ",,,\n",
        FEATURES.to_csv() + "Total," + ",".join(map(str, FEATURES.sum())),
        FEATURES[:20].to_csv() + FEATURES[20:].to_csv(),
    ],
    ids=range(7),
)
def test_long_tables_of_features(folder, text):
    ready = read_features(folder({"features.csv": text}) / "features.csv")
    assert ready.ids == FEATURES.index.tolist()
    np.testing.assert_allclose(ready.features(), FEATURES, rtol=1e-6)


@pytest.mark.parametrize(("cell", "message"), [("2.300", "decimals or thousands"), ("", "blank"), ("inf", "not a")])
def test_a_fault_far_down_a_table_of_features_is_found(folder, cell, message):
    with pytest.raises(ValueError, match=f"row 42, column 'b'.*{message}"):
        read_features(folder({"features.csv": "a;b\n" + "5;3\n" * 40 + f"4;{cell}\n"}) / "features.csv")


def test_named_features_to_predict_go_by_name_and_others_by_order(folder):
    table = FEATURES.set_axis(["red", "f10", "f2"], axis=1)
    labels = pd.DataFrame({"oak": 1, "elm": np.arange(40) % 2}, table.index)
    path = folder({"features.csv": table.to_csv(), "labels.csv": labels.to_csv()})
    data = read(path, "tagging")
    for other in [
        table.iloc[:, ::-1].to_csv(),
        table.to_csv(header=False, index=False),
        FEATURES.add_prefix("v").to_csv(),
    ]:
        ready = read_features(folder({"predict/a.csv": other}) / "predict/a.csv")
        np.testing.assert_array_equal(ready.features(like=data.feature_names), data.X)
    with pytest.raises(ValueError, match="lacks the columns 'red', 'f10'"):
        read_features(folder({"predict/a.csv": FEATURES.to_csv()}) / "predict/a.csv").features(like=data.feature_names)


def test_a_row_with_a_full_path_to_an_image_to_predict_is_left_out(folder):
    rows = (TABLE + "predict/z.jpg,1,1\n").replace("\np", "\n/home/me/p")
    path = folder(images(n=4), {"predict/z.jpg": None, "labels.csv": rows})
    assert marks(path) == OAK_ELM and "but not read: '/home/me/predict/z.jpg" in notes(path)


def test_named_features_have_no_rival_in_another_array(folder):
    path = folder({"labels.csv": TABLE})
    np.save(path / "features_v2.npy", np.eye(4))
    np.save(path / "weights.npy", np.ones(4))
    assert read(path, "tagging").X.tolist() == np.eye(4).tolist() and "not read: 'weights.npy'" in notes(path)
