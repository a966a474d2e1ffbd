"""The page that ``report`` gives."""

from __future__ import annotations

import os
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, TextIO, overload

import jinja2

from pandas_fitstats.display.labels import as_text
from pandas_fitstats.display.report import left_out
from pandas_fitstats.display.report.phrases import as_html, as_plain_text, counted, named, names
from pandas_fitstats.display.report.sections import sections
from pandas_fitstats.display.report.sentences import findings
from pandas_fitstats.display.report.study import Study


class Report:
    """One page on a set of models. It shows itself in a notebook, and prints as its sentences."""

    def __init__(self, study: Study, title: str | None) -> None:
        """Keep only text and images, so that later changes of the frame cannot reach the page."""
        result = study.overall.result
        parts = sections(study)
        dropped, undefined = left_out.dropped_rows(study), left_out.undefined_scores(study)
        actual = as_text(result.actuals[0])
        models = names([named(result.models[model]) for model in study.ranked_models])
        self._title = f"Predictions of {actual}" if title is None else as_text(title)
        self._findings = findings(study, dropped, undefined)
        self._content: dict[str, Any] = {
            "title": self._title,
            "notes": [
                f"{models} against {named(actual)}, on {counted(study.rows, 'row')}.",
                *study.overall.notes,
            ],
            "findings": self._findings,
            "sections": parts,
            "dropped": dropped,
            "undefined": undefined,
            "calls": list(study.calls.written),
        }

    @overload
    def to_html(self, path: None = None) -> str: ...

    @overload
    def to_html(self, path: str | os.PathLike[str] | TextIO) -> None: ...

    def to_html(self, path: str | os.PathLike[str] | TextIO | None = None) -> str | None:
        """Write one file that needs nothing else, or without a path give its text."""
        page = _template().render(self._content, is_file=True)
        if path is None:
            return page
        if isinstance(path, str | os.PathLike):
            Path(path).expanduser().write_text(page, "utf-8")
        else:  # the page declares UTF-8, and ASCII reads the same in whatever the file has
            path.write(page.encode("ascii", "xmlcharrefreplace").decode())
        return None

    def _repr_html_(self) -> str:
        return _template().render(self._content, is_file=False)

    def __repr__(self) -> str:
        return "\n".join(
            [self._title, *(f"{topic}: {as_plain_text(text)}" for topic, text in self._findings)]
        )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["with_names"] = as_html
    return environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
