"""The benchmark's summary, from rows that are made up."""

from bench import summary
from bench.measure import Row

ROWS = [
    Row("Fit", "punctum", 0.001, 100, megabytes=1, unit="spots"),
    Row("Fit", "punctum, another way", 0.0001, 100, unit="spots"),
    Row("Fit", "Slow", 0.1, 100, unit="spots"),
    Row("Fit", "Quick, no errors", 0.0015, 100, unit="spots"),
    Row("Fit", "punctum", 0.5, 10_000, megabytes=40, unit="spots"),
    Row("Fit", "Slow", 10, 10_000, unit="spots"),
    Row("Fit", "punctum", 0.25, 10_000, unit="spots", route="C++"),
    Row("An aside", "punctum", 1),
]


def test_a_task_has_one_line_with_its_fastest_peers():
    assert summary.table(ROWS).splitlines()[2:] == [
        "| Fit | 100 / 10,000 spots | 0.25 s | 1.0 ms / 0.50 s | 40 | 1.5 / 20 Quick / Slow |  |  |  |"
    ]


def test_the_worst_ratio_comes_first():
    lines = summary.worst(ROWS).splitlines()[2:]
    assert [line.split(":")[0].strip() for line in lines] == ["1.50  Fit, 100 spots", "20.00  Fit, 10,000 spots"]
