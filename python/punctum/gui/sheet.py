"""A small table of results."""

from typing import Any

import pandas as pd
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem

from punctum.cli.results import digits

_MOST_ROWS = 500


class Sheet(QTableWidget):
    """Read only, as tall as its rows up to `lines` of them, and hidden while it has none. `table` is what it shows."""

    def __init__(self, lines: int = 8) -> None:
        super().__init__()
        self.table, self._lines = pd.DataFrame(), lines
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setWordWrap(False)
        self.setStyleSheet("QHeaderView::section { padding: 1px 3px; }")
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(1)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 3)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.horizontalHeader().setMaximumSectionSize(self.fontMetrics().horizontalAdvance("n" * 28))
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.horizontalHeader().setStretchLastSection(True)
        self.horizontalScrollBar().rangeChanged.connect(self._fit)
        self.hide()

    def show_table(self, table: pd.DataFrame | None, corner: str = "") -> None:
        """The index is the first column, under the heading `corner`."""
        self.table = pd.DataFrame() if table is None else table.head(_MOST_ROWS)
        self.setRowCount(0)
        self.setRowCount(len(self.table))
        self.setColumnCount(self.table.shape[1] + 1)
        self.setHorizontalHeaderLabels([corner, *self.table.columns])
        for row, values in enumerate(self.table.itertuples(name=None)):
            for column, value in enumerate(values):
                self.setItem(row, column, item := QTableWidgetItem(_text(value)))
                if not isinstance(value, str):
                    item.setTextAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._fit()
        self.setVisible(len(self.table) > 0)

    def _fit(self) -> None:
        bar, rows = self.horizontalScrollBar(), min(self.rowCount(), self._lines)
        around = self.horizontalHeader().sizeHint().height() + bar.sizeHint().height() * (bar.maximum() > 0)
        self.setFixedHeight(rows * self.verticalHeader().defaultSectionSize() + around + 2 * self.frameWidth())


def _text(value: Any) -> str:
    return "-" if pd.isna(value) else digits(value) if isinstance(value, float) else str(value)
