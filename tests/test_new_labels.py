"""Lists of names and typed lines, as users write them."""

import pandas as pd
import pytest

from zslcore.readers.new_labels import read_names, read_new_labels, read_prevalence
from zslcore.tagging.typed_lines import parse_descriptions

KNOWN = pd.Index(["A-", "A", "C", "c", "Doe, Jane", "no entry", "t-shirt", "wing::blue", "#tbt", "St. John", "sky"])


def signs(description):
    found = parse_descriptions({"new": description}, KNOWN)["new"]
    return found[found != 0].to_dict()


@pytest.fixture
def source(tmp_path):
    def read(name, text, names=None, read_as=None):
        (tmp_path / name).write_text(text, "utf-8")
        return read_new_labels(tmp_path / name, KNOWN, names, read_as)

    return read


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ("A, not A-", {"A": 1, "A-": -1}),
        ("c; not C", {"c": 1, "C": -1}),
        ('not "Doe, Jane", SKY.', {"Doe, Jane": -1, "sky": 1}),
        ("doe, jane，T_shirt", {"Doe, Jane": 1, "t-shirt": 1}),
        ("no entry, no sky", {"no entry": 1, "sky": -1}),
        ("wing::blue, #tbt, St. John", {"wing::blue": 1, "#tbt": 1, "St. John": 1}),
        (["Doe, Jane", "not sky"], {"Doe, Jane": 1, "sky": -1}),
    ],
)
def test_an_exact_name_wins(description, expected):
    assert signs(description) == expected


def test_every_fault_is_reported_at_once():
    with pytest.raises(ValueError) as caught:
        parse_descriptions({"a": "skye, sea", "b": "-sky", "c": "Ｃ", "d": ""}, KNOWN)
    for words in ["'skye', not a known label. Did you mean 'sky'?", "'sea'", "'-sky'", "any of 'C', 'c'", "empty"]:
        assert words in str(caught.value)


def test_typed_lines(source):
    text = """# my labels
        wall (67%): sky, wing::blue
        snow
        fog (2,5 %)
        "Roe, Jo: 1950" (1%): sky
        #sunset: #tbt
        16:9: sky
        Apollo (11):sky
        雪：sky
        "# 1"
    """
    lines = source("new.txt", text)
    assert lines.names == ["wall", "snow", "fog", "Roe, Jo: 1950", "#sunset", "16:9", "Apollo (11)", "雪", "# 1"]
    assert lines.prevalence == {"wall": 0.67, "fog": 0.025, "Roe, Jo: 1950": 0.01}
    assert list(lines.lines.values()) == ["sky, wing::blue", "sky", "#tbt", "sky", "sky", "sky"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("wall (120%): sky", "from 0% to 100%"),
        ("wall: sky\nWall: A", "line 2: 'wall' is described twice"),
        ("wall sky, not A", "expected one name"),
        ("A dog runs on the beach.", "holds captions"),
        ("Here are the lines:\nwall: sky", "line 1: expected one name"),
        ("# nothing", "describes no label"),
        ("\n".join(f"name {i}: sky" for i in range(1490)), "1,501 labels"),
    ],
    ids=range(7),
)
def test_bad_lines(source, text, message):
    with pytest.raises(ValueError, match=message):
        source("new.txt", text)


@pytest.mark.parametrize(
    "text",
    [
        'picture,"sky, not A"\nfog,sky\n',
        "picture,sky,not A\nfog,sky\n",
        "My labels\nNew label;Description\npicture;sky, not A\nfog;sky\n",
        ',description\npicture,"sky, not A"\nfog,sky\n',
    ],
)
def test_a_table_of_lines_keeps_its_first_row(source, text):
    assert source("new.csv", text).lines == {"picture": "sky, not A", "fog": "sky"}


@pytest.mark.parametrize("text", ["description,label\nsky,fog\n", "label,description,by\nfog,sky,Al\n"])
def test_a_table_of_lines_has_two_columns(source, text):
    with pytest.raises(ValueError, match="row 1.*label and description"):
        source("new.csv", text)


@pytest.mark.parametrize(
    ("text", "read_as"),
    [
        ("fog,sky,8\nfog,fog,9\nSKY,sky,20\n", "new.csv=no header"),
        ("count,label,other\n8,fog,sky\n9,fog,fog\n20,sky,sky\n", None),
    ],
)
def test_hit_counts_without_a_header_or_in_another_order(source, text, read_as):
    counts = source("new.csv", text, read_as=read_as)
    assert counts.table.to_numpy().tolist() == [["fog", "sky", 8], ["fog", "fog", 9], ["sky", "sky", 20]]


@pytest.mark.parametrize(
    "names", ['snow, "seal, wax"', '["snow", "seal, wax"]', "['snow','seal, wax']", ["snow", "seal, wax", "snow"]]
)
def test_lists_of_names(names):
    assert read_names(names) == ["snow", "seal, wax"]


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.txt", "snow\n\nseal, wax\n"), ("a.csv", 'name\nsnow\n"seal, wax"\n'), ("a.json", '["snow", "seal, wax"]')],
)
def test_files_of_names(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert read_names(str(tmp_path / name)) == ["snow", "seal, wax"]


@pytest.mark.parametrize("names", ['["snow", "boat"', '{"snow": 1}', " , ", "lost/names.txt"])
def test_bad_lists_of_names(names):
    with pytest.raises((ValueError, FileNotFoundError)):
        read_names(names)


def test_names_combine_with_any_source(source):
    alone = read_new_labels(None, KNOWN, "snow (5%), SKY")
    assert (alone.names, alone.lines, alone.prevalence) == (["snow", "sky"], {}, {"snow": 0.05})
    assert source("new.txt", "fog: sky\nice", "snow").names == ["snow", "fog", "ice"]
    assert source("new.csv", "label,total,sky\nfog,9,3", "snow").names == ["snow", "fog"]
    assert source("captions.txt", "Snow, sky\nNote: fog", '["snow"]').texts == ["Snow, sky", "Note: fog"]
    assert source("new.txt", "fog\nice", "snow", "new.txt=lines").names == ["snow", "fog", "ice"]


def test_markdown_is_no_part_of_a_name(source):
    lines = source("new.txt", "## Labels\n```text\n- fog: sky\n2. **ice**: `A`\n```\n---\n")
    assert lines.lines == {"fog": "sky", "ice": "A"} and lines.names == ["fog", "ice"]


def test_lines_among_prose_could_be_captions(source):
    text = "Snow in the park\nWeather: not sky"
    with pytest.raises(ValueError, match="(?s)new.txt=lines.*new.txt=captions"):
        source("new.txt", text, "snow")
    assert source("new.txt", text, "snow", "new.txt=captions").texts == text.splitlines()


@pytest.mark.parametrize(
    "stated",
    [
        "Snow: 0%, boat = 100 %",
        "snow: 0; boat: 1",
        '{"snow": "0%", "boat": 1}',
        "snow:0,0%,boat:1,",
        {"snow": 0, "BOAT": 1},
    ],
)
def test_a_prevalence_may_be_none_or_all(stated):
    assert read_prevalence(stated, ["snow", "boat"]) == {"snow": 0, "boat": 1}
    assert read_new_labels(None, KNOWN, "snow (0%), boat (100%)").prevalence == {"snow": 0, "boat": 1}


@pytest.mark.parametrize(
    ("stated", "message"),
    [("snow", "'snow' must be"), ("snow: 5", "to 100%"), ("snow: -1%", "to 100%"), ("sno: 5%", "'sno'")],
)
def test_a_bad_prevalence(stated, message):
    with pytest.raises(ValueError, match=message):
        read_prevalence(stated, ["snow"])


def test_a_name_with_a_comma_has_a_prevalence():
    assert read_prevalence('"seal, wax": 5%, Doe, Jane: 2,5%', ["seal, wax", "Doe, Jane"]) == {
        "seal, wax": 0.05,
        "Doe, Jane": 0.025,
    }
