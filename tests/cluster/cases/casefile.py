"""The format of cases.toml: reading it, judging a verdict by it, and which cases may share a cluster."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]
NODES = ("n1", "n2", "n3")


class CaseError(Exception):
    """A case could not be read or carried out, so it says nothing about swhy."""


@dataclass(frozen=True)
class Case:
    name: str
    script: str
    kind: str
    node: str | None = None
    names: list[str] = field(default_factory=list)
    sbatch: str = ""
    before: str = ""
    setup: dict[str, str] = field(default_factory=dict)
    during: dict[str, str] = field(default_factory=dict)
    alone: bool = False
    needs_tracer: bool = False

    @property
    def as_root(self) -> str:
        return "\n".join([*self.setup.values(), self.during.get("run", "")])

    @property
    def text(self) -> str:
        return "\n".join([self.as_root, self.before, self.sbatch, self.script])

    @property
    def environments(self) -> set[str]:
        return set(re.findall(r"\$\{?ENVS\}?/([\w.-]+)", self.text))

    @property
    def has_time_limit(self) -> bool:
        return bool(re.search(r"(^|\s)(-t|--time)", self.sbatch))

    @property
    def needs_own_cluster(self) -> bool:
        return self.alone or bool(re.search(r"\b(ip|tc|mount|sysctl|scontrol|kill|pkill)\s", self.as_root))

    @property
    def claims(self) -> set[str]:
        """Node-local folders, and numbers that may be ports."""
        return set(re.findall(r"/(?:srv|dev/shm|tmp)/[\w.-]+|(?<![\w.])\d{4,5}(?![\w.])", self.text))


def load(path: Path) -> list[Case]:
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise CaseError(f"{path}: {error}") from error
    cases = []
    for name, table in tables.items():
        try:
            cases.append(Case(name=name, **table))
        except TypeError as error:
            raise CaseError(f"{path}: [{name}]: {error}") from error
    return cases


def group(cases: list[Case]) -> list[list[Case]]:
    """Splits cases into groups that can each run side by side on one cluster."""
    shared: list[list[Case]] = []
    for case in cases:
        if case.needs_own_cluster:
            continue
        fitting = (g for g in shared if not any(case.claims & other.claims for other in g))
        if (chosen := next(fitting, None)) is None:
            shared.append([case])
        else:
            chosen.append(case)
    return shared + [[case] for case in cases if case.needs_own_cluster]


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)


def faults(case: Case, verdict: Json) -> list[str]:
    cause = verdict["cause"]
    found = []
    if cause["kind"] != case.kind:
        found.append(f"the kind is {cause['kind']}, not {case.kind}")
    if case.node is not None and cause.get("node") != case.node:
        found.append(f"the node is {cause.get('node')}, not {case.node}")
    text = "\n".join(_texts(cause))
    return found + [f"nothing in the cause matches {name}" for name in case.names if not re.search(name, text)]


def is_sure_and_wrong(case: Case, verdict: Json) -> bool:
    cause = verdict["cause"]
    is_wrong = cause["kind"] != case.kind or case.node not in (None, cause.get("node"))
    return is_wrong and cause.get("confidence") == "confirmed"


def admits_ignorance(case: Case, verdict: Json) -> bool:
    """It says what evidence is missing, and blames nothing else: at most it reports the bare exit."""
    cause = verdict["cause"]
    is_modest = cause["kind"] in (case.kind, "unknown") or (
        cause["kind"] == "task.exit" and case.kind != "none"
    )
    is_hedged = case.needs_tracer and cause.get("confidence") != "confirmed"
    return (is_modest or is_hedged) and bool(verdict.get("missing"))
