"""Jobs with and without the plugin, in turn. Run it through tests/bench/launch; docs/performance.md has the method."""

import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

from comparison import CLUSTER, FOLDER, NETIF, Arms, Plugin, in_turn, inside_job, on, report, step_processes, watcher_cpu
from short_processes import processes

PROLOG = """#!/bin/sh
echo "export IFACE=$(ip -o addr show to 198.51.100.0/24 | cut -d ' ' -f 2)"
python3 -V >/dev/null
"""


def timed(allocation: str, command: str, runs: int) -> float:
    """The mean of runs back to back in one allocation, after one that warms it up."""
    loop = f'for _ in $(seq {runs + 1}); do start=$EPOCHREALTIME; {command}; echo $start $EPOCHREALTIME; done'
    lines = on("login", f"salloc -Q {allocation} bash -ec '{loop}'", "alice").splitlines()
    return statistics.mean(float(end) - float(start) for start, end in map(str.split, lines[1:]))


def launch(plugin: Plugin) -> bool:
    prolog = FOLDER / "etc" / "prolog"
    prolog.write_text(PROLOG)
    prolog.chmod(0o755)

    def with_tasks(tasks: int, rounds: int, runs: int) -> bool:
        nodes = f"-N3 -n{tasks} --mem=1G"
        arms: Arms = {
            "swhy": lambda: timed(f"{nodes} {NETIF}", f"srun {NETIF} true", runs),
            "none": lambda: timed(nodes, "srun true", runs),
            "TaskProlog": lambda: timed(nodes, f"srun --task-prolog={prolog} true", 1),
        }
        return report(f"srun -N3 true, {tasks} tasks", in_turn(plugin, rounds, arms), 1.05)

    return all([with_tasks(3, 250, 8), with_tasks(48, 50, 3)])


def cpu(plugin: Plugin) -> bool:
    """A job that keeps every core busy loses exactly the CPU time that swhy takes, which noise cannot hide."""
    plugin.load(True)
    seconds = 60
    burn = f"timeout {seconds + 5} sha256sum /dev/zero"
    with subprocess.Popen([CLUSTER, "run", "login", "--user", "alice", "--", "srun", "-w", "n1", "-n2", NETIF, "sh", "-c", f"{burn}; true"]):
        time.sleep(seconds)
        used = watcher_cpu()
    share = used / seconds
    print(f"A CPU-bound job: swhy used {used * 1000:.0f} ms of CPU in its first {seconds} s, {share:.2%} of one core")
    inside_job(plugin, "The same by the clock", "head -c 1500M /dev/zero | md5sum >/dev/null", 24, 1.005)
    return share < 0.005


def memory(plugin: Plugin) -> bool:
    def resident(option: str) -> float:
        with subprocess.Popen([CLUSTER, "run", "login", "--user", "alice", "--", "bash", "-c", f"srun -w n1 {option} sleep 6"]):
            time.sleep(5)
            texts = [Path(f"/proc/{pid}/status").read_text() for name in ("slurmstepd", "swhy-step") for pid in step_processes(name)]
        return sum(int(size) for text in texts for size in re.findall(r"VmRSS:\s+(\d+)", text)) / 1024

    sizes = in_turn(plugin, 2, {"none": lambda: resident(""), "swhy": lambda: resident(NETIF)})
    more = statistics.mean(sizes["swhy"]) - statistics.mean(sizes["none"])
    print(f"Resident memory of a step on a node: {statistics.mean(sizes['none']):.1f} MiB without, {more:.1f} MiB more with")
    return more < 5


def main() -> int:
    parts = {part.__name__: part for part in (launch, cpu, processes, memory)}
    plugin = Plugin(Path(sys.argv[1]))
    missed = [name for name in sys.argv[2:] or parts if not parts[name](plugin)]
    if missed:
        print("Missed:", ", ".join(missed))
    return 1 if missed else 0


sys.exit(main())
