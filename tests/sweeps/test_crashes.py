"""Kills, Ctrl-C and failed writes, in real processes."""

import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import fastqd
from tests.support import ELITES, FASTQD, contents, small_elites, sweep, wait_for

resource = pytest.importorskip("resource", reason="these tests need the signals and limits of POSIX")

SEEDS = 600
COMMAND = f"{ELITES} --seeds {SEEDS} --keep all --workers 1 -o a.h5".split()
# The command line, saving often so that kills land among many parts.
EAGER = "from fastqd.sweeps import coordinator as c; c._SAVE_SECONDS = 0; import fastqd.cli; fastqd.cli.main()"


def start(*arguments, **options):
    return subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options)


def parts():
    return set(Path("a.h5.parts").glob("*.h5"))


@pytest.fixture(scope="module")
def undisturbed():
    return contents(sweep(small_elites(), SEEDS, keep="all"))


def test_a_sweep_survives_kills(undisturbed, cli):
    moments, saved = random.Random(0), 0
    for _ in range(3):
        before, process = parts(), start(sys.executable, "-c", EAGER, *COMMAND)
        wait_for(lambda: len(parts() - before) > 1 or process.poll() is not None)  # noqa: B023
        time.sleep(moments.uniform(0, 0.03))
        process.kill()
        process.communicate()
        runs = contents("a.h5")
        assert runs.items() <= undisturbed.items()
        assert len(runs) >= max(saved, 1)
        saved = len(runs)
    assert len(cli("export a.h5").out.splitlines()) == 1 + saved
    cli("", *COMMAND)
    assert contents("a.h5") == undisturbed
    assert [path.name for path in Path().iterdir()] == ["a.h5"]


@pytest.mark.parametrize("moment", ["rename", "unlink"])
def test_a_kill_during_the_final_merge(moment, undisturbed, cli):
    """Just before the merged file replaces the old one, and just after."""
    sweep(small_elites(), 5, "a.h5")
    target = "str(arguments[1]) == 'a.h5'" if moment == "rename" else "os.path.getsize('a.h5') > 4e5"
    event = "os.rename" if moment == "rename" else "os.remove"
    hook = f"sys.addaudithook(lambda e, arguments: e == {event!r} and {target} and os.kill(os.getpid(), 9))"
    process = start(sys.executable, "-c", f"import os, sys; {hook}; {EAGER}", *COMMAND)
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    assert contents("a.h5") == undisturbed
    cli("", *COMMAND)
    assert contents("a.h5") == undisturbed
    assert not Path("a.h5.parts").exists()


@pytest.mark.parametrize("limit", [20_000, 600_000])
def test_a_failed_write_leaves_earlier_results_whole(limit, undisturbed, cli):
    earlier = contents(sweep(small_elites(), 5, "a.h5"))
    process = start(*FASTQD, *COMMAND, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert "File too large; the runs saved earlier are whole" in process.communicate()[1]
    assert process.returncode == 1
    assert earlier.items() <= contents("a.h5").items() <= undisturbed.items()
    cli("", *COMMAND)
    assert contents("a.h5") == undisturbed


@pytest.mark.parametrize(
    "command",
    ["map-elites --evaluations 1000,1e12", "ant --population 1000 --trail los-altos --steps 100 --generations 1,1e6"],
)
def test_ctrl_c_stops_an_endless_run_and_keeps_the_rest(command, cli):
    """A worker's first two runs come back singly. A third might share its chunk with an endless one."""
    process = start(*FASTQD, *command.split(), "--seeds", "2", "--workers", "1", "-o", "a.h5")
    wait_for(lambda: parts() and len(fastqd.load("a.h5")) == 2)
    assert len(cli("export a.h5").out.splitlines()) == 1 + 2
    process.send_signal(signal.SIGINT)
    assert "repeat the same command to resume" in process.communicate(timeout=30)[1]
    assert process.returncode == 130
    assert len(fastqd.load("a.h5")) == 2


def test_ctrl_c_inside_a_callback_is_not_lost():
    Path("waits.py").write_text(
        "import ctypes, signal, time\nctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))()\n"
        "for _ in range(2000): time.sleep(0.01)\n"
    )
    process = start(*FASTQD, "map-elites", "--problem", "waits.py:f")
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130
