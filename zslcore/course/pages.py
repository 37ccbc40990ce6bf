"""A notebook as one web page that needs no kernel, no script and no network."""

import copy
import re
from pathlib import Path
from typing import Any

import nbformat
from jinja2 import pass_context
from latex2mathml.converter import convert
from nbconvert import HTMLExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from pygments.formatters import HtmlFormatter

from zslcore.course.chapters import drop_widgets

STYLE = Path(__file__).with_name("page.css")
NO_SLIDER = (
    '<p class="no-kernel">A slider needs a running notebook, so this page shows one position of it. '
    "Open the chapter in JupyterLab to move it.</p>"
)
# Usual TeX that latex2mathml draws wrongly, and a spelling of it that it draws well.
SPELLINGS = {
    r"(?<!\\left)(?<!\\right)\\[lr]Vert": r"\\|",
    r"\\[Bb]igg?[lr]?(?=\\\|)": "",
    r"\{aligned\}": "{align*}",
    r"(\\(log|exp)) (?=[\w\\])": r"\1\\,",
}
TEMPLATE = """{% extends "base/display_priority.j2" %}
{% block header %}<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{{ resources.title | e }}</title><style>{{ resources.style }}</style></head><body class="run"><main>
{% endblock %}
{% block markdowncell scoped %}{{ cell.source | markdown2html }}{% endblock %}
{% block input scoped %}{{ cell.source | highlight_code }}{% endblock %}
{% block execute_result scoped %}{% block data_priority scoped %}{{ super() }}{% endblock %}{% endblock %}
{% block stream scoped %}<pre>{{ output.text | strip_ansi | e }}</pre>{% endblock %}
{% block data_text scoped %}<pre>{{ output.data["text/plain"] | strip_ansi | e }}</pre>{% endblock %}
{% block data_html scoped %}<div class="text_html">{{ output.data["text/html"] }}</div>{% endblock %}
{% block data_markdown scoped %}{{ output.data["text/markdown"] | markdown2html }}{% endblock %}
{% block data_latex scoped %}{{ output.data["text/latex"] | markdown2html }}{% endblock %}
{% block data_svg scoped %}{{ output.data["image/svg+xml"] }}{% endblock %}
{% block data_png scoped %}<p><img src="data:image/png;base64,{{ output.data["image/png"] }}"
 alt="{{ (output | get_metadata("alt", "image/png") or "A figure") | e }}"></p>{% endblock %}
{% block data_jpg scoped %}<p><img src="data:image/jpeg;base64,{{ output.data["image/jpeg"] }}"
 alt="{{ (output | get_metadata("alt", "image/jpeg") or "A figure") | e }}"></p>{% endblock %}
{% block footer %}</main></body></html>{% endblock %}"""


def mathml(tex: str, display: bool) -> str:
    """A formula as MathML, which browsers draw themselves. Its box scrolls if the screen is too narrow."""
    for usual, understood in SPELLINGS.items():
        tex = re.sub(usual, understood, tex)
    kind = "block" if display else "inline"
    return f'<span class="formula {kind}">{convert(tex, display=kind)}</span>'


def for_reading(notebook: Any) -> Any:
    """A copy of the notebook without what needs a kernel: empty cells go, and each slider gives way to a note."""
    notebook = drop_widgets(copy.deepcopy(notebook))
    cells = []
    for cell in (cell for cell in notebook.cells if cell.source.strip()):
        cells.append(cell)
        if cell.cell_type == "code" and "report.slider(" in cell.source:
            cells.append(nbformat.v4.new_markdown_cell(NO_SLIDER))
    notebook.cells = cells
    return notebook


def to_html(notebook: Any, name: str) -> str:
    """The notebook as one page, titled by its first heading or else by `name`."""
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    heading = re.search(r"^# (.+)", prose, re.MULTILINE)
    style = STYLE.read_text("utf-8") + HtmlFormatter().get_style_defs(".highlight")

    exporter = _Exporter(raw_template=TEMPLATE, template_name="basic")
    resources = {"title": heading[1] if heading else name, "style": style}
    return exporter.from_notebook_node(for_reading(notebook), resources)[0]


class _Renderer(IPythonRenderer):
    def block_math(self, body: str) -> str:
        return mathml(body, display=True)

    def inline_math(self, body: str) -> str:
        return mathml(body, display=False)

    def latex_environment(self, name: str, body: str) -> str:
        return mathml(rf"\begin{{{name}}}{body}\end{{{name}}}", display=True)


class _Exporter(HTMLExporter):
    @pass_context
    def markdown2html(self, context: Any, source: str) -> str:
        attachments = context["cell"].get("attachments")
        renderer = _Renderer(escape=False, attachments=attachments, exclude_anchor_links=True)
        return MarkdownWithMath(renderer=renderer).render(source)
