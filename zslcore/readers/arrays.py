"""Ready features and labels in .npy, .npz, .mat and ARFF files. Nothing here loads a pickle."""

import zipfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import arff
import h5py
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from zslcore.readers.limits import check_limit
from zslcore.validation import listed


def read_arrays(path: Path) -> dict[str, Any]:
    """The file's arrays by lower-case name. A lone array, dense or sparse, is called `x`."""
    size = path.stat().st_size
    if path.suffix.lower() == ".npz" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    check_limit(path, size, "bytes of arrays")
    try:
        if path.suffix.lower() == ".npy":
            return {"x": np.load(path, mmap_mode="r")}
        if path.suffix.lower() == ".npz":
            with np.load(path) as stored:
                is_sparse = {"format", "shape", "data"} <= set(stored)
                arrays = {"x": sparse.load_npz(path)} if is_sparse else dict(stored)
        elif h5py.is_hdf5(path):
            with h5py.File(path) as stored:
                arrays = {name: _from_hdf5(stored[name]) for name in stored if not name.startswith("#")}
        else:
            arrays = {name: _from_mat(value) for name, value in loadmat(path).items() if name[0] != "_"}
    except (ValueError, OSError, EOFError, KeyError, IndexError, zipfile.BadZipFile, MatReadError) as error:
        pickled = "pickle" in str(error) or "Python objects" in str(error)
        cause = "it holds pickled objects, which are never loaded; save numbers or text" if pickled else error
        raise ValueError(f"{path} cannot be read: {cause}") from None
    return {"x" if len(arrays) == 1 else name.lower(): value for name, value in arrays.items()}


def _from_mat(value: Any) -> Any:
    """A cell array of names becomes an array of names."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        return np.array([" ".join(map(str, np.ravel(cell))) for cell in value.ravel()])
    return value


def _from_hdf5(node: Any) -> Any:
    """MATLAB 7.3 stores matrices transposed, text as character codes, and cells as references."""
    if "MATLAB_sparse" in node.attrs:
        shape = int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1
        return sparse.csc_array((node["data"][()], node["ir"][()], node["jc"][()]), shape)
    if isinstance(node, h5py.Group):
        return np.empty(0)
    values = np.asarray(node).T
    if node.attrs.get("MATLAB_class") == b"char":
        return np.array(["".join(map(chr, row)) for row in values])
    if h5py.check_ref_dtype(node.dtype):
        return np.array([str(np.ravel(_from_hdf5(node.file[cell]))[0]) for cell in values.ravel()])
    return values


def read_arff(path: Path) -> pd.DataFrame:
    """A dense or sparse ARFF file as a table."""
    try:
        content = arff.loads(path.read_text("utf-8-sig"))
    except (arff.ArffException, UnicodeDecodeError) as error:
        raise ValueError(f"{path} cannot be read as ARFF: {error}") from None
    return pd.DataFrame(np.array(content["data"], object), columns=[name for name, _ in content["attributes"]])


def read_mulan(path: Path, label_list: Path) -> tuple[np.ndarray, pd.DataFrame]:
    """Features and labels from Mulan's pair of files: an ARFF table, and an XML list of its labels."""
    table = read_arff(path)
    try:
        names = [label.attrib["name"] for label in ElementTree.parse(label_list).iterfind(".//{*}label")]
        if not names or set(names) - set(table):
            raise ValueError(f"the labels {listed(set(names) - set(table))} are not among its columns")
        table = table.astype(np.float32)
    except (ValueError, ElementTree.ParseError) as error:
        raise ValueError(f"{path} cannot be read with {label_list.name}: {error}") from None
    return table.drop(columns=names).to_numpy(), table[names]
