"""Runs that are interrupted, starved or spread over a cluster end with the same results."""

import json
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil
import pytest
from helpers import results_in, save

import spanwatch

PHOTOS = 60


@pytest.fixture(scope="module")
def flight(tmp_path_factory, scenes):
    """A card, and the results of an undisturbed run."""
    folder, images = tmp_path_factory.mktemp("long"), [scene.image for scene in scenes.values()]
    for number in range(PHOTOS):
        save(folder / "card" / f"{number}.jpg", images[number % 5][:, number:])
    spanwatch.detect(folder / "card", folder / "out")
    return folder / "card", results_in(folder / "out")


def start(card, out, **options):
    command = [sys.executable, "-m", "spanwatch", "detect", card, "--out", out, "--workers", "1"]
    return subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True, **options
    )


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_under_way(out):
    return lambda: len(list(out.glob("report_files/*.jpg"))) >= 5


@pytest.mark.parametrize(("stop", "group"), [(signal.SIGINT, True), (signal.SIGKILL, False)])
def test_an_interrupted_run_resumes(cli, flight, tmp_path, stop, group):
    run = start(flight[0], tmp_path)
    wait_until(is_under_way(tmp_path))
    children = psutil.Process(run.pid).children(recursive=True)
    (os.killpg if group else os.kill)(run.pid, stop)
    assert "Traceback" not in run.communicate(timeout=60)[1]
    wait_until(lambda: not any(is_alive(child) for child in children))
    again = cli("detect", flight[0], "--out", tmp_path)
    assert (again.returncode, "Resuming" in again.stderr) == (0, True)
    assert results_in(tmp_path) == flight[1]


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_full_disk_loses_nothing(cli, flight, tmp_path):
    run = start(
        flight[0],
        tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400_000,) * 2),
    )
    errors = run.communicate(timeout=120)[1]
    assert (run.returncode, "run the same command again" in errors) == (2, True)
    assert "Resuming" in cli("detect", flight[0], "--out", tmp_path).stderr
    assert results_in(tmp_path) == flight[1]


def test_a_dead_worker_costs_one_named_photo(cli, flight, tmp_path):
    run = start(flight[0], tmp_path)
    wait_until(is_under_way(tmp_path))
    max(psutil.Process(run.pid).children(), key=lambda child: child.memory_info().rss).kill()
    errors = run.communicate(timeout=120)[1]
    (lost,) = [row for row in results_in(tmp_path) if row["status"] == "unreadable"]
    assert (run.returncode, len(results_in(tmp_path))) == (1, PHOTOS)
    assert f"{lost['file']}: the worker died" in errors
    assert cli("detect", flight[0], "--out", tmp_path).returncode == 0
    assert results_in(tmp_path) == flight[1]


def test_a_second_run_into_one_folder_is_refused(flight, tmp_path):
    run = start(flight[0], tmp_path)
    wait_until(is_under_way(tmp_path))
    run.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(spanwatch.SpanwatchError, match="Another spanwatch"):
            spanwatch.detect(flight[0], tmp_path)
    finally:
        run.send_signal(signal.SIGCONT)
    run.communicate(timeout=120)
    assert results_in(tmp_path) == flight[1]


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler and two workers, each a process, on the loopback address."""
    pytest.importorskip("distributed")
    common = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--scheduler-file",
        tmp_path / "scheduler.json",
    ]
    worker = ["worker", "--nthreads", "1", "--no-nanny"]
    roles = [["scheduler", "--port", "0"], worker, worker]
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *role, *common, "--dashboard-address", "127.0.0.1:0"],
            stderr=subprocess.DEVNULL,
            cwd=tmp_path,
        )
        for role in roles
    ]
    try:
        file = tmp_path / "scheduler.json"
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        yield json.loads(file.read_text())["address"], processes[1]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_that_loses_a_worker_gives_the_local_results(flight, cluster, tmp_path):
    address, worker = cluster
    killer = threading.Thread(
        target=lambda: (wait_until(is_under_way(tmp_path / "out")), worker.kill())
    )
    killer.start()
    spanwatch.detect(flight[0], tmp_path / "out", scheduler=address)
    killer.join()
    assert results_in(tmp_path / "out") == flight[1]


def test_tuning_on_a_cluster_gives_the_local_values(objects, quick_recipe, cluster, tmp_path):
    spanwatch.tune(objects, tmp_path / "here", quick_recipe)
    spanwatch.tune(objects, tmp_path / "there", quick_recipe, scheduler=cluster[0])
    assert (tmp_path / "here/tried.csv").read_bytes() == (tmp_path / "there/tried.csv").read_bytes()
