"""What to analyse, and how."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from grevy.errors import GrevyError

Flag = tyro.conf.FlagCreatePairsOff[bool]
RANGES = {"dims": (0, 100), "neighbours": (2, 1000), "min_dist": (0, 1), "replicates": (1, 10_000)}


@dataclass(frozen=True, kw_only=True)
class Options:
    """Of `grevy morphometrics` and of `analyse`."""

    traits: Annotated[tyro.conf.Positional[Path], tyro.conf.arg(metavar="TRAITS")]
    """A folder from capture-species, or a CSV or TSV table with a header and one or many rows for each species."""
    tree: Annotated[Path, tyro.conf.arg(metavar="FILE")]
    """One rooted tree with branch lengths, as Newick or NEXUS. Tips without traits are pruned."""
    names: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None
    """A table whose rows each have a species and its tip, where they are called differently."""
    skip_unmatched: Flag = False
    """Leave out the species that have no tip, instead of stopping."""
    species_column: Annotated[tuple[str, ...], tyro.conf.arg(metavar="NAME ...")] = ()
    """The column that names the species, or several to join. Without it, the one called species, or the first."""
    columns: Annotated[tuple[str, ...], tyro.conf.arg(metavar="NAME ...")] = ()
    """The traits, of which the first two are plotted. Without it, every column of numbers that is no id."""
    log: Flag = False
    """Take the traits' natural logarithms, as is usual for lengths and masses."""
    standardise: Flag = False
    """Give each trait mean 0 and variance 1, so that its unit does not weigh in the embedding."""
    reml: Flag = False
    """Maximise the restricted likelihood, which underrates lambda less where species are few and traits many."""
    dims: Annotated[int | None, tyro.conf.arg(metavar="N")] = None
    """Dimensions of the UMAP embedding; 0 takes the traits as they are. Without it, 2 for a folder, 0 for a table."""
    neighbours: Annotated[int, tyro.conf.arg(metavar="N", aliases=["--neighbors"])] = 16
    """UMAP's neighbours. Few keep local structure, many keep global structure."""
    min_dist: Annotated[float, tyro.conf.arg(metavar="X")] = 0.9
    """How close UMAP may put two individuals."""
    replicates: Annotated[int, tyro.conf.arg(metavar="N")] = 100
    """Embeddings to test. The ancestors and the plot are of the first."""
    seed: Annotated[int, tyro.conf.arg(metavar="N")] = 0
    """With a replicate's number, it fixes that embedding."""

    def __post_init__(self) -> None:
        for name, (least, most) in (RANGES | {"seed": (0, 2**63 - 1)}).items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                raise GrevyError(f"--{name.replace('_', '-')} cannot be {value}. Give {least} to {most}.")
        for name in ("species_column", "columns"):
            value = getattr(self, name)
            object.__setattr__(self, name, (value,) if isinstance(value, str) else tuple(value))
        if self.dims is None:
            object.__setattr__(self, "dims", 2 if self.traits.is_dir() else 0)

    @property
    def table(self) -> Path:
        """The file of traits."""
        return self.traits / "traits.csv" if self.traits.is_dir() else self.traits
