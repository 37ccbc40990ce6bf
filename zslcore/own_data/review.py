"""The view of one label at a time, in which a user sees its tags and corrects them."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import numpy as np

from zslcore.own_data.advice import for_notebook
from zslcore.own_data.gallery import SIDE, STYLE, outlook, paragraph, state, tile

PAGE = 12  # images; also how many answers must change no tag before the view says so
NO_CHANGE = 0.05  # of the tagged images
LARGE_SIDE = 900  # pixels
TO_CHECK, TAGGED, ANSWERED = "To check next", "Tagged, least sure first", "Answered"
ANSWERS = [(1, "Yes"), (0, "No"), (None, "Clear")]
CHOSEN_STYLES = [(1, "success"), (0, "danger")]
SETTLED = "More answers have stopped changing the tags. Look through the tagged images, and move on."
NOT_WRITTEN = "Your answers are saved, but the results on disk are out of date. Mend this, and run this cell again."
SAVER = ThreadPoolExecutor(1)  # one thread, so that the last state is the last to be written

VIEW_STYLE = """<style>
.zsl-view .widget-box {flex-wrap: wrap}
.zsl-view .widget-button, .zsl-view .widget-toggle-button {width: auto}
.zsl-view .zsl-card {width: 204px; margin: 0 8px 16px 0; flex-wrap: nowrap; justify-content: space-between}
.zsl-card .jupyter-button {flex: 1; padding: 0 4px}
.zsl-card figure.zsl {margin: 0; display: block}
.zsl-view .zsl-large, .zsl-large figure.zsl {width: min(900px, 100%)}
.zsl-large figure.zsl img {height: 65vh}
.zsl-text {min-height: 3.4em}
.zsl-fault p {color: var(--jp-error-color1); font-weight: bold}
</style>"""

# Each widget would otherwise send the browser a layout and a style of its own, which makes a page slow to turn.
LAYOUT, BUTTON_STYLE = widgets.Layout(), widgets.ButtonStyle()


class Card(widgets.VBox):
    """One image with its state, and the buttons that answer about it. A second click changes nothing."""

    def __init__(self, view: LabelView, label: str, row: int) -> None:
        self.collection, self.row = view.job.collection, row
        self.picture, self.fault = widgets.HTML(layout=LAYOUT), widgets.HTML(layout=LAYOUT)
        self.buttons = {
            answer: _button(word, partial(view.job.answer, label, row, answer), self.fault, "NOT saved.")
            for answer, word in ANSWERS
        }
        self.enlarge = widgets.ToggleButton(icon="search-plus", tooltip="Enlarge", layout=LAYOUT)
        self.enlarge.observe(view.refresh, "value")
        buttons = widgets.HBox([*self.buttons.values(), self.enlarge], layout=LAYOUT)
        super().__init__([self.picture, self.fault, buttons], layout=LAYOUT)

    def draw(self, about: Any) -> None:
        """`about` is the image's row of the tagger's ranking."""
        side, self._dom_classes = (
            (LARGE_SIDE, ["zsl-card", "zsl-large"]) if self.enlarge.value else (SIDE, ["zsl-card"])
        )
        caption = "You said no" if about.answer == 0 else state(about.probability, about.tag)
        self.picture.value = tile(self.collection, self.row, caption, side)
        for answer, style in CHOSEN_STYLES:
            self.buttons[answer].button_style = style if about.answer == answer else ""


class LabelView(widgets.VBox):
    """A label's images in pages: those to check next, the tagged ones, or the answered ones.

    The images of a page stay in place until another page is asked for, so that nothing moves under the pointer.
    After each change, the job's results are written to `folder` again.
    """

    def __init__(self, job: Any, folder: str | Path | None) -> None:
        self.job, self.folder = job, folder
        self.saving: Future = Future()
        self.history: dict[tuple, np.ndarray] = {}  # the tags, by label and number of answers

        self.fault, self.progress, self.saved = widgets.HTML(), widgets.HTML(), widgets.HTML()
        self.text, self.position = widgets.HTML(_dom_classes=["zsl-text"]), widgets.Label()
        self.cards, self.dropped = widgets.Box(), widgets.Box()
        self.label = widgets.Dropdown(options=job.labels, description="Label")
        self.show = widgets.ToggleButtons(options=[TO_CHECK, TAGGED, ANSWERED])
        for choice in (self.label, self.show):
            choice.observe(self.restart, "value")

        self.name = widgets.Text(placeholder="Another name for this label")
        self.rename = _button("Rename", lambda: job.rename(self.label.value, self.name.value), self.fault)
        self.drop = _button("Drop label", lambda: job.drop(self.label.value), self.fault)
        self.previous = _button("Previous page", partial(self.turn, -PAGE), self.fault)
        self.next = _button("Next page", partial(self.turn, PAGE), self.fault)

        top = widgets.Box([self.label, self.name, self.rename, self.drop, self.dropped])
        pager = widgets.Box([self.previous, self.next, self.position])
        parts = [top, self.fault, self.text, self.show, self.cards, pager, self.progress, self.saved]
        super().__init__([widgets.HTML(f"{STYLE}{VIEW_STYLE}"), *parts], _dom_classes=["zsl-view"])
        self.restart()

    def _repr_mimebundle_(self, **options: Any) -> dict:
        """Without a kernel, as in the page that `zslcore run` writes, the gallery stands in for the view."""
        gallery = self.job.gallery(self.job.predictions())
        return {**super()._repr_mimebundle_(**options), "text/html": gallery.data, "text/plain": "The view of a label"}

    def restart(self, change: Any = None) -> None:
        """Show the first page."""
        self.rows: list[int] = []  # of the pages so far, and then of those to come
        self.start = 0
        self.turn(0)

    def turn(self, step: int) -> None:
        """Show another page. The next one holds what is now most worth seeing, of the images not yet shown."""
        self.start = max(self.start + step, 0)
        label, end = self.label.value, self.start + PAGE
        if step >= 0:
            questions = self.job.model.estimator.to_review(label, end) if self.show.value == TO_CHECK else []
            self.rows = list(dict.fromkeys([*self.rows[: self.start], *questions, *self._listed()]))
        self.cards.children = [Card(self, label, row) for row in self.rows[self.start : end]]
        self.refresh()

    def refresh(self, change: Any = None) -> None:
        """Bring the page up to date with the tagger."""
        label, tagger = self.label.value, self.job.model.estimator
        ranking = tagger.ranking(label).sort_index()
        for card in self.cards.children:
            card.draw(ranking.loc[card.row])
        self.text.value = paragraph(outlook(tagger.summary().loc[label], ranking.tag))
        self.progress.value = paragraph(self._progress(label, ranking.answer.count(), ranking.tag))

        end = self.start + len(self.cards.children)
        n_listed = len({*self.rows[:end], *self._listed()})
        self.previous.disabled, self.next.disabled = not self.start, end >= n_listed
        self.position.value = f"Images {self.start + 1:,} to {end:,} of {n_listed:,}" if n_listed else "No images"

    def follow(self) -> None:
        """Follow the job after an answer, or after a label was dropped or renamed, and save its results."""
        labels, place = self.job.labels, self.label.index
        if labels != list(self.label.options):
            self.label.options = labels
            self.label.index = place % len(labels)
        self.dropped.children = [
            _button(f"Bring back {name}", partial(self.job.keep, name), self.fault) for name in self.job.log.dropped
        ]
        self.refresh()

        if self.folder:
            self.saved.value = paragraph("Saving...")
            self.saving.cancel()
            done = f"Saved: your answers in {self.job.answers_file}, and the results in {self.folder}"
            self.saving = SAVER.submit(_attempt, self._save, self.saved, NOT_WRITTEN, done)

    def _save(self) -> None:
        self.job.write(self.job.predictions(), self.folder)

    def _listed(self) -> Any:
        """The rows that the chosen list now holds."""
        ranking = self.job.model.estimator.ranking(self.label.value)
        lists = {TO_CHECK: "answer.isna()", TAGGED: "tag", ANSWERED: "answer.notna()"}
        rows = ranking.query(lists[self.show.value]).index
        return rows[::-1] if self.show.value == TAGGED else rows

    def _progress(self, label: str, n_answers: int, tags: Any) -> str:
        """Whether the last page of answers still changed the tags."""
        self.history[label, n_answers] = tags
        before = self.history.get((label, n_answers - PAGE))
        if before is None:
            return ""
        n_changed = (before != tags).sum()
        advice = SETTLED if n_changed <= NO_CHANGE * tags.sum() else "More answers will still help."
        return f"Tags that your last {PAGE} answers added or removed: {n_changed:,}. {advice}"


def _button(text: str, action: Callable, place: widgets.HTML, failed: str = "") -> widgets.Button:
    button = widgets.Button(description=text, layout=LAYOUT, style=BUTTON_STYLE)
    button.on_click(lambda _: _attempt(action, place, failed))
    return button


def _attempt(action: Callable, place: widgets.HTML, failed: str, done: str = "") -> None:
    """Do something, and show in `place` how it went. Jupyter would show an error only in its log."""
    try:
        action()
    except (OSError, ValueError) as error:
        message = paragraph(f"{failed} {for_notebook(str(error))}")
        place.value = f'<div class="zsl-fault">{message}</div>'
    else:
        place.value = done and paragraph(done)
