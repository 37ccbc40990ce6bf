"""Tags as the CSV that ExifTool imports, beside the options that add them to the files or to their sidecars."""

from pathlib import Path

import pandas as pd

from zslcore.own_data.predictions import Predictions
from zslcore.storage import write_text

HEADER = ["SourceFile", "XMP-dc:Subject"]
# The files' name, what follows a photograph's name, and where it may have keywords that the new ones would hide.
DESTINATIONS = [("keywords", "", "IPTC:Keywords"), ("sidecars", ".xmp", "MWG:Keywords")]

# ExifTool reads an argument a line. The first pass adds the tags to the keywords that are there.
# The second removes those that are now there twice, with a separator that no keyword holds.
BOTH_PASSES = "-charset\nfilename=utf8\n-preserve\n-q\n-q\n-srcfile\n%d%F{suffix}\n{files}\n"
ADD = "-sep\n; \n-addTagsFromFile\n@\n-XMP-dc:Subject+<{existing}\n-csv+={table}\n"
TIDY = "-sep\n|#|\n-tagsFromFile\n%d%F{suffix}\n-XMP-dc:Subject<${{XMP-dc:Subject;NoDups(1)}}\n"
DONE = "-echo3\nFinished. A copy of each file that was changed has _original after its name.\n"
ARGUMENTS = f"{ADD}{BOTH_PASSES}-execute\n{TIDY}{DONE}{BOTH_PASSES}"
NOTHING_TO_DO = "-echo\nNo photograph has a tag.\n"


def write_keywords(predictions: Predictions, folder: Path) -> str:
    """Write keywords.csv and keywords.args for the photographs, and sidecars.csv and sidecars.args for a.jpg.xmp.

    Returns a sentence that gives the command.
    """
    (folder / ".started").mkdir(parents=True, exist_ok=True)  # so that these tables are never read as annotations
    tags = predictions.tags().replace("^(?=[=+@-])", " ", regex=True)  # ExifTool drops the space; Excel runs no formula
    tagged = {
        image.resolve().as_posix(): keywords
        for image, keywords in zip(predictions.batch.images, tags, strict=True)
        if keywords and "\n" not in str(image)  # the rest of such a name would be read as an option
    }
    files = "\n".join(tagged)

    for name, suffix, existing in DESTINATIONS:
        table = folder / f"{name}.csv"
        rows = pd.DataFrame(
            [[f"{path}{suffix}", words] for path, words in tagged.items()], columns=HEADER, dtype=object
        )
        write_text(rows.to_csv(index=False), table)
        arguments = ARGUMENTS.format(existing=existing, table=table, suffix=suffix, files=files)
        write_text(arguments if tagged else NOTHING_TO_DO, table.with_suffix(".args"))
    return f'To add the tags to the photographs as keywords: exiftool -@ "{folder / "keywords.args"}"'
