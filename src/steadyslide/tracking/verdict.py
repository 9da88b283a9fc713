"""What the gate found, as a table."""

import re
from dataclasses import dataclass

VERDICT = "gate.md"


@dataclass(frozen=True)
class Finding:
    check: str
    passed: bool
    detail: str = ""
    caveat: str = ""  # what the headline must say of a check that passes all the same


@dataclass(frozen=True)
class Verdict:
    model: str
    findings: list[Finding]

    @property
    def passed(self) -> bool:
        return all(finding.passed for finding in self.findings)

    @property
    def headline(self) -> str:
        if not self.passed:
            return f"{self.model} may not be released"
        caveats = " and ".join({one.caveat: 1 for one in self.findings if one.caveat})
        return f"{self.model} may be released" + (caveats and f", but {caveats}")

    def rows(self) -> list[tuple[str, str, str]]:
        return [
            (one.check, "FAIL" if not one.passed else "WARN" if one.caveat else "pass", one.detail)
            for one in self.findings
        ]

    def markdown(self) -> str:
        rows = [" | ".join(map(_as_text, row)) for row in self.rows()]
        table = ["Check | Result | Detail", "--- | --- | ---", *rows]
        return f"## {_as_text(self.headline)}\n\n" + "".join(f"| {row} |\n" for row in table)


def _as_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&!~$])", r"\\\1", " ".join(text.split()))
