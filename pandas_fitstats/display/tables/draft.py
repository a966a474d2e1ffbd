"""A copy of a table that is made for one export, and what that needs of a Styler's insides."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from copy import copy
from typing import Any, NamedTuple, TypeAlias

import pandas as pd
from pandas.io.formats.format import save_to_buffer  # type: ignore[attr-defined]
from pandas.io.formats.style import Styler
from pandas.io.formats.style_render import _parse_latex_css_conversion  # type: ignore[attr-defined]

from pandas_fitstats.display.tables import markup

Declaration: TypeAlias = tuple[str, str]
_Styles: TypeAlias = defaultdict[tuple[int, int], list[Declaration]]
_Formats: TypeAlias = defaultdict[tuple[int, int], Callable[[Any], Any]]

_SEPARATOR = "\x1f"  # no label holds a control character
_GRADIENT_OF_NAN = [("background-color", "#000000"), ("color", "#f1f1f1")]


class Look(NamedTuple):
    css: str

    @property
    def declarations(self) -> list[Declaration]:
        return re.findall(r"([\w-]+): ([^;]+);", self.css)


BEST = Look("font-weight: bold;")
UNDEFINED = Look("font-style: italic; color: #808080;")
TOTAL = Look("background-color: rgba(128, 128, 128, 0.16);")


class OpenStyler(Styler):
    """Declares the state of a Styler that pandas' stubs leave out."""

    data: pd.DataFrame
    caption: str | tuple[str, str] | None
    table_styles: list[Any] | None
    concatenated: list[Styler]
    hide_index_: list[bool]
    ctx: _Styles
    ctx_index: _Styles
    ctx_columns: _Styles
    _display_funcs: _Formats
    _display_funcs_index: _Formats
    _display_funcs_columns: _Formats


class Draft(OpenStyler):
    """Its styles are worked out already, so its labels may change. It is never trimmed."""

    @classmethod
    def of(cls, styler: OpenStyler) -> Draft:
        draft = cls(styler.data)
        vars(draft).update({name: copy(x) for name, x in vars(styler).items()})
        Styler._compute(draft)  # type: ignore[attr-defined]
        # A gradient paints NaN black, which would make an undefined score look extreme.
        for at in zip(*draft.data.isna().to_numpy().nonzero(), strict=True):
            if _GRADIENT_OF_NAN[0] in draft.ctx[at]:
                draft.ctx[at] = [x for x in draft.ctx[at] if x not in _GRADIENT_OF_NAN]
        return draft

    def _compute(self) -> Draft:
        return self

    def _copy(self, deepcopy: bool = False) -> Draft:
        return self

    def _translate(self, *args: Any, **options: Any) -> Any:
        with pd.option_context("styler.render.max_elements", self.data.size + 1):
            return super()._translate(*args, **options)  # type: ignore[misc]

    def write_in(self, language: markup.Language) -> None:
        """Escape numbers and labels, but for the labels that the user has formatted."""

        def escaped(write: Callable[[Any], str]) -> Callable[[Any], str]:
            return lambda value: language.number(str(write(value)))

        for at, write in self._display_funcs.items():
            self._display_funcs[at] = escaped(write)
        for labels in (self._display_funcs_index, self._display_funcs_columns):
            labels.default_factory = lambda: language.label
            labels.update({at: language.label for at, x in labels.items() if x is markup.html})
        # A Styler escapes no names.
        names = [name and language.label(name) for name in self.data.index.names]
        self.data = self.data.set_axis(self.data.index.set_names(names))

    def recolour(self, changes: dict[Declaration, str | None]) -> None:
        """Give some CSS declarations another value, or with None take them out."""
        for styles in (self.ctx, self.ctx_index):
            for at, own in styles.items():
                changed = [(name, changes.get((name, value), value)) for name, value in own]
                styles[at] = [(name, value) for name, value in changed if value is not None]

    def style_in_latex(self, ruled: bool) -> None:
        """Turn CSS into commands or take it out. Our own colours go, since they need a package."""
        self.recolour({TOTAL.declarations[0]: None, UNDEFINED.declarations[1]: None})
        for styles in (self.ctx, self.ctx_index, self.ctx_columns):
            for at, own in styles.items():
                styles[at] = [command for declaration in own for command in _commands(declaration)]
        for other in self.concatenated:
            if isinstance(other, Draft):
                other.style_in_latex(ruled)
        commands = [x for x in self.table_styles or [] if not any(name for name, _ in x["props"])]
        ours = dict.fromkeys(["toprule", "midrule", "bottomrule"] if ruled else [], "hline")
        ours["position_float"] = "centering"
        self.table_styles = [{"selector": name, "props": [("", x)]} for name, x in ours.items()]
        self.table_styles += commands

    def aligned(self, buf: Any = None, encoding: str | None = None, **options: Any) -> Any:
        """Write text with labels to the left and numbers to the right, and then the caption."""
        options |= {"sparse_index": False, "sparse_columns": False, "delimiter": _SEPARATOR}
        rows = [line.split(_SEPARATOR) for line in self.to_string(**options).split("\n")[:-1]]
        table = pd.DataFrame(rows).fillna("")
        labels = self.hide_index_.count(False)
        for position, (_, column) in enumerate(table.items()):
            pad = column.str.ljust if position < labels else column.str.rjust
            table[position] = pad(column.str.len().max())
        lines = ["  ".join(row).rstrip() for row in table.to_numpy()]
        caption = self.caption if isinstance(self.caption, str | None) else self.caption[0]
        text = "".join(f"{line}\n" for line in [*lines, caption] if line)
        return save_to_buffer(text, buf, encoding if buf is not None else None)


def _commands(declaration: Declaration) -> list[Declaration]:
    """Keep what a user wrote as LaTeX, such as "bfseries: ;" or "cellcolor: {red};"."""
    name, value = declaration
    if name.isalpha() and re.match(r"$|[{\[]|--", str(value)):
        return [(name, value.replace("--latex", ""))]
    return _parse_latex_css_conversion([declaration])
