"""The layers that a table under study lies in, and the commands that lead to it."""

from pathlib import Path
from typing import Any

from napari.layers import Layer

from punctum.exploration import History, Step
from punctum.gui import layers
from punctum.gui.commands import command

_KEY = "punctum steps"


class Subject:
    """A table's layer, `source`, which never changes; and from the first step on another, `layer`, with the result."""

    def __init__(self, source: Layer) -> None:
        self.source = self.layer = source
        self.history = History(layers.table_of(source))

    def __deepcopy__(self, memo: Any) -> None:
        """A layer that napari duplicates starts a history of its own."""

    @classmethod
    def of(cls, layer: Layer) -> "Subject":
        known: Subject | None = layer.metadata.get(_KEY)
        return known if known and known.history.table is layers.table_of(layer) else cls(layer)

    def move_to(self, history: History) -> "Subject":
        """The subject with this history. If its layer is a new one, that is still to be added to the viewer."""
        if self.layer is self.source:
            edited = Subject(self.source)
            edited.history, edited.layer = history, layers.table_layer(history.table, f"{self.source.name}_edited")
            edited.layer.metadata[_KEY] = edited
            edited.layer.visible = False  # its rings need no longer lie on the spots
            known = layers.record(self.source)
            layers.record(edited.layer).origin = known.origin or known.path
            return edited
        self.history, layers.record(self.layer).path = history, None
        layers.set_table(self.layer, history.table, unsaved=bool(history.done))
        return self

    def suggestion(self, ending: str) -> Path:
        """A name for an export, beside the table's file."""
        return layers.suggestion(self.layer, ending)

    def commands(self, amended: Step | None = None, **more: Any) -> tuple[list[list[str]], Path, str]:
        """Those for the steps, the file that they end in, and a remark. One step's command may get `more` options."""
        saved = layers.path_of(self.source)
        first = path = saved or layers.suggestion(self.source, ".parquet")
        steps = [(step.command, step.options | (more if step is amended else {})) for step in self.history.taken]
        if saved and (choices := layers.record(self.source).choices):
            steps.insert(0, ("convert", choices))
        lines = []
        for number, (name, options) in enumerate(steps, 1):
            result = first.with_name(f"{first.stem}_step{number}.parquet")
            lines.append(
                command(name, path, result, **options)
                if name == "convert"
                else command(name, path, output=result, **options)
            )
            path = result
        return lines, path, "" if saved else f"First save the layer {self.source.name} as {first}"


def spaced(name: str, table: Path, **options: Any) -> list[str]:
    """As `command`, for options that take the numbers of a tuple as separate words."""
    words = command(name, table)
    for option, value in options.items():
        given = command(name, **{option: value})[2:]
        words += [given[0], *given[1].split(",")] if isinstance(value, tuple) else given
    return words
