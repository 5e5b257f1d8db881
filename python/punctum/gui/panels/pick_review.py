"""Stepping through the picks of a table, and rejecting some."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from punctum import exploration
from punctum.errors import InputError
from punctum.gui.explore.table_panel import TablePanel
from punctum.gui.widgets.fields import Form, Text, row
from punctum.gui.widgets.plot import Plot
from punctum.particles.figures import pick_figure
from punctum.support.types import Indices
from punctum.tables.labels import LABELS, label_column

_PICKS_IN_VIEW = 3  # the canvas spans so many picks' widths
_LEAST_SIDE = 20.0  # nm, for picks of a single place


class PickReview(Form):
    """The rejected picks are one step in the table's history, which each further rejection replaces."""

    def __init__(self, panel: TablePanel) -> None:
        super().__init__()
        self._panel = panel
        self._table: pd.DataFrame | None = None  # with the rejected picks
        self._rows: dict[Any, Indices] = {}
        self._side = _LEAST_SIDE
        self.order: list[Any] = []
        self.index = 0

        self.plot = Plot()
        self.details = Text()
        self.previous_button = panel.button("Previous", partial(self._step, -1))
        self.next_button = panel.button("Next", partial(self._step, 1))
        self.reject_button = panel.button("Reject", self._toggle, "Take this pick out of the table, or put it back")
        self.add("", row(self.previous_button, self.next_button, self.reject_button))
        self.add("", self.details)
        self.add("", self.plot)

    @property
    def current(self) -> Any:
        if not self.order:
            raise InputError("The table has no picks; find the particles first.")
        return self.order[self.index]

    @property
    def _rejected(self) -> list[Any]:
        taken = self._panel.subject.history.taken
        return list(taken[-1].rejected) if taken else []

    def refresh(self) -> None:
        history = self._panel.subject.history
        table = history.undo().table if self._rejected else history.table
        if table is not self._table:
            self._read_picks(table)
        self._show()

    def worst_first(self, scores: "pd.Series[float]") -> None:
        """Puts the picks in the order of their scores. Those without one come last."""
        self.order = list(scores.reindex(self.order).sort_values(kind="stable").index)
        self.index = 0
        self._show()

    def _read_picks(self, table: pd.DataFrame) -> None:
        self._table = table
        self._rows = {}
        if any(name in table for name in LABELS):
            groups = table.groupby(label_column(table, None), observed=True)[["x", "y"]]
            extents = (groups.max() - groups.min()).max(axis=1).drop(-1, errors="ignore").dropna()
            self._rows = {label: np.asarray(groups.indices[label]) for label in extents.index}
            self._side = float(np.fmax(1.1 * extents.quantile(0.9), _LEAST_SIDE))
        self.order = list(self._rows)
        self.index = 0

    def _current_rows(self) -> pd.DataFrame:
        assert self._table is not None
        return self._table.take(self._rows[self.current])

    def _show(self) -> None:
        for button in (self.previous_button, self.next_button, self.reject_button):
            button.setEnabled(bool(self.order))
        if not self.order:
            self.details.setText("The table has no picks.")
            return self.plot.show_figure(None)
        rows = self._current_rows()
        is_rejected = self.current in self._rejected
        self.reject_button.setText("Keep" if is_rejected else "Reject")
        place = f"Pick {self.current}, {self.index + 1:,} of {len(self.order):,}"
        self.details.setText(f"{place}: {len(rows):,} rows{', rejected' if is_rejected else ''}")
        self.plot.show_across(pick_figure(rows, self._side), self._panel.scroll_area.viewport().width())

    def _step(self, by: int) -> None:
        self.index = (self.index + by) % max(len(self.order), 1)
        self._show()
        rows = self._current_rows()
        reach = _PICKS_IN_VIEW * self._side / 2
        if self._panel.stage.view == "xy":
            self._panel.stage.fit({axis: (rows[axis].mean() - reach, rows[axis].mean() + reach) for axis in "xy"})

    def _toggle(self) -> None:
        before = self._rejected
        is_kept = self.current in before
        rejected = [label for label in before if label != self.current] if is_kept else [*before, self.current]

        def amended(history: exploration.History) -> exploration.History:
            start = history.undo() if before else history
            return start.then(exploration.reject(start.table, rejected)) if rejected else start

        self._panel.go(amended)
        if not is_kept:
            self._step(1)
