"""Jobs with and without the plugin, in turn. Run it through tests/bench/launch; docs/performance.md has the method."""

import random
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

CLUSTER = str(Path(__file__).resolve().parent.parent / "cluster" / "cluster")
FOLDER = Path("/var/lib/swhy-cluster")
PLUGSTACK = FOLDER / "etc" / "plugstack.conf"
NODES = ("n1", "n2", "n3")
NETIF = "--netif=198.51.100.0/24"
PROLOG = """#!/bin/sh
echo "export IFACE=$(ip -o addr show to 198.51.100.0/24 | cut -d ' ' -f 2)"
python3 -V >/dev/null
"""
Arms = dict[str, Callable[[], float]]
Times = dict[str, list[float]]


def on(host: str, line: str, user: str = "root") -> str:
    command = [CLUSTER, "run", host, "--user", user, "--", "bash", "-ec", f"cd; {line}"]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


class Plugin:
    """srun and slurmstepd read plugstack.conf at every start, so the plugin can come and go."""

    def __init__(self, prefix: Path) -> None:
        self.line = PLUGSTACK.read_text()
        self.loader = next(prefix.rglob("swhy-tracer"))
        self.loaded = True
        self.traced: tuple[str, ...] = NODES

    def trace_on(self, nodes: tuple[str, ...]) -> None:
        self.load(False)
        self.traced = nodes

    def load(self, wanted: bool) -> None:
        if wanted != self.loaded:
            PLUGSTACK.write_text(self.line if wanted else "")
            for node in self.traced:
                on(node, f"{self.loader} {'load' if wanted else 'unload'}")
            self.loaded = wanted
            time.sleep(0.3)


def timed(allocation: str, command: str, runs: int) -> float:
    """The mean of runs back to back in one allocation, after one that warms it up."""
    loop = f'for _ in $(seq {runs + 1}); do start=$EPOCHREALTIME; {command}; echo $start $EPOCHREALTIME; done'
    lines = on("login", f"salloc -Q {allocation} bash -ec '{loop}'", "alice").splitlines()
    return statistics.mean(float(end) - float(start) for start, end in map(str.split, lines[1:]))


def in_turn(plugin: Plugin, rounds: int, arms: Arms) -> Times:
    times: Times = {name: [] for name in arms}
    for number in range(rounds):
        for name in list(arms)[:: -1 if number % 2 else 1]:
            plugin.load(name == "swhy")
            times[name].append(arms[name]())
    return times


def report(title: str, times: Times, target: float) -> bool:
    """The machine's speed drifts by more than swhy costs, so each round is compared only with itself."""
    chance = random.Random(1)
    base = times["none"]
    print(f"{title}: {statistics.median(base) * 1000:.0f} ms without, {len(base)} rounds")
    ratios = {name: [taken / usual for taken, usual in zip(times[name], base)] for name in times if name != "none"}
    for name, own in ratios.items():
        resampled = sorted(statistics.median(chance.choices(own, k=len(own))) for _ in range(1000))
        print(f"  {name}: {statistics.median(own):.3f} (90% interval {resampled[50]:.3f} to {resampled[949]:.3f})", flush=True)
    return statistics.median(ratios["swhy"]) <= target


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


def inside_job(plugin: Plugin, title: str, work: str, rounds: int, target: float) -> bool:
    def once(option: str) -> float:
        line = f"srun -w n1 {option} bash -c 'start=$EPOCHREALTIME; {work}; echo $start $EPOCHREALTIME'"
        start, end = on("login", line, "alice").split()
        return float(end) - float(start)

    return report(title, in_turn(plugin, rounds, {"none": lambda: once(""), "swhy": lambda: once(NETIF)}), target)


def cpu(plugin: Plugin) -> bool:
    """A job that keeps every core busy loses exactly the CPU time that swhy takes, which noise cannot hide."""
    plugin.load(True)
    seconds = 60
    burn = f"timeout {seconds + 5} sha256sum /dev/zero"
    with subprocess.Popen([CLUSTER, "run", "login", "--user", "alice", "--", "srun", "-w", "n1", "-n2", NETIF, "sh", "-c", f"{burn}; true"]):
        time.sleep(seconds)
        folder = Path("/proc", str(step_processes("swhy-step")[0]))
        own = int((folder / "schedstat").read_text().split()[0]) / 1e9
        children = sum(map(int, (folder / "stat").read_text().split()[15:17])) / 100
    share = (own + children) / seconds
    print(f"A CPU-bound job: swhy used {(own + children) * 1000:.0f} ms of CPU in its first {seconds} s, {share:.2%} of one core")
    inside_job(plugin, "The same by the clock", "head -c 1500M /dev/zero | md5sum >/dev/null", 24, 1.005)
    return share < 0.005


def processes(plugin: Plugin) -> bool:
    """A node has one tracer. The others would only be there because the test cluster's nodes share a kernel."""
    plugin.trace_on(("n1",))
    loop = "for ((i = 0; i < {}; i++)); do /bin/true; done"
    # Short rounds drift least, and what a step costs once weighs more in them.
    held = inside_job(plugin, "1,000 short processes", loop.format(1000), 100, 1.03)
    inside_job(plugin, "20,000 short processes", loop.format(20000), 10, 1.03)
    plugin.trace_on(NODES)
    return held


def step_processes(name: str) -> list[int]:
    cgroups = Path((FOLDER / "cgroups").read_text().splitlines()[0], "n1")
    pids = {int(pid) for members in cgroups.rglob("cgroup.procs") for pid in members.read_text().split()}
    return sorted(pid for pid in pids if Path(f"/proc/{pid}/comm").read_text().strip() == name)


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
