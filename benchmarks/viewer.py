"""How quickly `grevy view` shows a dataset, and one ten times as large, in headless Chromium.

The browser is open before the command starts, with an empty cache and a window of 1440 × 900. "First grid" runs from
the command's start until every thumbnail in the window is loaded and a frame is drawn. "Next sample" runs from a press
of the right arrow until the frame after the new sample is drawn, with the default layers or with all that can show at
once. The page fetches one sample ahead, so presses come both after a pause and at once. Memory is the peak of the
server's resident set, alone and with the unshared memory of the `verify` process that the statistics page starts.

The larger dataset is made of hard links to the same shard and subject files, under further subject numbers. It is
put beside the dataset for the time of the run. The files are in the system's cache.
"""

import argparse
import dataclasses
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import sync_playwright
from scenes import machine

import grevy
from grevy.dataset.format import BACKGROUNDS, MODEL, SHARDS, SUBJECTS, subject_path

FLAGS = "disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
ALL_LAYERS = "image,silhouette,keypoints,names,box,mesh,depth"

UNTIL = """const frame = () => new Promise(requestAnimationFrame);
const until = async (ready) => { while (!ready()) await frame(); await frame(); };
const $ = (selector) => document.querySelector(selector);
const inView = (tile) => tile.getBoundingClientRect().bottom > 0 && tile.getBoundingClientRect().top < innerHeight;
const filled = () => $(".tile.loaded") && ![...document.querySelectorAll(".tile:not(.loaded)")].some(inView);"""

STEPS = """const times = [];
await until(() => $(".sample-page")?.dataset.shown && $(".check.good"));
for (let i = 0; i < 20; i++) {
  if (pause) await new Promise((done) => setTimeout(done, pause));
  const [before, start] = [$(".sample-page").dataset.shown, performance.now()];
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight", bubbles: true }));
  await until(() => $(".sample-page").dataset.shown !== before);
  times.push(performance.now() - start);
}
return times;"""

SCROLL = """const times = [];
for (let i = 0, last = await frame(); i < 180; i++) {
  $(".scroller").scrollTop += 20;
  const now = await frame();
  times.push(now - last);
  last = now;
}
return times;"""

JUMP = """const start = performance.now(), first = $("a.tile").dataset.key;
action();
await until(() => $("a.tile") && $("a.tile").dataset.key !== first && filled());
return performance.now() - start;"""


def multiply(dataset, place, times):
    """Make a dataset at `place` that has each subject `times` times."""
    count = dataset.manifest.subjects
    for folder in (SHARDS, SUBJECTS):
        (place / folder).mkdir()
    for name in (MODEL, BACKGROUNDS):
        shutil.copy(dataset.root / name, place)
    dataclasses.replace(dataset.manifest, subjects=count * times).save(place)
    for shift in range(0, count * times, count):
        for subject in range(count):
            os.link(subject_path(dataset.root, subject), subject_path(place, subject + shift))
        for span in dataset.spans:
            os.link(span.path(dataset.root), span._replace(subject=span.subject + shift).path(place))


def watch_memory(pid, peaks):
    server = psutil.Process(pid)
    try:
        while True:
            own = server.memory_info().rss
            peaks.append((own, own + sum(child.memory_full_info().uss for child in server.children())))
            time.sleep(0.2)
    except psutil.Error:
        return


def visit(browser, root, whole):
    """Figures by name, from one run of the command; but for the first, only if `whole`."""
    page, peaks = browser.new_page(viewport={"width": 1440, "height": 900}), []

    def run(script):
        return page.evaluate(f"async () => {{ {UNTIL} {script} }}")

    def spread(times):
        return "median {:.0f} ms, 95% within {:.0f} ms".format(*np.percentile(times, [50, 95]))

    command = [Path(sys.executable).with_name("grevy"), "view", root, "--port", "0", "--no-browser"]
    page.wait_for_timeout(500)  # for the new tab to settle
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, page:
        try:
            threading.Thread(target=watch_memory, args=(server.pid, peaks), daemon=True).start()
            url = re.search(r"http://\S+", server.stdout.readline())[0]
            page.goto(url)
            run("await until(filled);")
            figures = {"first grid": time.perf_counter() - started}
            if not whole:
                return figures
            run('await until(() => /\\d/.test($("#filter-outliers small")?.textContent));')
            figures["all shards indexed, filters complete"] = f"{time.perf_counter() - started:.2f} s"
            figures["frames, scrolling 20 px each"] = spread(run(SCROLL))
            for name, action in (
                ("jump to the end", '$(".scroller").scrollTop = 1e9'),
                ("outliers first", 'location.hash = "#/grid?sort=outliers"'),
            ):
                figures[f"{name}, until filled"] = f"{run(f'const action = () => {action}; {JUMP}'):.0f} ms"
            for number, (name, query, pause) in enumerate(
                (
                    ("after 0.3 s", "", 300),
                    ("at once", "", 0),
                    ("at once, shuffled", "sort=shuffled", 0),
                    ("after 0.3 s, all layers", f"layers={ALL_LAYERS}", 300),
                )
            ):
                page.goto(f"{url}#/sample/0/{50 * number}?{query}")
                page.reload()
                figures[f"next sample {name}"] = spread(run(f"const pause = {pause}; {STEPS}"))
            page.goto(f"{url}#/statistics")
            run('await until(() => $(".rose") && $("progress").value > 0);')
            page.goto(f"{url}#/sample/0/250?layers=image,silhouette,keypoints")
            figures["next sample after 0.3 s, while verifying"] = spread(run(f"const pause = 300; {STEPS}"))
            own, both = np.max(peaks, axis=0) / 1e6
            return figures | {"peak memory": f"{own:.0f} MB; {both:.0f} MB with verify's process"}
        finally:
            server.terminate()


def report(browser, root):
    dataset = grevy.open_dataset(root)
    print(f"\n{len(dataset):,} samples in {len(dataset.spans)} shards")
    runs = [visit(browser, root, whole) for whole in (False, False, False, False, True)]
    firsts = [run["first grid"] for run in runs]
    figures = runs[-1] | {"first grid": f"median {np.median(firsts):.2f} s, at most {max(firsts):.2f} s, in 5 runs"}
    for name, figure in figures.items():
        print(f"  {name:42}{figure}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", type=Path, help="one with 300 samples a subject or more, such as the default")
    dataset = grevy.open_dataset(parser.parse_args().dataset)
    program = shutil.which(os.environ.get("GREVY_CHROMIUM", "chromium")) or sys.exit("Install Chromium first.")
    with sync_playwright() as playwright, tempfile.TemporaryDirectory(dir=dataset.root.parent) as larger:
        browser = playwright.chromium.launch(executable_path=program, args=[f"--{flag}" for flag in FLAGS.split()])
        print(f"{machine()}; Chromium {browser.version} without a GPU")
        report(browser, dataset.root)
        multiply(dataset, Path(larger), 10)
        report(browser, Path(larger))


if __name__ == "__main__":
    main()
