"""Runs jobs on the test cluster with and without the plugin, and compares their times."""

import random
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

CLUSTER = str(Path(__file__).resolve().parent.parent / "cluster" / "cluster")
FOLDER = Path("/var/lib/swhy-cluster")
PLUGSTACK = FOLDER / "etc" / "plugstack.conf"
NODES = ("n1", "n2", "n3")
NETIF = "--netif=198.51.100.0/24"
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


def inside_job(plugin: Plugin, title: str, work: str, rounds: int, target: float) -> bool:
    def once(option: str) -> float:
        line = f"srun -w n1 {option} bash -c 'start=$EPOCHREALTIME; {work}; echo $start $EPOCHREALTIME'"
        start, end = on("login", line, "alice").split()
        return float(end) - float(start)

    return report(title, in_turn(plugin, rounds, {"none": lambda: once(""), "swhy": lambda: once(NETIF)}), target)


def step_processes(name: str) -> list[int]:
    cgroups = Path((FOLDER / "cgroups").read_text().splitlines()[0], "n1")
    pids = {int(pid) for members in cgroups.rglob("cgroup.procs") for pid in members.read_text().split()}
    return sorted(pid for pid in pids if Path(f"/proc/{pid}/comm").read_text().strip() == name)


def watcher_cpu() -> float:
    """The seconds that n1's watcher and its children have used so far."""
    folder = Path("/proc", str(step_processes("swhy-step")[0]))
    own = int((folder / "schedstat").read_text().split()[0]) / 1e9
    return own + sum(map(int, (folder / "stat").read_text().split()[15:17])) / 100
