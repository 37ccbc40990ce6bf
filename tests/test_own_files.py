"""Files as people really have them give the clean result, or a message with the place and the cause."""

import json

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat

from zslcore.datasets.catalogue import read, tasks_of
from zslcore.own_data.evidence import counts_from
from zslcore.readers import limits
from zslcore.readers.attributes import read_attributes
from zslcore.readers.new_labels import read_new_labels

NAMES = [f"img{i}.png" for i in range(12)]
CLEAN = pd.DataFrame(
    {"cat": np.arange(12) % 2, "NA": np.arange(12) % 3 == 0, "red car": np.arange(12) > 5}, NAMES
).astype(int)
CLEAN.index.name = "image"
CSV = CLEAN.to_csv()
TAGS = {name: list(row.index[row == 1]) for name, row in CLEAN.iterrows()}
FEATURES = np.random.default_rng(0).random((12, 5)).round(4)


def assert_clean(path):
    data = read(path, "tagging")
    assert [image.name for image in data.images] == sorted(NAMES)
    assert data.labels.to_dict("list") == CLEAN.sort_index().to_dict("list")


def tag_rows(separator):
    return "".join(f"{name},{separator.join(tags)}\n" for name, tags in TAGS.items())


TABLES = {
    "clean": CSV,
    "semicolons, BOM, CRLF": "\ufeff" + CLEAN.astype(float).to_csv(sep=";", decimal=",", lineterminator="\r\n"),
    "tabs": CLEAN.to_csv(sep="\t"),
    "title and empty rows": "My labels, 2026\n\n,,,\n" + CSV.replace("\n", "\n\n"),
    "stray spaces": CSV.replace(",", " , "),
    "yes and no": CLEAN.map({1: "Yes", 0: "NO"}.get).to_csv(),
    "exponents and a total": CLEAN.astype(float).to_csv(float_format="%.2e") + "Total,6,4,6\n",
    "booleans": CLEAN.map({1: "TRUE", 0: "FALSE"}.get).to_csv(),
    "x and blank": CLEAN.map({1: "x", 0: ""}.get).to_csv(),
    "Windows paths": CSV.replace("img", "C:\\Users\\me\\Photos\\IMG"),
    "no suffixes": CSV.replace(".png", ""),
    "another order": CLEAN.iloc[::-1, ::-1].to_csv(),
    "index and comments": CLEAN.reset_index().assign(comment="fine").to_csv(),
    "tags": "file,tags\n" + tag_rows(";"),
    "unquoted tags": "file,tags\n" + tag_rows(","),
    "tags without a header": tag_rows("|"),
    "a row per label": "image,label\n"
    + "".join(f"{n},{t}\n" for n, tags in TAGS.items() for t in tags or [""])
    + "img1.png,CAT\n",
}


@pytest.mark.parametrize("name", TABLES)
def test_label_tables(photos, name):
    (photos / "labels.csv").write_bytes(TABLES[name].encode())
    for hidden in (".DS_Store", "photos/._img1.png", "~$labels.xlsx"):
        (photos / hidden).write_text("junk")
    assert_clean(photos)


def test_spreadsheet(photos):
    CLEAN.astype(bool).to_excel(photos / "My sheet.xlsx", startrow=2, startcol=1)
    assert_clean(photos / "My sheet.xlsx")


def test_a_spreadsheets_errors_and_numbered_names_read_as_they_show(photos):
    sheet = CLEAN.rename(columns={"cat": 7}).assign(dog=["x", "#N/A", *[""] * 10])
    sheet.to_excel(photos / "labels.xlsx")
    labels = read(photos, "tagging").labels
    assert list(labels) == ["7", "dog", "NA", "red car"] and labels["dog"].isna().sum() == 1
    sheet.replace("#N/A", "#DIV/0!").to_excel(photos / "labels.xlsx", startrow=3, startcol=2)
    with pytest.raises(ValueError, match="row 6, column 'dog': '#DIV/0!'"):
        read(photos, "tagging")


def test_rows_of_one_image_add_up(photos):
    rows = CLEAN.stack().rename_axis(["image", "label"]).rename("present").sample(frac=1, random_state=0)
    rows.to_csv(photos / "labels.csv")
    assert_clean(photos)
    rows.drop(("img3.png", "cat")).to_csv(photos / "labels.csv")
    assert read(photos, "tagging").labels.isna().sum().tolist() == [1, 0, 0]
    (photos / "labels.csv").write_text(TABLES["a row per label"] + "img1.png,?\n")
    assert read(photos, "tagging").labels.iloc[1].fillna(-1).tolist() == [1, -1, -1]


def test_what_a_blank_means(photos):
    marks = CLEAN.astype(object).assign(dog=["x", "?", *[""] * 10], hat=["yes", "no", *[""] * 10])
    marks.to_csv(photos / "labels.csv")
    data = read(photos, "tagging")
    assert data.labels[["dog", "hat"]].isna().sum().tolist() == [1, 10]
    assert 'A blank means "no", but "not annotated" in: \'hat\'.' in data.notes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV.replace("img3.png,1", "img3.png,maybe").encode(), "labels.csv, row 5, column 'cat': 'maybe'"),
        (CSV.replace("img3", "lost").replace("img7", "gone").encode(), "(?s)row 5: 'lost.png'.*row 9: 'gone.png'"),
        ((CSV + "img0.png,1,1,1\n").encode(), "disagree about 'photos/img0.png'"),
        (CSV.replace("NA", "Cat").encode(), "row 1: the header names 'cat' more than once"),
        (CSV.replace("cat", "café").encode("cp1252"), "line 1: not UTF-8"),
        (b"", "needs a header"),
    ],
)
def test_bad_tables(photos, content, message):
    (photos / "labels.csv").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read(photos, "tagging")


def test_coco(photos):
    ids = {name: 7 * i + 3 for i, name in enumerate(CLEAN)}
    coco = {
        "images": [{"id": 100 - i, "file_name": name} for i, name in enumerate(NAMES)],
        "categories": [{"id": i, "name": name} for name, i in ids.items()],
        "annotations": [{"image_id": 100 - i, "category_id": ids[t]} for i, n in enumerate(NAMES) for t in 2 * TAGS[n]],
    }
    (photos / "instances.json").write_text(json.dumps(coco))
    assert_clean(photos)


def test_voc_ignores_parts_and_stale_file_names(photos):
    for name, tags in TAGS.items():
        objects = "".join(f"<object><name>{tag}</name><part><name>head</name></part></object>" for tag in tags)
        (photos / name).with_suffix(".xml").write_text(
            f"<annotation><filename>old.jpg</filename>{objects}</annotation>"
        )
    assert_clean(photos)


def test_yolo(photos):
    (photos / "photos").rename(photos / "images")
    (photos / "labels").mkdir()
    (photos / "data.yaml").write_text("val: absent\nnames: [cat, NA, red car]\n")
    for name, row in CLEAN[CLEAN.any(axis=1)].iterrows():
        (photos / "labels" / name).with_suffix(".txt").write_text(
            "".join(f"{j} .5 .5 .1 .1\n" for j in np.flatnonzero(row))
        )
    assert_clean(photos)


def write_mat_73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["X"] = FEATURES.T
        file["X"].attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def write_arff(path):
    head = "@relation r\n" + "".join(f"@attribute f{j} numeric\n" for j in range(5)) + "@data\n"
    path.write_text(head + "".join("{" + ",".join(f"{j} {v}" for j, v in enumerate(row)) + "}\n" for row in FEATURES))


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("features.npy", lambda path: np.save(path, FEATURES)),
        ("features.npy", lambda path: np.save(path, FEATURES.T)),
        ("features.npz", lambda path: np.savez(path, FEATURES)),
        ("features.npz", lambda path: sparse.save_npz(path, sparse.csr_array(FEATURES))),
        ("features.mat", lambda path: savemat(path, {"feats": FEATURES, "note": "hi"})),
        ("features.mat", write_mat_73),
        ("features.arff", write_arff),
        ("features.csv", lambda path: np.savetxt(path, FEATURES, delimiter=",")),
        ("features.csv", lambda path: pd.DataFrame(FEATURES).to_csv(path, index=False)),
        ("features.csv", lambda path: pd.DataFrame(FEATURES, CLEAN.index)[::-1].to_csv(path, sep=";", decimal=",")),
    ],
)
def test_ready_features(tmp_path, name, write):
    (tmp_path / "labels.csv").write_text(CSV)
    write(tmp_path / name)
    data = read(tmp_path, "tagging")
    order = [NAMES.index(name) for name in data.ids]
    np.testing.assert_allclose(data.X, FEATURES[order], rtol=1e-6)
    assert data.labels.to_dict("list") == CLEAN.iloc[order].to_dict("list")


@pytest.mark.parametrize(
    ("array", "message"),
    [(FEATURES[1:], "12 rows are needed"), (FEATURES * np.nan, "NaN"), (np.array([{}], object), "pickled objects")],
)
def test_bad_arrays(tmp_path, array, message):
    (tmp_path / "labels.csv").write_text(CSV)
    np.save(tmp_path / "features.npy", array)
    with pytest.raises(ValueError, match=f"features.npy.*{message}"):
        read(tmp_path, "tagging")


def test_one_file_for_either_task(tmp_path):
    np.savez(tmp_path / "tags.npz", X=FEATURES, Y=2 * CLEAN - 1, label_names=list(CLEAN))
    assert read(tmp_path / "tags.npz", "tagging").labels.to_dict("list") == CLEAN.to_dict("list")
    savemat(
        tmp_path / "kinds.mat",
        {"X": FEATURES, "y": np.arange(12.0) % 4, "attributes": np.eye(5), "class_names": np.arange(5)},
    )
    assert read(tmp_path / "kinds.mat", "recognition").y.tolist() == ["0", "1", "2", "3"] * 3


def test_attributes_in_any_column_order_with_remarks_and_thousands(tmp_path):
    (tmp_path / "attributes.csv").write_text(
        'id,weight,class,Remarks\n1,"1,500.5",ox,heavy\n2,2,owl,\nTotal,1502.5,,\n'
    )
    assert read_attributes(tmp_path / "attributes.csv").to_dict() == {"weight": {"owl": 2, "ox": 1500.5}}


def test_a_folder_per_class_with_numeric_ids(photos):
    for i, name in enumerate(NAMES):
        (photos / f"00{i % 4}").mkdir(exist_ok=True)
        (photos / "photos" / name).rename(photos / f"00{i % 4}" / name)
    (photos / "attributes.csv").write_text(
        "Birds\nclass;size;flies\n" + "".join(f"{c};{c},5;{'yes' if c % 2 else 'no'}\n" for c in range(5))
    )
    data = read(photos, "recognition")
    assert [int(image.parent.name) for image in data.images] == [int(c) for c in data.y]
    assert data.attributes.loc["3"].tolist() == [3.5, 1] and "4" not in data.y


@pytest.mark.parametrize(
    ("cell", "message"), [("", "blank"), ("tall", "not a number"), ("1,234", "decimals or thousands")]
)
def test_bad_attributes(tmp_path, cell, message):
    (tmp_path / "attributes.csv").write_text(f"class;size;legs\ncat;3;4\nowl;{cell};2\n")
    with pytest.raises(ValueError, match=f"row 3, column 'size'.*{message}"):
        read_attributes(tmp_path / "attributes.csv")


@pytest.mark.parametrize(
    ("name", "text", "names"),
    [
        ("new.txt", "\ufeff# mine\n\nkitten : CAT, not Red_Car\r\n", None),
        ("new.csv", 'label,description\nkitten,"cat, not red car"\n', None),
        ("new.csv", "label;total;Cat;red car\nkitten;20;19;0\n", None),
        ("new.csv", "label,other,count\nkitten,,9\nCAT,,20\nkitten,cat,8\nred car,,9\n", None),
        ("captions.txt", "Kittens and a cat\nA red car\n", "kitten"),
    ],
)
def test_every_way_to_describe_a_new_label(tmp_path, name, text, names):
    (tmp_path / name).write_text(text, "utf-8")
    counts = counts_from(read_new_labels(tmp_path / name, CLEAN.columns, names), CLEAN).to_frame()
    assert counts.loc["kitten", "cat"] > 2 * counts.loc["kitten", "red car"]


def test_input_past_a_limit_is_refused(photos, monkeypatch):
    monkeypatch.setitem(limits.LIMITS, "images", 11)
    with pytest.raises(ValueError, match="12 images, past the limit of 11"):
        read(photos, "tagging")


def test_one_file_may_hold_the_names_vectors(tmp_path):
    text = np.arange(20.0).reshape(4, 5)
    np.savez(tmp_path / "a.npz", X=FEATURES, Y=CLEAN, label_names=list(CLEAN), text=text[:3])
    assert read(tmp_path / "a.npz", "tagging").text.loc["NA"].tolist() == text[1].tolist()
    assert tasks_of(tmp_path / "a.npz") == ("tagging",)

    np.savez(tmp_path / "b.npz", X=FEATURES, y=list("dcb") * 4, class_names=list("dcba"), text=text)
    data = read(tmp_path / "b.npz", "recognition")
    assert data.text.loc["a"].tolist() == text[3].tolist() and data.attributes.shape == (4, 0)
    assert tasks_of(tmp_path / "b.npz") == ("recognition",)
