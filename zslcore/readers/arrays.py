"""Ready features and labels in .npy, .npz, .mat and ARFF files. Nothing here loads a pickle."""

import re
import zipfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import arff
import numpy as np
import pandas as pd
from pymatreader import read_mat
from scipy import sparse
from scipy.io.matlab import MatReadError

from zslcore.readers.files import read_text, unpacked_size
from zslcore.readers.limits import check_limit


def read_arrays(path: Path) -> dict[str, Any]:
    """The file's arrays by lower-case name. A single array, dense or sparse, is called `x`."""
    suffix = path.suffix.lower()
    check_limit(path, unpacked_size(path), "bytes of arrays")
    try:
        if suffix == ".npy":
            arrays = {"x": np.load(path, mmap_mode="r")}
        elif suffix == ".npz":
            with np.load(path) as stored:
                arrays = {"x": sparse.load_npz(path)} if "format" in stored and "data" in stored else dict(stored)
        else:  # pymatreader drops a dimension of one, and gives a cell array as a list
            arrays = {name: _as_matrix(value) for name, value in read_mat(path).items() if not name.startswith("_")}
    except (ValueError, TypeError, OSError, EOFError, KeyError, IndexError, zipfile.BadZipFile, MatReadError) as error:
        is_pickled = re.search("pickle|Python objects", str(error))
        cause = "it holds pickled objects, which are never loaded; save numbers or text" if is_pickled else error
        raise ValueError(f"{path} cannot be read: {cause}") from None
    return {"x" if len(arrays) == 1 else name.lower(): value for name, value in arrays.items()}


def _as_matrix(value: Any) -> Any:
    return value if sparse.issparse(value) else np.atleast_2d(value)


def read_arff(path: Path) -> pd.DataFrame:
    """A dense or sparse ARFF file as a table."""
    try:
        content = arff.loads(read_text(path))
    except arff.ArffException as error:
        raise ValueError(f"{path} cannot be read as ARFF: {error}") from None
    return pd.DataFrame(np.array(content["data"], object), columns=[name for name, _ in content["attributes"]])


def read_mulan(path: Path, label_list: Path) -> tuple[np.ndarray, pd.DataFrame]:
    """Features and labels from Mulan's pair of files: an ARFF table, and an XML list of its labels."""
    table = read_arff(path)
    try:
        names = [label.attrib["name"] for label in ElementTree.parse(label_list).iterfind(".//{*}label")]
        table = table.astype(np.float32)
        return table.drop(columns=names).to_numpy(), table[names]
    except (KeyError, ValueError, ElementTree.ParseError) as error:
        raise ValueError(f"{path} cannot be read with the labels in {label_list.name}: {error}") from None
