"""One door to every data set: a name, or the path of a user's files."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from zslcore.datasets import benchmarks, downloads, published
from zslcore.datasets.names import TASKS
from zslcore.datasets.scenes import scenes_folder
from zslcore.readers.own import own_tasks, read_own
from zslcore.validation import listed

TAGGING_READERS = {
    "miniplaces": published.miniplaces_objects,
    "ucmerced": published.ucmerced_tags,
    "sun09": published.sun09,
    "corel5k": published.corel5k,
    "hsun": benchmarks.hsun,
    "cub_att": benchmarks.cub_att,
}


def read(dataset: str | Path, task: str, seed: int = 0, split: str | None = None) -> Any:
    """Return a `TaggingData` or a `RecognitionData`. `split` names the unseen classes of the latter."""
    if task not in ("tagging", "recognition"):
        raise ValueError(f'task must be "tagging" or "recognition", not {task!r}.')
    if not isinstance(dataset, str) or dataset not in TASKS:
        if not Path(dataset).expanduser().exists():
            raise FileNotFoundError(f"{dataset} is neither a path that exists nor one of {listed(TASKS, 99)}.")
        return read_own(Path(dataset).expanduser().resolve(), task, seed, split or "random")
    if task not in TASKS[dataset]:
        raise ValueError(f"{dataset} is a data set for {TASKS[dataset][0]}, not for {task}.")
    if dataset == "scenes":
        data = read_own(scenes_folder(), task, seed, split or "random")
        return replace(data, name="scenes (synthetic)")
    if task == "tagging":
        return TAGGING_READERS[dataset](seed)
    if dataset == "miniplaces":
        return published.miniplaces_scenes(seed, split or "random")
    if dataset == "ucmerced":
        return published.ucmerced_scenes(seed, split or "random")
    if dataset == "cub_photos":
        return published.cub_photos(seed, split or "standard")
    if dataset in benchmarks.XLSA17:
        return benchmarks.xlsa17(dataset, seed, split or "standard")
    return published.cub(seed, split or "standard", word_vectors=dataset == "cub_word2vec")


def tasks_of(dataset: str | Path, new_labels: str | None = None) -> tuple[str, ...]:
    """The tasks that a data set allows, the likelier first. Typed lines about new labels speak for tagging."""
    tasks = TASKS.get(str(dataset)) or own_tasks(Path(dataset).expanduser().resolve())
    return tuple(sorted(tasks, reverse=True)) if str(new_labels).lower().endswith(".txt") else tasks


def fetch(name: str) -> Path:
    """Download a data set, or `captions`, and verify the files that are already there."""
    if name == "scenes":
        return scenes_folder()
    if name == "miniplaces":
        return downloads.fetch_miniplaces(verify=True)
    if name in benchmarks.XLSA17 or name in downloads.ARCHIVES:
        return downloads.fetch_archives("xlsa17" if name in benchmarks.XLSA17 else name)
    return downloads.fetch_files(name.removesuffix("_word2vec"), verify=True)
