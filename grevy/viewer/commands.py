"""The viewer's commands."""

import os
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro

from grevy.errors import GrevyError
from grevy.files import user_path

if TYPE_CHECKING:
    from grevy.viewer.index import Index

MOST_ON_A_SHEET = 1000


@dataclass(frozen=True)
class View:
    """Inspect a dataset in a web page that is served on loopback, or write a contact sheet."""

    dataset: tyro.conf.Positional[Path]
    """The dataset's folder, or one shard."""
    predictions: Annotated[Path | None, tyro.conf.arg(metavar="D")] = None
    """Show predictions over the truth, worst first: the --out of `grevy evaluate`, or of `predict` on an export."""
    port: int | None = None
    """Without it, 8642, or any free port if that is taken."""
    browser: bool = True
    """Open the page in the default browser, if there is a desktop and this is no SSH session."""
    where: Annotated[
        tuple[tuple[str, ...], ...], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="NAME=VALUE ...")
    ] = ()
    """Filters, such as: activity=walk subject=3 size=300..400 keypoints=..12 outliers=only."""
    sort: Annotated[str | None, tyro.conf.arg(metavar="NAME")] = None
    """dataset, outliers, shuffled, worst, or a filter's name. --sort=-size puts the largest first."""
    sheet: Path | None = None
    """Write a contact sheet to this PNG file, replacing one that is there, and serve nothing."""
    count: int = 24
    """Samples on the sheet."""
    labels: bool = True
    """Draw outlines and keypoints on the sheet."""


@dataclass(frozen=True)
class Info:
    """Print what a dataset holds: counts, distributions and settings."""

    dataset: tyro.conf.Positional[Path]
    """The dataset's folder, or one shard."""
    json: bool = False
    """Print JSON, which also has the histograms."""


def view(prog: str, args: list[str]) -> None:
    """`grevy view`."""
    command = tyro.cli(View, prog=prog, args=args)
    if command.port is not None and not 0 <= command.port <= 65535:
        raise GrevyError(f"--port cannot be {command.port}. Give 1 to 65535, or 0 for any free port.")
    if not 1 <= command.count <= MOST_ON_A_SHEET:
        raise GrevyError(f"--count cannot be {command.count}. Give 1 to {MOST_ON_A_SHEET}.")
    if command.sheet and command.sheet.suffix.lower() != ".png":
        raise GrevyError(f"Cannot write {command.sheet}: a sheet is a PNG. Give a name that ends in .png.")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the products are small, and idle BLAS threads spin
    from grevy.viewer.overview import printable, write_contact_sheet
    from grevy.viewer.selection import parse_selection

    entries = (entry.partition("=") for group in command.where for entry in group)
    pairs = [(name, value) for name, _, value in entries]
    pairs += [("sort", command.sort)] if command.sort is not None else []
    index = _open(command.dataset, command.predictions)
    selection = parse_selection(pairs, index.table.measures)
    if command.sheet is None:
        return _serve(index, command, pairs)
    index.update()
    try:
        count = write_contact_sheet(index, user_path(command.sheet), selection, command.count, command.labels)
    finally:
        _warn_of_problems(index)
    print(f"{printable(command.sheet)} shows {count:,} of {len(index.table):,} samples.")


def info(prog: str, args: list[str]) -> None:
    """`grevy info`."""
    command = tyro.cli(Info, prog=prog, args=args)
    import json

    from grevy.viewer.distributions import statistics
    from grevy.viewer.overview import describe, overview, printable

    index = _open(command.dataset)
    index.update()
    facts = overview(index) | {"statistics": statistics(index.table)}
    print(json.dumps(facts, indent=2) if command.json else "\n".join(map(printable, describe(facts))))
    _warn_of_problems(index)


def has_desktop(environment: Mapping[str, str], platform: str) -> bool:
    """Whether a browser that is started here would open in front of the user, and not in their terminal."""
    if environment.keys() & {"SSH_CONNECTION", "SSH_TTY"}:
        return False
    return platform in ("darwin", "win32") or any(environment.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY"))


def _open(path: Path, predictions: Path | None = None) -> "Index":
    from grevy.viewer.index import Index
    from grevy.viewer.source import Source

    source = Source(path)
    if predictions is None:
        return Index(source)
    from grevy.viewer.results import Results

    return Index(source, Results(predictions, source))


def _warn_of_problems(index: "Index") -> None:
    from grevy.viewer.overview import printable

    for problem in index.problems:
        print(printable(problem), file=sys.stderr)


def _serve(index: "Index", command: View, pairs: list[tuple[str, str]]) -> None:
    import webbrowser
    from urllib.parse import urlencode

    from grevy.viewer.overview import printable
    from grevy.viewer.process import prepare_process
    from grevy.viewer.server import ADDRESS, serving

    prepare_process()
    with suppress(KeyboardInterrupt), serving(index, command.port) as port:
        url = f"http://{ADDRESS}:{port}/" + f"#/grid?{urlencode(pairs)}" * bool(pairs)
        print(f"Viewing {printable(command.dataset)} at {url}", flush=True)
        if not has_desktop(os.environ, sys.platform):
            print(f"From another machine, first run there: ssh -N -L {port}:{ADDRESS}:{port} USER@THIS-MACHINE")
        elif command.browser:
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        print("Ctrl-C stops it.", flush=True)
        while True:
            time.sleep(0.2)  # Ctrl-C may land on another thread, and is then noticed only when this one wakes
