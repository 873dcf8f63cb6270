"""Runs `verify` in a process of low priority, so that the page stays quick while findings come in."""

import json
import os
import re
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from grevy.dataset.format import BACKGROUNDS, MANIFEST, MODEL, subject_path
from grevy.dataset.reader import open_dataset
from grevy.dataset.sealed import is_intact
from grevy.errors import GrevyError
from grevy.viewer.index import Index
from grevy.viewer.overview import printable

KEPT_FINDINGS = 200


class Verification:
    """`state` has a `stage` of "idle", "running" or "done", how many samples are `done`, and the `findings`."""

    def __init__(self, index: Index) -> None:
        self._index, self._source, self._lock = index, index.source, threading.Lock()
        self._edition = index.edition
        self._process: subprocess.Popen[str] | None = None
        self._closed = False
        self.state = _state("idle")

    def report(self) -> dict[str, Any]:
        """The `state`, unless that is a verdict on a dataset which another has since replaced."""
        state = self.state.copy()
        return _state("idle") if state["stage"] == "done" and self._edition != self._index.edition else state

    def start(self) -> None:
        """Begin a run, unless one is under way."""
        with self._lock:
            if self.state["stage"] != "running":
                self.state, self._edition = _state("running"), self._index.edition
                threading.Thread(target=self._run, daemon=True).start()

    def close(self) -> None:
        """End the process, if there is one."""
        with self._lock:
            self._closed = True
            if self._process:
                self._process.kill()
                self._process.wait()

    def _run(self) -> None:
        try:
            if self._source.alone:
                self._check_seal()
            elif self._stays_inside():
                self._follow()
        except (GrevyError, OSError) as error:
            self._take({"finding": str(error)})
        finally:
            self.state["stage"] = "done"

    def _check_seal(self) -> None:
        self._source.stamp(path := self._source.path)
        if not is_intact(path):
            self._take({"finding": f"{path} fails its checksum. Copy it again."})
        self._take({"done": self._source.spans()[0].size})

    def _stays_inside(self) -> bool:
        """`verify` follows links, so it is not started on a dataset that has any to elsewhere."""
        source, spans = self._source, self._source.spans()
        subjects = [subject_path(source.root, subject) for subject in sorted({span.subject for span in spans})]
        shared = [source.root / name for name in (MANIFEST, MODEL, BACKGROUNDS)]
        for path in [*shared, *subjects, *map(source.shard_path, spans)]:
            try:
                source.admit(path)
            except GrevyError as error:
                if error.__cause__ is None:  # refused; what is merely damaged is for `verify` to report
                    self._take({"finding": f"{error} Until then, use `grevy verify`."})
        return not self.state["count"]

    def _follow(self) -> None:
        command = [sys.executable, "-P", "-m", __name__, str(self._source.path)]
        with self._lock:
            if self._closed:
                return
            # In a session of its own, so that Ctrl-C reaches only the server, which then ends it.
            on_windows = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
            self._process = process = subprocess.Popen(
                command, stdout=subprocess.PIPE, text=True, start_new_session=True, creationflags=on_windows
            )
        with process:
            for line in process.stdout or ():
                self._take(json.loads(line))
        if process.returncode:
            self._take({"finding": "The check stopped before its end. Run `grevy verify` to see why."})

    def _take(self, news: dict[str, Any]) -> None:
        if "finding" not in news:
            self.state.update(news)
            return
        self.state["count"] += 1
        if self.state["count"] <= KEPT_FINDINGS:
            self.state["findings"] = [
                *self.state["findings"],
                {"text": printable(news["finding"]), "sample": news.get("sample")},
            ]


def _state(stage: str) -> dict[str, Any]:
    return {"stage": stage, "done": 0, "total": 0, "count": 0, "findings": []}


def _main(path: Path) -> None:
    """Print the news of a run, a line of JSON each."""
    from grevy.dataset.verify import verify

    def tell(**news: object) -> None:
        print(json.dumps(news), flush=True)

    def found(problem: str) -> None:
        named = re.search(r"(\d{6})_(\d{8})-\d{8}\.h5, sample (\d+): ", problem)
        first = firsts.get((int(named[1]), int(named[2]))) if named else None
        sample = [int(named[1]), int(named[2]) + int(named[3]) - first] if named and first is not None else None
        tell(finding=problem, sample=sample)

    if hasattr(os, "nice"):
        os.nice(10)
    try:
        firsts, total = {}, 0
        for span in open_dataset(path).spans:
            firsts[span.subject, span.start], total = total, total + span.size
        tell(total=total)
        verify(path, workers=1, progress=lambda done: tell(done=done), found=found)
    except GrevyError as error:
        tell(finding=str(error))
    except BrokenPipeError:  # the server is gone
        os._exit(0)


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
