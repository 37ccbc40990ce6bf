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
        Seconds between queries. The default keeps within Flickr's 3,600 an hour.
    retries : int, default 5
        How often a passing fault is retried, with doubling waits, or as long as the reply asks.
    """

    def __init__(self, url: str = FLICKR_URL, interval: float = 1.0, retries: int = 5) -> None:
        self.url, self.interval, self.retries = url, interval, retries
        self._next_query = 0.0

    def __call__(self, tags: str | Sequence[str]) -> int:
        key = os.environ.get("FLICKR_API_KEY", "").strip()
        if not key:
            raise ValueError("Set the environment variable FLICKR_API_KEY to your API key, from a paid Flickr account.")
        plain = [_plain_tag(tag) for tag in ([tags] if isinstance(tags, str) else tags)]
        if not plain or not all(plain):
            raise ValueError(f"A tag needs a letter or a digit: {tags!r}.")
        query = {"method": "flickr.photos.search", "api_key": key, "tags": ",".join(plain), "tag_mode": "all"}
        for attempt in range(self.retries + 1):
            time.sleep(max(0, self._next_query - time.monotonic()))
            total, problem, wait = self._ask(query | {"per_page": "1", "format": "json", "nojsoncallback": "1"})
            self._next_query = time.monotonic() + max(wait or 0, self.interval * (2**attempt if problem else 1))
            if not problem:
                return total
            if wait is None:
                break
        raise OSError(f"Flickr gave no count for {', '.join(plain)}: {problem.replace(key, '...')}")

    def _ask(self, query: dict[str, str]) -> tuple[int, str, float | None]:
        """The total, any problem, and the least wait before trying again (None: do not)."""
        try:
            reply = requests.get(self.url, query, timeout=30)
            if not reply.ok:
                passing = reply.status_code == 429 or reply.status_code >= 500
                return 0, f"HTTP {reply.status_code}", (Retry().get_retry_after(reply.raw) or 0) if passing else None
            body = reply.json()
            if body["stat"] != "ok":
                passing = int(body["code"]) in TRY_AGAIN_CODES
                return 0, f"error {body['code']}, {body['message']}", 0 if passing else None
            return int(body["photos"]["total"]), "", 0
        except (requests.RequestException, InvalidHeader, ValueError, KeyError, TypeError) as error:
            return 0, type(error).__name__, 0  # its text would hold the address, and so the key
