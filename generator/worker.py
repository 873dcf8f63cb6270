"""What a worker process does: keep a renderer warm, and write whole shards."""

import atexit
import os
import signal
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import cv2
import psutil
from joblib.externals.loky import process_executor

from blender_scenes.session import forget_parents_blender, leave
from generator.backgrounds import Catalogue
from generator.claims import scratch_folder
from generator.maker import SampleMaker, encode_image, make_renderer
from generator.options import Options
from generator.render.interface import Renderer
from generator.subjects import procedural_subject, resized
from grevy.dataset.captured import Captured
from grevy.dataset.format import PREVIEW, Span, subject_path
from grevy.dataset.sealed import is_intact
from grevy.dataset.shard import ShardWriter
from grevy.dataset.subjects import load_subject, save_subject
from grevy.errors import GrevyError
from grevy.files import make_folder, publish
from grevy.model.animal import AnimalModel
from grevy.model.storage import built_in_model, load_model
from grevy.model.subject import Subject
from grevy.sheet import encode_sheet

PREVIEW_SAMPLES = 12
PREVIEW_SECONDS = 3
"""A slow renderer's first preview shows what there is after this long."""

_renderers: dict[str, Renderer] = {}
"""The renderer of the run that this process last served."""


@dataclass(frozen=True)
class Run:
    """What all of a run's tasks share. Its paths are absolute."""

    id: str
    options: Options
    captured: Captured | None = None
    model_file: bytes | None = None
    """The model's content, unless it is built in and not subdivided. So --model may change while the workers run."""

    @property
    def model(self) -> AnimalModel:
        """Captured subjects bring their own."""
        if self.captured:
            return self.captured.model
        return _sent_model(self.model_file) if self.model_file else built_in_model(self.options.species)

    def renderer(self) -> Renderer:
        """This process's renderer, made on first use."""
        if self.id not in _renderers:
            _renderers.clear()
            _renderers[self.id] = make_renderer(self.options, self.model)
        return _renderers[self.id]

    @cached_property
    def scratch(self) -> Path:
        """Where its files lie until they are whole. Only the process that holds the claim may make it."""
        return scratch_folder(self.options.root, self.options.portion, self.id)

    def renew(self, name: str, content: bytes) -> None:
        """Give one of the dataset's plain files this content, unless it has it. Workers may not."""
        with suppress(OSError):
            if (self.options.root / name).read_bytes() == content:
                return
        publish(self.options.root / name, content, True, make_folder(self.scratch))

    def store(self, path: Path, content: memoryview) -> None:
        """Publish a shard or a subject. One that is there stays, unless it can be read and fails its checksum."""
        publish(path, content, path.exists() and not is_intact(path), self.scratch)


class Task(NamedTuple):
    """What a worker is given at a time."""

    spans: list[Span]
    """A shard to write for each. An empty one asks for its subject's file alone."""
    preview: bool = False
    """Whether to show the first samples."""


@lru_cache(maxsize=1)
def _sent_model(content: bytes) -> AnimalModel:
    return load_model("--model", content)


def start_worker(parent: int) -> None:
    """Use one thread, leave Ctrl-C to the process `parent`, and end when that ends."""
    cv2.setNumThreads(1)
    forget_parents_blender()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    atexit.register(leave, 0)
    # loky takes growth of 300 MB after a worker's first task for a leak, and restarts it. Ours warm up by that much.
    process_executor._USE_PSUTIL = False

    def watch() -> None:
        try:
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        finally:
            leave(1)

    threading.Thread(target=watch, daemon=True).start()


def warm_up(run: Run) -> None:
    """Start the renderer, so that what it lacks is known before anything is written."""
    run.renderer()


def subject_of(run: Run, number: int) -> Subject:
    """Subject `number` of the dataset, which is made and stored if it is not there yet, or is damaged."""
    with suppress(GrevyError):
        return load_subject(subject_path(run.options.root, number))
    return _make_subject(run, number)


def _make_subject(run: Run, number: int) -> Subject:
    options = run.options
    if run.captured and number < len(run.captured):
        subject = resized(run.captured.subject(number), options.texture_size)
    else:
        subject = procedural_subject(options, run.model, number)
    save_subject(subject_path(options.root, number), subject, run.store)
    return subject


def write_shards(run: Run, backgrounds: Catalogue, task: Task, tally: Path = Path(os.devnull)) -> Task:
    """Do the `task`, and return it. The file `tally` grows by a byte for each sample made."""
    options, model, renderer, preview = run.options, run.model, run.renderer(), task.preview
    shown, deadline = [], time.monotonic() + PREVIEW_SECONDS
    with tally.open("ab", buffering=0) as counter:
        for span in task.spans:
            if not span.size:
                _make_subject(run, span.subject)
                continue
            maker = SampleMaker(options, model, backgrounds, span.subject, partial(subject_of, run))
            shard = ShardWriter(model, options.size)
            for index in range(span.start, span.stop):
                if not run.scratch.is_dir():
                    raise GrevyError(f"Another run has taken over {options.root}, or its files were deleted.")
                made = maker.make(index, renderer)
                shard.add(index, made.scene, encode_image(made.image, options), made.labels)
                with suppress(OSError):  # a full disk is reported when it matters
                    counter.write(b".")
                if preview:
                    shown.append(made.image)
                    late = time.monotonic() > deadline and not (options.root / PREVIEW).exists()
                    preview = len(shown) < PREVIEW_SAMPLES and index + 1 < span.stop
                    if late or not preview:
                        publish(options.root / PREVIEW, encode_sheet(shown), True, run.scratch)
            shard.write(span.path(options.root), run.store)
    return task
