import gc
import os
import signal
import subprocess
import sys

import pytest
import yaml

from forking import run_forked
from gpuaccept.model.bundle import ROOT
from gpuaccept.model.collector import collect_seldom, skip_last_collection
from gpuaccept.model.errors import UsageError
from gpuaccept.pipeline.finish import finish_run
from gpuaccept.pipeline.measure import measure_stage
from gpuaccept.pipeline.notes import STOP_SIGNALS
from gpuaccept.pipeline.plan import make_plan
from gpuaccept.pipeline.start import start_run
from gpuaccept.report.pdf import render_pdf

SLOW_FOLDERS = ("fleet", "workflow", "ledger", "acceptance", "frameworks")


@pytest.hookimpl(tryfirst=True)
def pytest_xdist_auto_num_workers(config):
    """One more than the cores, as some tests wait. Marked tests get the machine to themselves."""
    if "not gpu" not in config.option.markexpr or any(".py" in word for word in config.args):
        return 0
    return os.cpu_count() + 1


def pytest_configure():
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each job would compile the package anew
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin
    collect_seldom()
    skip_last_collection()


def pytest_collection_modifyitems(items):
    """The slow files go first, so that the workers end together."""
    items.sort(key=lambda item: item.path.parent.name not in SLOW_FOLDERS)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture
def write_yaml(tmp_path):
    def write(name, content):
        (tmp_path / name).write_text(yaml.safe_dump(content))
        return str(tmp_path / name)

    return write


@pytest.fixture
def make_run(tmp_path):
    """A run folder under tmp_path/runs, made by the workflow's steps without Snakemake.

    With `until`, it is left unfinished before that stage.
    """

    def make(until=None, **given):
        plan = make_plan({"results": str(tmp_path / "runs"), **given})
        folder = start_run(plan)
        for stage in plan.stages:
            if stage == until:
                return folder
            measure_stage(folder, stage, lambda: None)
        finish_run(folder)
        return folder

    return make


def heed_stop_signals():
    """Give a child a terminal's signals: pytest under `&` or nohup would pass some on ignored."""
    for name in STOP_SIGNALS:
        signal.signal(getattr(signal, name), signal.SIG_DFL)


def usual_words(program):
    return ["--snakefile", ROOT / "Snakefile", "--cores", "1"] if program == "snakemake" else []


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    """The present one, for a program that is to start quickly and see no GPU."""
    own = {"CUDA_VISIBLE_DEVICES": "", "COMPILED_TEMPLATES": str(tmp_path_factory.mktemp("pages"))}

    def now():
        path = filter(None, (os.environ.get("PYTHONPATH"), str(ROOT / "tests/startup")))
        return os.environ | own | {"PYTHONPATH": os.pathsep.join(path)}

    return now


@pytest.fixture
def launch(tmp_path, environment):
    """Start `snakemake` on the real Snakefile, or `gpuaccept`, in tmp_path."""
    started = []

    def start(program, *words, **options):
        options = {
            "cwd": tmp_path,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
            "preexec_fn": heed_stop_signals,
        } | options
        command = [sys.executable, "-m", program, *usual_words(program), *words]
        started.append(subprocess.Popen(command, env=environment(), text=True, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def call(launch, tmp_path, environment):
    """As `launch`, to the end. Returns the exit status and all that was printed.

    Only a call with options, or with modules put on the path, gets a Python of its own.
    """
    path = os.environ.get("PYTHONPATH")

    def run(program, *words, **options):
        if not options and os.environ.get("PYTHONPATH") == path:
            words = [*usual_words(program), *words]
            return run_forked(program, words, tmp_path, environment(), timeout=200)
        process = launch(program, *words, **options)
        output, _ = process.communicate(timeout=200)
        return process.returncode, output

    return run


@pytest.fixture
def needs_weasyprint():
    try:
        render_pdf("")
    except UsageError as error:
        pytest.skip(str(error))
