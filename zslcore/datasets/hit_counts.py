"""Collect a table of hit counts from a search engine, and a client for Flickr's tag search."""

import os
import time
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations_with_replacement
from pathlib import Path

import pandas as pd
import requests
from tqdm.auto import tqdm
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from zslcore.storage import atomic, spreadsheet_text

FLICKR_URL = "https://api.flickr.com/services/rest/"
TRY_AGAIN_CODES = {0, 10, 105, 201}  # Flickr's replies for a search or a service that is briefly unavailable
TRY_AGAIN_STATUSES = (429, *range(500, 600))
SEARCH = {"method": "flickr.photos.search", "tag_mode": "all", "per_page": "1", "format": "json", "nojsoncallback": "1"}
SAVE_SECONDS = 1.0


def collect_hit_counts(
    labels: Iterable[str], count: Callable[[tuple[str, ...]], float], path: str | Path, verbose: bool = True
) -> pd.DataFrame:
    """Ask `count` about each label and each pair, and return the table for `Cooccurrence.from_hit_counts`.

    Parameters
    ----------
    labels : iterable of str
        The known and the new labels.
    count : callable
        Takes a tuple of one or two labels, and returns the number of hits.
    path : str or Path
        A CSV file. Answers are saved as they come, with blanks for those still to ask, so calling again after
        an interruption asks only the rest.
    verbose : bool, default True
        Show progress.

    Returns
    -------
    DataFrame
        With the columns label, other and count.
    """
    path, labels = Path(path), sorted(set(labels))
    queries = {tuple(map(spreadsheet_text, pair)): pair for pair in combinations_with_replacement(labels, 2)}
    hits: dict[tuple, float | None] = dict.fromkeys(queries)
    if path.exists():
        saved = pd.read_csv(path, dtype=str, keep_default_na=False)
        if list(saved) != ["label", "other", "count"]:
            raise ValueError(f"{path} is not a table of hit counts, so it was left as it is.")
        hits |= {(label, other): float(n) for label, other, n in saved.itertuples(index=False) if n}

    def save() -> float:
        with atomic(path) as temporary:
            _table(hits.items()).to_csv(temporary, index=False)
        return time.monotonic()

    saved_at = save()
    try:
        for row in tqdm([row for row in queries if hits[row] is None], unit="query", disable=not verbose):
            hits[row] = float(count(tuple(dict.fromkeys(queries[row]))))
            if time.monotonic() - saved_at >= SAVE_SECONDS:
                saved_at = save()
    finally:
        save()
    return _table((pair, hits[row]) for row, pair in queries.items())


def _table(hits: Iterable[tuple[tuple, float | None]]) -> pd.DataFrame:
    return pd.DataFrame([(*pair, n) for pair, n in hits], columns=["label", "other", "count"])


def _plain_tag(tag: str) -> str:
    """Flickr matches tags without spaces or punctuation, and reads a comma or a minus as an operator.

    Letters, digits and marks are kept: Hindi and Thai write their vowels as marks.
    """
    return "".join(character for character in tag.lower() if unicodedata.category(character)[0] in "LNM")


class FlickrCounter:
    """How many public Flickr photos carry all of these tags? The key comes from `FLICKR_API_KEY`.

    Flickr gives keys to paid accounts only. The key is never stored, and never appears in a message.

    Parameters
    ----------
    url : str
        The address of the API.
    interval : float, default 1.0
        Seconds to wait before each query. The default keeps within Flickr's 3,600 an hour.
    retries : int, default 5
        How often a passing fault is retried, with doubling waits, or as long as the reply asks.
    """

    def __init__(self, url: str = FLICKR_URL, interval: float = 1.0, retries: int = 5) -> None:
        self.url, self.interval, self.retries = url, interval, retries

    def __call__(self, tags: str | Sequence[str]) -> int:
        key = os.environ.get("FLICKR_API_KEY", "").strip()
        if not key:
            raise ValueError("Set the environment variable FLICKR_API_KEY to your API key, from a paid Flickr account.")
        plain = [_plain_tag(tag) for tag in ([tags] if isinstance(tags, str) else tags)]
        if not plain or not all(plain):
            raise ValueError(f"A tag needs a letter or a digit: {tags!r}.")
        query = {**SEARCH, "api_key": key, "tags": ",".join(plain)}

        asked = 0.0
        for attempt in range(self.retries + 1):
            time.sleep(max(asked, self.interval * 2**attempt))
            try:
                reply = requests.get(self.url, query, timeout=30)
                asked = Retry().get_retry_after(reply.raw) or 0
                reply.raise_for_status()
                body = reply.json()
                if body["stat"] == "ok":
                    return int(body["photos"]["total"])
                problem, is_passing = "error {code}, {message}".format(**body), int(body["code"]) in TRY_AGAIN_CODES
            except requests.HTTPError:
                problem, is_passing = f"HTTP {reply.status_code}", reply.status_code in TRY_AGAIN_STATUSES
            except (requests.RequestException, InvalidHeader, ValueError, KeyError, TypeError) as error:
                problem, is_passing = type(error).__name__, True  # its text would hold the address, and so the key
            if not is_passing:
                break
        raise OSError(f"Flickr gave no count for {tags}: {problem.replace(key, '...')}")
