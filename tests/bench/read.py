#!/usr/bin/env python3
"""How long swhy takes to answer. Run it through tests/bench/read; docs/performance-reading.md has the method."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

ROUNDS = 3


def sbatch(*arguments: str) -> int:
    done = subprocess.run(["sbatch", "--parsable", "--wait", "-o", "/dev/null", *arguments], stdout=subprocess.PIPE, check=False)
    return int(done.stdout)


def swhy(*arguments: str) -> Any:
    return json.loads(subprocess.run(["swhy", "--json", *arguments], stdout=subprocess.PIPE, check=True).stdout)


def record_of(job: int, step: str) -> Any:
    record = [record for record in swhy("show", str(job))["records"] if record["key"]["step"] == step][-1]
    del record["start"]
    return record


class Store:
    """Copies of real records, under other keys."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir()
        config = folder.with_suffix(".toml")
        config.write_text(f'store = "{folder}"\n')
        os.environ["SWHY_CONF"] = str(config)

    def put(self, record: Any, healthy: bool, **changes: Any) -> None:
        key = {**record["key"], **changes}
        family = key.get("array_job", key["job"])
        folder = self.folder / f"{key['owner']}/{key['cluster']}/{family // 1000}/{family}"
        folder.mkdir(parents=True, exist_ok=True)
        task = f"_{key['array_task']}" if "array_task" in key else ""
        name = f"{key['job']}{task}.r0.{key['step']}.{key['started']}.{key['node']}{'.ok' if healthy else ''}.json"
        (folder / name).write_text(json.dumps({**record, "key": key}, separators=(",", ":")))


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def measure(label: str, *arguments: str) -> tuple[float, float]:
    command = ["swhy", *arguments]
    elapsed = statistics.median(seconds(command) for _ in range(ROUNDS))
    # GNU time, because a child of this process would inherit its peak.
    timed = subprocess.run(["time", "-f", "%M", *command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    mebibytes = int(timed.stderr.split()[-1]) / 1024
    print(f"{label:<42}{elapsed:8.3f} s{mebibytes:8.1f} MiB", flush=True)
    return elapsed, mebibytes


def one_job(scratch: Path, fine: Any, crashed: Any) -> bool:
    store = Store(scratch / "many")
    store.put(crashed, False)
    for job in range(1000, 100_999):
        store.put(fine, True, job=job)
    job_id = str(crashed["key"]["job"])
    assert swhy(job_id)["cause"]["kind"] == "task.crash"
    pairs = [(seconds(["swhy", job_id]), seconds(["sacct", "-j", job_id])) for _ in range(41)]
    ours, theirs = (statistics.median(times) for times in zip(*pairs))
    print(f"one job of 100,000: swhy {ours * 1000:.1f} ms, sacct -j {theirs * 1000:.1f} ms, ratio {ours / theirs:.2f}")
    measure("swhy list in that store", "list")
    measure("swhy nodes in that store", "nodes")
    shutil.rmtree(store.folder)
    return bool(ours <= theirs)


def array(scratch: Path, size: int, fine: Any, crashed: Any) -> tuple[float, float]:
    store = Store(scratch / f"array-{size}")
    for index in range(size):
        healthy = index % 100 != 7
        record = {**(fine if healthy else crashed), "submission": fine["submission"]}
        store.put(record, healthy, job=500_000 + index, array_job=500_000, array_task=index)
    assert [group["count"] for group in swhy("500000")["groups"]] == [size // 100, size - size // 100]
    figures = measure(f"an array of {size:,} tasks", "500000")
    shutil.rmtree(store.folder)
    return figures


def wide_step(scratch: Path, size: int, step: Any) -> tuple[float, float]:
    """The worst case: every node has a failure of its own, so none is spared its record."""
    store = Store(scratch / f"wide-{size}")
    nodes = f"n[1-{size}]"
    for index in range(size):
        record = {**step, "job_nodes": nodes, "step_nodes": nodes, "node_index": index, "node_count": size, "task_count": size}
        record["tasks"] = [{**step["tasks"][0], "id": index}]
        record["deaths"] = [{**death, "task": index} for death in step.get("deaths", [])]
        store.put(record, False, job=600_000, node=f"n{index + 1}")
    assert swhy("600000")["cause"]["kind"] == "task.crash"
    figures = measure(f"a step on {size:,} nodes", "600000")
    shutil.rmtree(store.folder)
    return figures


def scales(small: tuple[float, float], large: tuple[float, float]) -> bool:
    ratios = [after / before for before, after in zip(small, large)]
    print(f"{'  ten times the size costs':<42}{ratios[0]:8.1f} x{ratios[1]:8.1f} x")
    return max(ratios) <= 12


def main() -> int:
    jobs = sbatch("--wrap", "sleep 2"), sbatch("--wrap", "sleep 2; crash segv"), sbatch("--wrap", "srun sh -c 'sleep 2; exec crash segv'")
    time.sleep(1)
    fine, crashed, step = record_of(jobs[0], "batch"), record_of(jobs[1], "batch"), record_of(jobs[2], "0")
    print("sizes of the records copied:", *(len(json.dumps(record, separators=(",", ":"))) for record in (fine, crashed, step)))
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        held = [
            one_job(scratch, fine, crashed),
            scales(array(scratch, 3000, fine, crashed), array(scratch, 30_000, fine, crashed)),
            scales(wide_step(scratch, 10_000, step), wide_step(scratch, 100_000, step)),
        ]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
