"""The registry of data sets, and one door to them all: a name, or the path of a user's files.

Readers are imported when they are called, so that the command can check a name at once.
"""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

TASKS = ("tagging", "recognition")


@dataclass(frozen=True)
class Entry:
    """A data set that has a name.

    Attributes
    ----------
    downloads : tuple of str
        The folders under `ZSLCORE_DATA` that it needs, its own first.
    tagging, recognition : str or None
        The reader for each task that it suits, as "module:function" within this package.
    split : str
        The default split for recognition.
    has_images : bool
        False for ready features.
    arguments : dict
        What else its reader takes.
    """

    downloads: tuple[str, ...]
    tagging: str | None = None
    recognition: str | None = None
    split: str = "standard"
    has_images: bool = False
    arguments: dict[str, Any] = field(default_factory=dict)

    @property
    def tasks(self) -> tuple[str, ...]:
        """The tasks that it suits."""
        return tuple(task for task in TASKS if getattr(self, task))


CUB_TABLES = ("cub/CUB_200_2011", "cub/standard_split", "cub/proposed_split")
DATASETS: dict[Any, Entry] = {
    "scenes": Entry((), "built_in:objects", "built_in:scenes", "random", has_images=True),
    "miniplaces": Entry(
        ("miniplaces",), "published:miniplaces_objects", "published:miniplaces_scenes", "random", has_images=True
    ),
    "ucmerced": Entry(("ucmerced",), "published:ucmerced_tags", "published:ucmerced_scenes", "random", has_images=True),
    "voc": Entry(("voc",), tagging="published:voc", has_images=True),
    "sun09": Entry(("sun09",), tagging="published:sun09"),
    "corel5k": Entry(("corel5k",), tagging="published:corel5k"),
    "hsun": Entry(("hsun",), tagging="benchmarks:hsun", has_images=True),
    "cub_att": Entry(("cub_att",), tagging="benchmarks:cub_att", has_images=True),
    "cub": Entry(("cub",), recognition="published:cub"),
    "cub_photos": Entry(("cub_photos", *CUB_TABLES), recognition="published:cub_photos", has_images=True),
    "cub_word2vec": Entry(("cub",), recognition="published:cub", arguments={"word_vectors": True}),
    "cub_resnet": Entry(("xlsa17", "cub/standard_split"), None, "benchmarks:xlsa17", arguments={"name": "cub_resnet"}),
    **{
        name: Entry(("xlsa17",), recognition="benchmarks:xlsa17", arguments={"name": name})
        for name in ("awa1", "awa2", "apy", "sun")
    },
}


def _function(name: str) -> Callable:
    return resolve_name(f"{__package__}.{name}")


def _existing(dataset: str | Path) -> Path:
    path = Path(dataset).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"{dataset} is neither a path that exists nor one of {', '.join(DATASETS)}.")
    return path.resolve()


def read(
    dataset: str | Path, task: str, seed: int = 0, split: str | None = None, read_as: str | None = None,
    leave_out: Iterable[str | Path] = (),
) -> Any:  # fmt: skip
    """Read a data set's annotations, without extracting features.

    Parameters
    ----------
    dataset : str or Path
        A name in `DATASETS`, or the path of your own files.
    task : {"tagging", "recognition"}
        Many labels per image, or one class.
    seed : int, default 0
        Draws the split.
    split : str, optional
        For recognition: "standard", "proposed", "random", or a file with an unseen class a line.
    read_as : str, optional
        For your own files: how to read a column or a file, such as "checked=ignore" (docs/files.md).
    leave_out : iterable of paths
        Folders and files among your own that are not training data.

    Returns
    -------
    TaggingData or RecognitionData
    """
    if task not in TASKS:
        raise ValueError(f'task must be "tagging" or "recognition", not {task!r}.')
    if (entry := DATASETS.get(dataset)) is None:  # a Path is always a path, whatever it is called
        from zslcore.readers.own import read_own

        return read_own(_existing(dataset), task, seed, split or "random", read_as, leave_out)

    if task not in entry.tasks:
        raise ValueError(f"{dataset} is a data set for {entry.tasks[0]}, not for {task}.")
    arguments = entry.arguments | ({"split": split or entry.split} if task == "recognition" else {})
    data = _function(getattr(entry, task))(seed=seed, **arguments)
    return replace(data, ids=data.ids or _ids(data))


def _ids(data: Any) -> list[str]:
    """Each image's path below the folder that holds them all. Ready features are known by their rows, from 1."""
    if not data.images:
        return [str(number) for number, _ in enumerate(data.X, 1)]
    folder = os.path.commonpath({image.parent for image in data.images})
    return [image.relative_to(folder).as_posix() for image in data.images]


def offers(dataset: str | Path, read_as: str | None = None, leave_out: Iterable[str | Path] = ()) -> set[str]:
    """Which of "tagging" (labels), "recognition" (attributes) and "images" a data set has. Arguments as in `read`."""
    if entry := DATASETS.get(dataset):
        return {*entry.tasks, *["images"] * entry.has_images}
    from zslcore.readers.tasks import own_offers

    return own_offers(_existing(dataset), read_as, leave_out)


def tasks_of(
    dataset: str | Path, new_labels: str | Path | None = None, new_names: object = None, read_as: str | None = None,
    leave_out: Iterable[str | Path] = (),
) -> tuple[str, ...]:  # fmt: skip
    """The tasks that a data set suits, the likelier first.

    Your own files suit tagging if they have labels, and recognition if they have attributes. With both, recognition
    comes first, unless the new labels are typed lines or names. With neither, both tasks can work from names.

    Parameters
    ----------
    dataset : str or Path
        A data set's name, or the path of your own files.
    new_labels : str or Path, optional
        The file about new labels, if it is not the one beside the data.
    new_names : str or list, optional
        The names of new labels.
    read_as : str, optional
        How to read a column or a file of your own.
    leave_out : iterable of paths
        Folders and files among your own that are not training data.

    Returns
    -------
    tuple of str

    Examples
    --------
    >>> tasks_of("cub")
    ('recognition',)
    """
    if entry := DATASETS.get(dataset):
        return entry.tasks
    from zslcore.readers.tasks import own_tasks

    excluded = [*leave_out, *filter(None, [new_labels])]
    return own_tasks(_existing(dataset), Path(new_labels) if new_labels else None, bool(new_names), read_as, excluded)


def fetch(name: str) -> Path:
    """Download a data set, or `captions`, and verify the files that are already there. Return its folder."""
    folders = DATASETS[name].downloads if name in DATASETS else (name,)
    fetched = [_function("downloads:fetch")(folder, verify=True) for folder in folders]
    return fetched[0] if fetched else _function("scenes:scenes_folder")()
