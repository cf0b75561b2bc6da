"""A job of nothing but short processes. Two such jobs take turns, so that the machine's drift slows both alike."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from comparison import CLUSTER, NETIF, NODES, PLUGSTACK, Plugin, Times, inside_job, report, watcher_cpu

LOOP = "for ((i = 0; i < {}; i++)); do /bin/true; done"
PROCESSES = 20_000
PER_TURN = 50
TARGET = 1.03


class Job:
    """Starts PER_TURN processes for each line that it is sent, and times them itself."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdin and process.stdout
        self.orders, self.answers = process.stdin, process.stdout
        self.seconds = 0.0
        if self.answers.readline() != "ready\n":
            raise RuntimeError("the job did not start")

    def take_turn(self) -> None:
        print(file=self.orders, flush=True)
        start, end = self.answers.readline().split()
        self.seconds += float(end) - float(start)


@contextmanager
def started(plugin: Plugin, with_plugin: bool) -> Iterator[Job]:
    script = f"echo ready; while read -r; do start=$EPOCHREALTIME; {LOOP.format(PER_TURN)}; echo $start $EPOCHREALTIME; done"
    line = f"cd; srun -w n1 --mem=200M {NETIF if with_plugin else ''} bash -c '{script}'"
    PLUGSTACK.write_text(plugin.line if with_plugin else "")
    command = [CLUSTER, "run", "login", "--user", "alice", "--", "bash", "-c", line]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        job = Job(process)
        PLUGSTACK.write_text(plugin.line)
        yield job


def tracer_cost_to_others() -> float:
    """The seconds in which the kernel runs eBPF programs for one process outside any job."""

    def run_time() -> float:
        programs = json.loads(subprocess.run(["bpftool", "--json", "prog", "show"], stdout=subprocess.PIPE, check=True).stdout)
        return sum(int(program.get("run_time_ns", 0)) for program in programs) / 1e9

    count = 2000
    switch = Path("/proc/sys/kernel/bpf_stats_enabled")
    before = switch.read_text()
    switch.write_text("1")
    try:
        start = run_time()
        subprocess.run(["bash", "-c", LOOP.format(count)], check=True)
        return (run_time() - start) / count
    finally:
        switch.write_text(before)


def side_by_side(plugin: Plugin, rounds: int) -> Times:
    plugin.load(True)
    # The job without the plugin passes the loaded tracer too, which it would not on a node without swhy.
    unearned = PROCESSES * tracer_cost_to_others()
    print(f"The tracer costs a process outside its jobs {unearned / PROCESSES * 1e6:.1f} microseconds")
    times: Times = {"none": [], "swhy": []}
    for number in range(rounds):
        with ExitStack() as stack:
            jobs = {name: stack.enter_context(started(plugin, name == "swhy")) for name in list(times)[:: -1 if number % 2 else 1]}
            for _ in range(PROCESSES // PER_TURN):
                for job in jobs.values():
                    job.take_turn()
            times["none"].append(jobs["none"].seconds - unearned)
            # The watcher works in either job's turn, so all of its time is added.
            times["swhy"].append(jobs["swhy"].seconds + watcher_cpu())
        time.sleep(1)  # For that watcher to end.
    return times


def processes(plugin: Plugin) -> bool:
    """A node has one tracer. The others would only be there because the test cluster's nodes share a kernel."""
    plugin.trace_on(("n1",))
    held = report(f"{PROCESSES:,} short processes", side_by_side(plugin, 10), TARGET)
    # Shows what a step costs once, which weighs twenty times as much here.
    inside_job(plugin, "1,000 short processes", LOOP.format(1000), 100, TARGET)
    plugin.trace_on(NODES)
    return held
