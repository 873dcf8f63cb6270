"""The generator's commands. They import the heavy parts late, so that --help is quick."""

import argparse
import dataclasses
from dataclasses import dataclass
from pathlib import Path

import tyro

import generator
from generator.options import Options, default_options


@dataclass(frozen=True)
class Generate(Options):
    """Render posed animals into HDF5 shards with exact labels. Run it again to resume."""

    config: Path | None = None
    """A TOML file with any of these options. The command line overrides it."""


@dataclass(frozen=True)
class Blend:
    """Write one sample as a rigged, textured and lit .blend file."""

    dataset: tyro.conf.Positional[Path]
    """The dataset's folder."""
    index: tyro.conf.Positional[int]
    """The sample's position in it, from 0."""
    out: Path | None = None
    """The file to write. Without it, sample-INDEX.blend."""


def generate(prog: str, args: list[str]) -> None:
    """`generate-dataset`, and `grevy generate`."""
    early = argparse.ArgumentParser(prog, add_help=False, allow_abbrev=False)
    early.add_argument("--config")
    early.add_argument("--subjects-from", "--subjects_from")
    early.add_argument("--model")
    given = early.parse_known_args(args)[0]
    defaults = Generate(**vars(default_options(given.config, vars(given))))
    options = dataclasses.asdict(tyro.cli(Generate, prog=prog, args=args, default=defaults))
    generator.generate(**options | {"config": None})


def blend(prog: str, args: list[str]) -> None:
    """`grevy blend`."""
    command = tyro.cli(Blend, prog=prog, args=args)
    from generator.blend import export_blend
    from grevy.console import say

    say(f"Wrote {export_blend(command.dataset, command.index, command.out or Path(f'sample-{command.index}.blend'))}.")
