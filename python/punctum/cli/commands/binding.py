"""``punctum binding``: rates of binding to targets in another channel."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from punctum.cli.outputs import Outputs, beside
from punctum.cli.parsing import Option, Positional
from punctum.cli.shared_options import Overwrite, Threads
from punctum.cli.steps import step
from punctum.options.kinetics import BindingOptions


@step(".csv", input="binders", keys={"targets": "targets"})
def binding(
    targets: Annotated[Path, Positional(metavar="TARGETS", help="A row a target, with x and y.")],
    binders: Annotated[Path, Positional(metavar="BINDERS", help="Localizations, registered to the targets.")],
    *,
    options: BindingOptions,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="[default: BINDERS_binding.csv]")
    ] = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure the binding to targets in another channel."""
    from punctum.io.tables import read, write
    from punctum.kinetics import fit_binding

    output = output or beside(binders, "_binding.csv")
    Outputs(inputs=[targets, binders], overwrite=overwrite).claim_table(output)
    fit = fit_binding(read(targets), read(binders), **asdict(options))
    write(fit.table, output, overwrite=overwrite)
    print(fit, f"A row for each target: {output}", sep="\n")
