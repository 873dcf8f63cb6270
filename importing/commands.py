"""The command `grevy import-model`."""

import tyro

from importing.options import ImportModel


def import_model(prog: str, args: list[str]) -> None:
    """`grevy import-model`."""
    options = tyro.cli(ImportModel, prog=prog, args=args)
    from importing.job import run

    run(options)
