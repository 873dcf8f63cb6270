"""MATLAB's files. Some damaged ones crash SciPy's reader, so it runs in a process of its own."""

from concurrent.futures import BrokenExecutor
from pathlib import Path
from typing import Any

from joblib.externals.loky import ProcessPoolExecutor
from scipy.io import loadmat


class MatlabReader:
    """One process serves all files, until it crashes or this is closed."""

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None

    def read(self, file: Path, variable: str) -> Any:
        """A variable of the file, with structs as dicts. Damage may raise any exception: SciPy has none of its own."""
        self._pool = self._pool or ProcessPoolExecutor(1, env={"PYTHONFAULTHANDLER": ""})  # no dump of a crash's stack
        try:
            return self._pool.submit(loadmat, file, variable_names=[variable], simplify_cells=True).result()[variable]
        except BrokenExecutor as error:
            self.close()
            raise ValueError("it is damaged") from error

    def close(self) -> None:
        """End the process."""
        if self._pool:
            self._pool.shutdown(kill_workers=True)
        self._pool = None
