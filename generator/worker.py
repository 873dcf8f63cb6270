"""What a worker process does: keep a renderer warm, and write whole shards."""

import atexit
import signal
import threading
import time
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import cv2
import psutil
from joblib.externals.loky import process_executor

from blender_scenes.session import forget_parents_blender, leave
from generator.backgrounds import Catalogue
from generator.maker import SampleMaker, encode_image, make_renderer
from generator.options import Options
from generator.render.interface import Renderer
from generator.subjects import procedural_subject, resized
from grevy.dataset.captured import Captured
from grevy.dataset.format import PREVIEW, Span, subject_path
from grevy.dataset.shard import ShardWriter
from grevy.dataset.subjects import load_subject, save_subject
from grevy.model.animal import AnimalModel
from grevy.model.storage import built_in_model, load_model
from grevy.model.subject import Subject
from grevy.sheet import write_sheet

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
    """Subject `number` of the dataset, which is made and stored if it is not there yet."""
    options = run.options
    path = subject_path(options.root, number)
    if path.exists():
        return load_subject(path)
    if run.captured and number < len(run.captured):
        subject = resized(run.captured.subject(number), options.texture_size)
    else:
        subject = procedural_subject(options, run.model, number)
    save_subject(path, subject)
    return subject


def write_shards(run: Run, backgrounds: Catalogue, spans: list[Span], tally: Path, preview: bool) -> None:
    """Make and publish a shard for each span. The file `tally` grows by a byte for each sample made."""
    options, model, renderer = run.options, run.model, run.renderer()
    shown, deadline = [], time.monotonic() + PREVIEW_SECONDS
    with tally.open("ab", buffering=0) as counter:
        for span in spans:
            maker = SampleMaker(options, model, backgrounds, span.subject, partial(subject_of, run))
            shard = ShardWriter(model, options.size)
            for index in range(span.start, span.stop):
                made = maker.make(index, renderer)
                shard.add(index, made.scene, encode_image(made.image, options), made.labels)
                counter.write(b".")
                if preview:
                    shown.append(made.image)
                    late = time.monotonic() > deadline and not (options.root / PREVIEW).exists()
                    preview = len(shown) < PREVIEW_SAMPLES and index + 1 < span.stop
                    if late or not preview:
                        write_sheet(options.root / PREVIEW, shown)
            shard.write(span.path(options.root))
