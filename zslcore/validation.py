"""The checks that every estimator makes on its input."""

import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import get_config
from sklearn.utils.validation import check_is_fitted, validate_data

CONTRACT = (
    "A method is an unfitted scikit-learn estimator. Its fit(X, y, attributes), or fit(X, Y, counts) for tagging, "
    "sets classes_, and its decision_function(X) has a column for each of them."
)


def listed(names: Iterable, most: int = 10) -> str:
    """Names for a message, cut short when there are many.

    >>> listed(["a", "b", "c"], most=2)
    "'a', 'b' and 1 more"
    """
    shown = [repr(name.item() if isinstance(name, np.generic) else name) for name in names]
    n_more = len(shown) - most
    return ", ".join(shown[:most]) + (f" and {n_more} more" if n_more > 0 else "")


def fold(name: object) -> str:
    """What two spellings of one name share: letter case, underscores, extra spaces and Unicode forms do not count.

    >>> fold(" Coffee_Table "), fold("coffee  table")
    ('coffee table', 'coffee table')
    """
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().replace("_", " ").split())


def name_array(names: Iterable) -> np.ndarray:
    """Names as an array that keeps their type: integers stay integers, and text stays text."""
    return pd.Index(list(names), tupleize_cols=False).to_numpy()


def positions(names: Iterable, wanted: Iterable) -> np.ndarray:
    """Where each wanted name stands among the names, or -1.

    >>> positions(["sky", "sea"], ["sea", "sand"])
    array([ 1, -1])
    """
    place = {name: number for number, name in enumerate(names)}
    return np.array([place.get(name, -1) for name in wanted], int)


def sorted_names(names: Iterable) -> list:
    """Names in an order that does not depend on the order that they came in, whatever their types."""
    return sorted(names, key=lambda name: (isinstance(name, str), name))


def check_unique(names: pd.Index, what: str) -> None:
    """Refuse a name that stands twice, since everything is matched by name."""
    if names.has_duplicates:
        raise ValueError(f"{what} names {listed(names[names.duplicated()].unique())} more than once.")


def check_matrix(values: Any, name: str = "X", n_rows: int | None = None) -> np.ndarray:
    """Return a dense, finite, floating-point matrix with one row per image."""
    try:
        matrix = np.asarray(values.toarray() if sparse.issparse(values) else values)
        if matrix.dtype not in (np.float32, np.float64):
            matrix = matrix.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers only: {error}") from None
    if matrix.ndim != 2 or matrix.size == 0:
        raise ValueError(f"{name} must be a matrix with at least one row; its shape is {matrix.shape}.")
    height, width = matrix.shape
    if n_rows not in (None, height):
        hint = " It looks transposed: each image is a row." if width == n_rows else ""
        raise ValueError(f"{name} has {height} rows, but there are labels for {n_rows} images.{hint}")
    if get_config()["assume_finite"]:  # scikit-learn's switch, for callers that have checked already
        return matrix
    with np.errstate(invalid="ignore"):  # only NaN and infinity survive multiplying by zero
        rows = np.flatnonzero(matrix @ np.zeros(width, matrix.dtype))
    if len(rows):
        raise ValueError(f"{name} has NaN or infinite values in rows {listed(rows)} (counting from 0).")
    return matrix


def check_training(estimator: Any, X: Any, n_rows: int | None = None) -> np.ndarray:
    """Check the images given to `fit`, and note `n_features_in_` and any `feature_names_in_` on the estimator."""
    matrix = check_matrix(X, n_rows=n_rows)
    validate_data(estimator, X if hasattr(X, "columns") else matrix, skip_check_array=True)
    return matrix


def check_batch(estimator: Any, X: Any) -> np.ndarray:
    """Check images to be scored against the number and the names of the features that were fitted on."""
    check_is_fitted(estimator)
    matrix = check_matrix(X)
    validate_data(estimator, X if hasattr(X, "columns") else matrix, skip_check_array=True, reset=False)
    return matrix


def columns_for(model: Any, output: Any, wanted: Iterable, remedy: str = CONTRACT) -> np.ndarray:
    """The columns of any method's output for the wanted labels or classes, none of which it may leave out."""
    name, output, names = type(model).__name__, np.asarray(output), name_array(wanted)
    classes = getattr(model, "classes_", ())
    if output.shape[1:] != (len(classes),):
        raise ValueError(f"{name} has {len(classes)} classes_, but an output of shape {output.shape}. {CONTRACT}")

    columns = positions(classes, names)
    left_out = names[columns < 0]
    if left_out.size:
        raise ValueError(f"{name} gives no score to {listed(left_out)}. {remedy}")
    output = output.take(columns, axis=1)
    if pd.isna(output).any():
        raise ValueError(f"{name} gave scores that are NaN.")
    return output


def check_labels(Y: Any, allow_nan: bool = False) -> pd.DataFrame:
    """Return a table of 0.0 and 1.0 with a uniquely named column per label."""
    Y = pd.DataFrame(Y.toarray() if sparse.issparse(Y) else Y)
    if Y.size == 0:
        raise ValueError(f"Y needs a row per image and a column per label; its shape is {Y.shape}.")
    check_unique(Y.columns, "Y")
    try:
        values = Y.to_numpy(dtype=np.float32, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Y must hold only 0 and 1: {error}") from None
    missing = np.isnan(values)
    if missing.any() and not allow_nan:
        raise ValueError(
            f"Y has NaN (not annotated) for {listed(Y.columns[missing.any(axis=0)])}. Only ZeroShotTagger accepts that."
        )
    wrong = ~((values == 0) | (values == 1) | missing).all(axis=0)
    if wrong.any():
        raise ValueError(f"Y must hold only 0 and 1, which {listed(Y.columns[wrong])} does not.")
    return pd.DataFrame(values, columns=Y.columns, copy=False)


def check_positive(**settings: Any) -> None:
    """Refuse settings, or lists of them, that are not finite and above zero."""
    for name, value in settings.items():
        values = np.asarray(value)
        if values.dtype.kind not in "iuf" or not values.size or not (np.isfinite(values) & (values > 0)).all():
            raise ValueError(f"{name} must be a positive number, not {value!r}.")
