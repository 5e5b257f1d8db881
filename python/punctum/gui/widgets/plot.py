"""A matplotlib figure inside a panel."""

import io

from matplotlib.figure import Figure
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QImage, QMouseEvent, QPainter, QPaintEvent
from qtpy.QtWidgets import QDialog, QSizePolicy, QVBoxLayout, QWidget

_ENLARGED = 1100  # screen pixels across, which a laptop has room for
_SCREEN_SHARE = 0.9  # the most that an enlarged plot takes
_LEAST_DPI = 20  # below this, matplotlib cannot set small text
_SLACK = 2  # pixels by which the image's width may be off before it is drawn again


class Plot(QWidget):
    """Shows a whole `Figure`, scaled to the panel's width, so that the library's figures keep their layout.

    A click opens it large. A figure about 4 inches wide is legible without that. It is hidden while it has no figure.
    """

    def __init__(self, enlarges: bool = True) -> None:
        super().__init__()
        self.figure: Figure | None = None
        self._image: QImage | None = None
        self._enlarges = enlarges
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)
        if enlarges:
            self.setCursor(Qt.CursorShape.PointingHandCursor)
            self.setToolTip("Click to enlarge")
        self.hide()

    def show_figure(self, figure: Figure | None) -> None:
        """Call it again after changing the figure. None hides the plot."""
        self.figure = figure
        self._image = None
        self.setVisible(figure is not None)
        self.updateGeometry()
        self.update()

    def show_across(self, figure: Figure | None, width: int) -> None:
        """Like `show_figure`, in a group that folds away: that gives it no more height than it insists on."""
        self.show_figure(figure)
        self.setMinimumHeight(self.heightForWidth(width))

    def enlarge(self) -> QDialog:
        dialog = QDialog(self)
        plot = Plot(enlarges=False)
        dialog.setWindowTitle("punctum")
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        QVBoxLayout(dialog).addWidget(plot)
        plot.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        plot.show_figure(self.figure)
        size = QSize(_ENLARGED, self.heightForWidth(_ENLARGED))
        room = (self.screen().availableSize() * _SCREEN_SHARE).boundedTo(size)
        dialog.resize(size.scaled(room, Qt.AspectRatioMode.KeepAspectRatio))
        dialog.show()
        return dialog

    def heightForWidth(self, width: int) -> int:
        return round(width * self.figure.get_figheight() / self.figure.get_figwidth()) if self.figure else 0

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if self._enlarges:
            self.enlarge()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        if self.figure is None:
            return
        inches_wide, inches_high = self.figure.get_size_inches()
        ratio = self.devicePixelRatioF()
        dpi = max(min(self.width() / inches_wide, self.height() / inches_high) * ratio, _LEAST_DPI)
        if self._image is None or abs(self._image.width() - dpi * inches_wide) > _SLACK:
            png = io.BytesIO()
            self.figure.savefig(png, format="png", dpi=dpi, pil_kwargs={"compress_level": 0})
            self._image = QImage.fromData(png.getvalue())
            self._image.setDevicePixelRatio(ratio)
        with QPainter(self) as painter:
            painter.drawImage(round((self.width() - self._image.width() / ratio) / 2), 0, self._image)
