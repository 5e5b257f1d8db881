"""A small table of results."""

from typing import Any

import pandas as pd
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem

from punctum.support.numbers import digits

_MOST_ROWS = 500  # each cell is an object of Qt's, so a long table would hold the window up
_WIDEST_COLUMN = 28  # letters
_ROW_PADDING = 3  # screen pixels


class Sheet(QTableWidget):
    """Shows `table`, read only. It is as tall as its rows, up to `lines` of them, and hidden while it has none."""

    def __init__(self, lines: int = 8) -> None:
        super().__init__()
        self.table = pd.DataFrame()
        self._lines = lines
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setWordWrap(False)
        self.setStyleSheet("QHeaderView::section { padding: 1px 3px; }")
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(1)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + _ROW_PADDING)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.horizontalHeader().setMaximumSectionSize(self.fontMetrics().horizontalAdvance("n" * _WIDEST_COLUMN))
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
                item = QTableWidgetItem(_text(value))
                self.setItem(row, column, item)
                if not isinstance(value, str):
                    item.setTextAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._fit()
        self.setVisible(len(self.table) > 0)

    def _fit(self) -> None:
        height = min(self.rowCount(), self._lines) * self.verticalHeader().defaultSectionSize()
        height += self.horizontalHeader().sizeHint().height() + 2 * self.frameWidth()
        if self.horizontalScrollBar().maximum() > 0:
            height += self.horizontalScrollBar().sizeHint().height()
        self.setFixedHeight(height)


def _text(value: Any) -> str:
    if pd.isna(value):
        return "-"
    return digits(value) if isinstance(value, float) else str(value)
