"""The grid in which a user answers yes or no about the images that the tagger is least sure of."""

from collections import defaultdict
from functools import partial
from typing import TYPE_CHECKING, Any

import ipywidgets as widgets

from zslcore.own_data.pictures import paragraph, strip, tile

if TYPE_CHECKING:
    from zslcore.own_data.tagging import TaggingJob

QUESTIONS = 10  # images in one round
SIDE = 176  # pixels
STYLES = {1: "success", 0: "danger"}


class ReviewGrid(widgets.VBox):
    """A label's questions, a round at a time, above its present ranking.

    A click is saved before the tagger learns from it. A second click on the same button takes the answer back.
    The questions stay in place until the next round is asked for, so that nothing moves under the pointer.
    """

    def __init__(self, job: "TaggingJob") -> None:
        self.job = job
        self.shown: dict[Any, set[int]] = defaultdict(set)
        self.buttons: dict[int, dict[int, widgets.Button]] = {}

        self.label = widgets.Dropdown(options=job.new, description="Label")
        self.label.observe(self.ask, "value")
        self.more = widgets.Button(description="Next images", button_style="primary")
        self.more.on_click(self.ask)

        self.cards = widgets.Box(layout={"flex_flow": "row wrap"})
        self.question, self.status, self.ranking = widgets.HTML(), widgets.HTML(), widgets.HTML()
        super().__init__([self.label, self.question, self.cards, self.more, self.status, self.ranking])
        self.ask()

    def ask(self, event: Any = None) -> None:
        """Show the next round. Images that were passed over come back only when no others are left."""
        label = self.label.value
        shown = self.shown[label]
        worth_asking = self.job.model.estimator.to_review(label, len(shown) + QUESTIONS).tolist()
        rows = sorted(worth_asking, key=shown.__contains__)[:QUESTIONS]
        shown.update(rows)

        self.buttons = {row: {answer: self._button(row, answer) for answer in (1, 0)} for row in rows}
        self.cards.children = [self._card(row) for row in rows]
        question = f"Does each image show “{label}”? Pass over any that you cannot tell."
        self.question.value = paragraph(question if rows else f"Every image has its answer for “{label}”.")
        self._show_ranking()

    def _button(self, row: int, answer: int) -> widgets.Button:
        button = widgets.Button(description="Yes" if answer else "No", layout={"width": f"{SIDE // 2 - 2}px"})
        button.on_click(partial(self._clicked, self.label.value, row, answer))
        return button

    def _card(self, row: int) -> widgets.VBox:
        picture = widgets.HTML(tile(self.job.collection, row, side=SIDE))
        buttons = widgets.HBox(list(self.buttons[row].values()))
        return widgets.VBox([picture, buttons], layout={"margin": "4px", "justify_content": "space-between"})

    def _clicked(self, label: Any, row: int, answer: int, button: widgets.Button) -> None:
        given = None if button.button_style else answer
        try:
            self.job.answer(label, row, given)
        except (OSError, ValueError) as error:  # Jupyter would show it only in its log
            self.status.value = paragraph(f"That answer was NOT saved. {error}")
            return

        for meaning, other in self.buttons[row].items():
            other.button_style = STYLES[meaning] if meaning == given else ""
            other.icon = "check" if meaning == given else ""
        self.status.value = paragraph(
            f"Saved in {self.job.answers_file}. When you have finished, run the cells below again: "
            "that brings the predictions and the saved model up to date."
        )
        self._show_ranking()

    def _show_ranking(self) -> None:
        label = self.label.value
        ranking = self.job.model.estimator.ranking(label)
        likeliest = ranking.loc[ranking["answer"].isna(), "probability"][:6]

        tiles = [tile(self.job.collection, row, f"{chance:.0%}") for row, chance in likeliest.items()]
        text = self.job.outlook(label, ranking["tag"])
        self.ranking.value = strip(f"The likeliest for “{label}” that you have not marked", text, tiles)
