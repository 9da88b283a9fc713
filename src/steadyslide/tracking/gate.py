"""The release gate's rules, and its verdict."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from steadyslide.evaluation.bootstrap import MIN_PATIENTS, Metrics
from steadyslide.evaluation.metrics import TITLES
from steadyslide.evaluation.summary import real_domains
from steadyslide.settings.evaluation import GateSettings

EVERY_REAL_DOMAIN = "*"
VERDICT = "gate.md"


@dataclass(frozen=True)
class Finding:
    check: str
    passed: bool
    detail: str


@dataclass(frozen=True)
class Verdict:
    model: str
    findings: list[Finding]

    @property
    def passed(self) -> bool:
        return all(finding.passed for finding in self.findings)

    @property
    def headline(self) -> str:
        return f"{self.model} {'may' if self.passed else 'may not'} be released"

    def rows(self) -> list[tuple[str, str, str]]:
        return [(f.check, "pass" if f.passed else "FAIL", f.detail) for f in self.findings]

    def markdown(self) -> str:
        rows = [" | ".join(map(_as_text, row)) for row in self.rows()]
        table = ["Check | Result | Detail", "--- | --- | ---", *rows]
        return f"## {_as_text(self.headline)}\n\n" + "".join(f"| {row} |\n" for row in table)


def gated_floors(settings: GateSettings, test: Mapping[str, Metrics]) -> dict[str, float]:
    floors = dict(settings.floors)
    if (floor := floors.pop(EVERY_REAL_DOMAIN, None)) is not None:
        return dict.fromkeys(real_domains(test), floor) | floors
    return floors


def check_floors(
    settings: GateSettings, test: Mapping[str, Metrics], metric: str = "auc"
) -> list[Finding]:
    floors = gated_floors(settings, test)
    if not floors:
        return [Finding("Floors", False, "No test domain is gated. Name some in gate.floors.")]
    return [
        Finding(
            f"{TITLES[metric]} in {domain}",
            *_against_floor(test, domain, metric, floor, settings.lower_bound),
        )
        for domain, floor in floors.items()
    ]


def check_drops(
    settings: GateSettings,
    test: Mapping[str, Metrics],
    champion: Mapping[str, Metrics],
    version: str,
    metric: str = "auc",
) -> list[Finding]:
    findings = []
    for domain in gated_floors(settings, test):
        ours, theirs = (scores.get(domain, {}).get(metric) for scores in (test, champion))
        check = f"{domain} against version {version}"
        if ours is None or theirs is None:
            findings.append(Finding(check, False, "The two can't both be scored there."))
        else:
            detail = (
                f"{TITLES[metric]} {theirs:.4f} → {ours:.4f} ({ours - theirs:+.4f}); "
                f"it may drop by {settings.max_drop:g}"
            )
            findings.append(Finding(check, theirs - ours <= settings.max_drop, detail))
    return findings


def _against_floor(
    test: Mapping[str, Metrics], domain: str, metric: str, floor: float, lower_bound: bool
) -> tuple[bool, str]:
    if domain not in test:
        real = ", ".join(real_domains(test))
        return False, f"The test set has no such domain, only {real}."
    value = test[domain][f"{metric}_low" if lower_bound else metric]
    if value is None:
        needs = f" and {MIN_PATIENTS} patients" if lower_bound else ""
        return False, f"It has no score: that takes both classes{needs} in the domain."
    what = "lower bound " if lower_bound else ""
    return value >= floor, f"{what}{value:.4f}; the floor is {floor:g}"


def _as_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&!~$])", r"\\\1", " ".join(text.split()))
