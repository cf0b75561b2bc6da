"""The test cluster, driven from Python."""

from __future__ import annotations

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from casefile import CaseError

SCRIPT = Path(__file__).resolve().parent.parent / "cluster"
FOLDER = Path("/var/lib") / os.environ.get("SWHY_CLUSTER_NAME", "swhy-cluster")
PATIENCE = int(os.environ.get("SWHY_TEST_PATIENCE", "1"))


def run(host: str, user: str, line: str, folder: Path = FOLDER) -> str:
    """Returns the output of a line of bash. It goes to files, which a background process may keep open."""
    command = [str(SCRIPT), "run", host, "--user", user, "--", "bash", "-c", line]
    with (
        tempfile.TemporaryFile("w+", errors="replace") as out,
        tempfile.TemporaryFile("w+", errors="replace") as err,
    ):
        try:
            done = subprocess.run(
                command, cwd=folder, stdin=subprocess.DEVNULL, stdout=out, stderr=err, timeout=120 * PATIENCE
            )
        except subprocess.TimeoutExpired as error:
            raise CaseError(f"on {host}, this did not end: {line}") from error
        out.seek(0)
        err.seek(0)
        if done.returncode != 0:
            raise CaseError(f"on {host}, exit status {done.returncode} from: {line}\n{err.read().strip()}")
        return out.read()


class Queue:
    """squeue's view, shared so that many waiting cases cost one call."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._asked_at = 0.0
        self._states: dict[str, set[str]] = {}

    def _states_since(self, job: str, moment: float) -> set[str]:
        with self._lock:
            if self._asked_at < moment:
                self._asked_at = time.monotonic()
                self._states = {}
                for line in run("login", "root", "squeue -h -o '%F %T'").splitlines():
                    name, state = line.split()
                    self._states.setdefault(name, set()).add(state)
            return self._states.get(job, set())

    def _wait(self, job: str, what: str, is_met: Callable[[set[str]], bool]) -> None:
        deadline = time.monotonic() + 300 * PATIENCE
        while time.monotonic() < deadline:
            moment = time.monotonic()
            time.sleep(0.3 * PATIENCE)
            if is_met(self._states_since(job, moment)):
                return
        raise CaseError(f"job {job} did not {what}")

    def wait_for_start(self, job: str) -> None:
        self._wait(job, "start", lambda states: states != {"PENDING"})

    def wait_for_end(self, job: str) -> None:
        self._wait(job, "end", lambda states: not states)


@contextmanager
def booted(options: list[str]) -> Iterator[Queue]:
    owner = ["--owner", str(os.getpid())]
    if subprocess.run([SCRIPT, "up", *owner, *options]).returncode != 0:
        raise CaseError("the cluster did not start")
    try:
        yield Queue()
    finally:
        subprocess.run([SCRIPT, "down", *owner])
