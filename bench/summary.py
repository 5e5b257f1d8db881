"""The rows as Markdown: one by one, the worst ratios, and a line for each task."""

from collections import defaultdict
from dataclasses import dataclass

from bench.measure import Row, Table

TARGET = 2
HEAD = "| Task | Program | Seconds | Per second | MB | Time over first | Accuracy |\n|---|---|---|---|---|---|---|"


@dataclass(frozen=True)
class Race:
    ours: Row
    peer: Row | None
    """The fastest."""

    @property
    def ratio(self) -> float:
        return self.peer.seconds / self.ours.seconds


def detail(row: Row, rows: list[Row]) -> str:
    first = next(other for other in rows if _title(other) == _title(row))
    ratio = row.seconds / (row.items or 1) / (first.seconds / (first.items or 1))
    rate = f"{row.items / row.seconds:,.0f}" if row.items else ""
    title = _title(row) if first is row else ""
    return _line(title, row.program, f"{row.seconds:.3g}", rate, _megabytes(row), f"{ratio:.2f}", row.accuracy)


def worst(rows: list[Row]) -> str:
    """All that miss the target, and at least ten."""
    races = sorted((race for race in _races(rows) if race.peer), key=lambda race: race.ratio)
    shown = races[: max(sum(race.ratio < TARGET for race in races), 10)]
    lines = [
        f"{race.ratio:6.2f}  {_title(race.ours)}: {_time(race.ours)}, {race.peer.program} {_time(race.peer)}"
        for race in shown
    ]
    return "\n".join([f"The worst ratios of a peer's time to ours, of {len(races)}:\n", *lines])


def table(rows: list[Row]) -> str:
    """Each cell has the small input's figure, then the large one's. Memory is that of the large."""
    tasks: dict[str, dict[str, list[Race]]] = defaultdict(lambda: defaultdict(list))
    for race in _races(rows):
        tasks[race.ours.task][race.ours.route].append(race)
    lines = ["| Task | Inputs | C++ | Python | MB | Times the peer | Command | MB | Times the peer |", "|---" * 9 + "|"]
    for task, routes in tasks.items():
        inputs = {race.ours.items: race.ours.unit for races in routes.values() for race in races}
        sizes = " / ".join(f"{items:,}" for items in sorted(inputs) if items)
        cells = [task, sizes and f"{sizes} {inputs[max(inputs)]}", _times(routes["C++"])]
        for races in (routes["Python"], routes["command"]):
            rivalled = [race for race in races if race.peer]
            names = " / ".join(dict.fromkeys(race.peer.program.split(",")[0] for race in rivalled))
            ratios = " / ".join(_digits(race.ratio) for race in rivalled)
            cells += [_times(races), _megabytes(races[-1].ours) if races else "", f"{ratios} {names}".strip()]
        lines.append(_line(*cells))
    return "\n".join(lines)


def markdown(result: Table) -> str:
    heads = list(result.lines[0])
    lines = [_line(*(cells[head] for head in heads)) for cells in result.lines]
    return "\n".join([f"{result.title}\n", _line(*heads), "|---" * len(heads) + "|", *lines])


def _races(rows: list[Row]) -> list[Race]:
    groups = defaultdict(list)
    for row in filter(lambda row: row.unit, rows):
        groups[_title(row)].append(row)
    return [
        Race(ours, min((r for r in rest if not r.program.startswith("punctum")), key=lambda r: r.seconds, default=None))
        for ours, *rest in groups.values()
    ]


def _title(row: Row) -> str:
    sized = row.items and (row.unit or row.route == "C++")
    size = f", {row.items:,} {row.unit}".rstrip() if sized else ""
    return row.task + size + ("" if row.route == "Python" else f", {row.route}")


def _digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"


def _time(row: Row) -> str:
    return f"{_digits(row.seconds)} s" if row.seconds >= 0.0995 else f"{_digits(1000 * row.seconds)} ms"


def _times(races: list[Race]) -> str:
    return " / ".join(_time(race.ours) for race in races)


def _megabytes(row: Row) -> str:
    return "" if row.megabytes is None else f"{row.megabytes:,.0f}"


def _line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"
