"""Shapes or other traits on a phylogeny: embedding, phylogenetic signal, ancestral states, and their picture."""

import os
from typing import TYPE_CHECKING, Any

from grevy.files import user_path

if TYPE_CHECKING:
    from capture.morphometrics.analysis import Analysis


def analyse(traits: str | os.PathLike[str], tree: str | os.PathLike[str], **options: Any) -> "Analysis":
    """What `grevy morphometrics` finds, with the same options by name. Nothing is printed or written."""
    from capture.morphometrics.analysis import analysed
    from capture.morphometrics.options import Options

    if options.get("names") is not None:
        options["names"] = user_path(options["names"])
    return analysed(Options(traits=user_path(traits), tree=user_path(tree), **options), quiet=True)
