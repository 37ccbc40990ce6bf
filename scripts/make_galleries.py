"""Draw figures/photographs/: what each chapter's method makes of ucmerced's photographs, with the mistakes marked.

Usage: python scripts/make_galleries.py [NAME...]

It needs ucmerced, and for the galleries from names the deep extra. No photograph is chosen by eye: each row is an even
sample of what a method answered, so mistakes show about as often as they happen.
"""

import io
import shutil
import sys
import tempfile
import textwrap
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from zslcore import (
    BLZSL,
    COSTA,
    SPZSR,
    FewShotSVM,
    RecognitionProtocol,
    TaggingProtocol,
    ZeroShotClassifier,
    ZeroShotTagger,
    load,
    plots,
    read_job,
)
from zslcore.course.studies.tagger import FOLDER_IMAGES
from zslcore.datasets.catalogue import read
from zslcore.experiments.few_shot import draw_examples
from zslcore.numerics import centre_and_length, subsample, unit_rows

FOLDER = Path(__file__).parents[1] / "figures" / "photographs"
CREDIT = "A cross marks a mistake, by the data set's labels.\nPhotographs: UC Merced Land Use, from USGS imagery."
WIDTH, SIDE = 4, 112  # four across, so that the words can be read on a phone
HIDDEN = ["cars", "water", "sand", "court"]  # a quarter of the 17 tags, from common to rare
RANKED = "Each row samples the top of a ranking, down to as many photographs as truly have the tag."


@cache
def tagging(features):
    return TaggingProtocol(load("ucmerced", "tagging", features))


@cache
def recognition(features):
    return RecognitionProtocol(load("ucmerced", "recognition", features))


def evenly(rows):
    """The middle one of each of WIDTH equal parts."""
    return np.array([part[len(part) // 2] for part in np.array_split(rows, WIDTH) if len(part)], dtype=int)


def scores_of(model, X):
    return pd.DataFrame(model.decision_function(X), columns=model.classes_)


def tag_row(protocol, label, scores, heading="", n=None):
    """A sample of the n test photographs that score highest. By default, n is how many truly have the tag."""
    images = np.array(protocol.data.images)[~protocol.data.train]
    truth = protocol.Y_test[label].to_numpy() == 1
    top = np.argsort(-np.asarray(scores), kind="stable")[: truth.sum() if n is None else n]

    name = "\n".join(filter(None, [f"“{label}”", heading, f"{truth[top].sum()} of {len(top)} right"]))
    name += "" if n is None else f"\n{truth.sum() - truth[top].sum()} missed"
    return name, images[evenly(top)], ~truth[evenly(top)], None


def class_row(protocol, name, named, heading=""):
    """A sample of one class's photographs, the rightly named first. A mistake is captioned by the name that it got."""
    images = np.array(protocol.data.images)[protocol.data.unseen]
    members = np.flatnonzero(protocol.y_test == name)
    wrong = named != name
    shown = evenly(members[np.lexsort([named[members].astype(str), wrong[members]])])

    title = "\n".join(filter(None, [name, heading, f"{(~wrong[members]).sum()} of {len(members)} right"]))
    return title, images[shown], wrong[shown], [f"“{given}”" * (given != name) for given in named[shown]]


def tags(protocol, model):
    scores, tagged = scores_of(model, protocol.X_test), model.predict(protocol.X_test).sum(axis=0)
    return [tag_row(protocol, label, scores[label], n=tagged[scores.columns.get_loc(label)]) for label in HIDDEN]


def classes(protocol, model):
    named = model.predict(protocol.X_test)
    return [class_row(protocol, name, named) for name in np.unique(protocol.y_test)]


def readme():
    """The README's first command, on the folder of aerial photographs that its table measures."""
    data = read("ucmerced", "tagging")
    rows = np.flatnonzero(~data.train)
    rows = rows[subsample(len(rows), FOLDER_IMAGES, seed=0)]
    images, truth = np.array(data.images)[rows], data.labels.iloc[rows].assign(giraffe=0)

    with tempfile.TemporaryDirectory() as folder:
        for number, image in enumerate(images):
            shutil.copy(image, Path(folder, f"{number:03}.jpg"))
        job = read_job(folder, features="siglip2", new_names="airplane, cars, water, giraffe")
        job.encode()
        job.fit()
        predictions, findings = job.predict(), job.model.estimator.summary()["finding"]

    def row(label):
        tagged = predictions.probabilities[label][predictions.chosen[label]].sort_values(ascending=False)
        present, shown = truth[label].to_numpy() == 1, evenly(tagged.index.to_numpy())
        right = present[tagged.index].sum()
        outcome = (
            textwrap.fill(findings[label], 18) or f"{right} of {len(tagged)} right\n{present.sum() - right} missed"
        )
        return f"“{label}”\n{outcome}", images[shown], ~present[shown], [f"{chance:.0%}" for chance in tagged[shown]]

    title = f"Four names on {len(images)} photographs, with SigLIP 2 and no annotation."
    return f"{title}\nEach row samples what was tagged, from the surest on the left.", list(map(row, job.new))


def start_here():
    protocol = tagging("fisher")
    scores = scores_of(protocol.fit(ZeroShotTagger(), ["water"]), protocol.X_test)
    title = "“water” is removed from the annotations, and found from counts by ZeroShotTagger on Fisher vectors."
    return f"{title}\nThe row samples the top of the ranking.", [tag_row(protocol, "water", scores["water"])]


def features():
    rows = []
    for query in np.random.default_rng(0).choice(len(recognition("fisher").data.y), 2, replace=False):
        for kind, words in {"fisher": "Fisher vectors", "deep": "DINOv2"}.items():
            data = recognition(kind).data
            vectors = unit_rows(data.X - data.X.mean(axis=0))
            near = np.argsort(-vectors @ vectors[query], kind="stable")[[0, 10, 40, 80]]
            captions = ["the query", *(f"{rank}th nearest" for rank in (10, 40, 80))]
            rows.append(
                (f"{data.y[query]}\n{words}", np.array(data.images)[near], data.y[near] != data.y[query], captions)
            )
    return "Two random photographs and their neighbours. A neighbour from another scene counts as a mistake.", rows


def costa():
    protocol = tagging("fisher")
    scores = scores_of(protocol.fit(COSTA(), HIDDEN), protocol.X_test)
    rows = [tag_row(protocol, label, scores[label]) for label in HIDDEN]
    return f"COSTA on Fisher vectors, with these four tags unseen.\n{RANKED}", rows


def few_shot_priors():
    protocol, rows = tagging("fisher"), []
    prior = protocol.fit(COSTA(), HIDDEN)
    C = 0.3 / centre_and_length(protocol.X)[1] ** 2  # the middle one of those that the curves choose among

    for label in HIDDEN[:2]:
        y, k = draw_examples(protocol.Y[[label]], 1, seed=0)[label], list(prior.classes_).index(label)
        for heading, beta in {"no prior": 0, "with the prior": 1}.items():
            svm = FewShotSVM(C, beta).fit(protocol.X[y.notna()], y.dropna(), prior.coef_[k], prior.intercept_[k])
            rows.append(tag_row(protocol, label, svm.decision_function(protocol.X_test), heading))
    return f"An SVM on Fisher vectors, from one positive and 200 negatives.\n{RANKED}", rows


def sp_zsr():
    protocol = recognition("fisher")
    methods = {"BL-ZSL": BLZSL(), "+ SP-ZSR": SPZSR()}
    named = {heading: protocol.fit(method).predict(protocol.X_test) for heading, method in methods.items()}

    right = pd.DataFrame({heading: names == protocol.y_test for heading, names in named.items()})
    gain = right.groupby(protocol.y_test).mean().diff(axis=1).iloc[:, 1].sort_values()
    rows = [class_row(protocol, name, named[heading], heading) for name in gain.index[[-1, 0]] for heading in named]
    return f"Of {len(gain)} unseen scenes, on Fisher vectors: where SP-ZSR does most good, and where least.", rows


def tagger():
    protocol = tagging("fisher")
    title = "ZeroShotTagger on Fisher vectors, with these four tags known only by their counts."
    rows = tags(protocol, protocol.fit(ZeroShotTagger(), HIDDEN))
    return f"{title}\nEach row samples what was tagged, from the surest on the left.", rows


def classifier():
    protocol = recognition("fisher")
    rows = classes(protocol, protocol.fit(ZeroShotClassifier()))
    return "ZeroShotClassifier on Fisher vectors: the unseen scenes, described by their tags' frequencies.", rows


GALLERIES = {
    "readme": readme,
    "00_start_here": start_here,
    "01_features": features,
    "02_costa": costa,
    "03_few_shot_priors": few_shot_priors,
    "04_sp_zsr": sp_zsr,
    "05_tagger": tagger,
    "05_classifier": classifier,
}


def save(name, title, rows):
    images, wrong, captions = ({row[0]: row[part] for row in rows} for part in (1, 2, 3))
    figure = plots.gallery(images, wrong, captions if rows[0][3] is not None else None, SIDE)
    lines = [line for sentence in title.splitlines() for line in textwrap.wrap(sentence, 80)]
    figure.set_size_inches(figure.get_size_inches() + [0.2, 0.5 + 0.18 * len(lines)])
    figure.suptitle("\n".join(lines), size="medium")
    figure.supxlabel(CREDIT, size="small")

    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=90)
    FOLDER.mkdir(exist_ok=True)
    Image.open(png).convert("RGB").quantize(256).save(FOLDER / f"{name}.png", optimize=True)  # a third of the size


if __name__ == "__main__":
    for name in sys.argv[1:] or GALLERIES:
        save(name, *GALLERIES[name]())
        print(name)
