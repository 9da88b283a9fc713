"""Where each slide has been, so that it keeps its split under any name, and after an absence."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from steadyslide.core.errors import name_some
from steadyslide.data.splits.assignment import Splits, by_patient, describe_splits
from steadyslide.io.manifests.entry import Entry


class Record(NamedTuple):
    name: str
    content: str | None  # a hash; version 0.1.0 kept none
    patient: str
    splits: Splits


class History:
    """The records of earlier assignments, matched to today's rows."""

    def __init__(
        self, records: Sequence[Record], entries: Sequence[Entry], contents: Mapping[str, str]
    ) -> None:
        self._contents = contents
        self._present: dict[str, Record] = {}  # by today's name
        self._absent = list(records)
        # Content comes before the name alone, as files may swap names.
        self._match(lambda name, content: (name, content))
        self._match(lambda _, content: content)
        self._match(lambda name, _: name)
        self.earlier = {name: record.splits for name, record in self._present.items()}
        # A patient whose slides were all replaced is still the same patient.
        former = {record.patient: record.splits for record in self._absent}
        for patient, own in by_patient(entries).items():
            if patient in former and not any(entry.name in self._present for entry in own):
                self.earlier |= {entry.name: former[patient] for entry in own}

    def _match(self, key: Callable[[str, str | None], Hashable]) -> None:
        """A record goes to one row at most: a second copy of a file is a new slide."""
        waiting = defaultdict(list)
        for record in self._absent:
            waiting[key(record.name, record.content)].append(record)
        # Identical files in several splits, as blank patches are, can't be told apart.
        clear = {k: same for k, same in waiting.items() if len({one.splits for one in same}) == 1}
        for name, content in sorted(self._contents.items()):
            if name not in self._present and (records := clear.get(key(name, content))):
                self._present[name] = records.pop()
        matched = set(self._present.values())
        self._absent = [record for record in self._absent if record not in matched]

    def updated(self, assigned: Sequence[Entry]) -> list[Record]:
        return self._absent + [
            Record(entry.name, self._contents[entry.name], entry.patient_key, tuple(entry.splits))
            for entry in assigned
        ]

    def moves(self, assigned: Sequence[Entry]) -> Iterator[str]:
        """Say which slides changed their split, and why."""
        for own in by_patient(assigned).values():
            known = [entry for entry in own if entry.name in self.earlier]
            stayed = [entry.name for entry in known if entry.splits == self.earlier[entry.name]]
            for entry in known:
                if entry.splits != self.earlier[entry.name]:
                    old, new = map(describe_splits, (self.earlier[entry.name], entry.splits))
                    joined = f"patient {entry.patient} has {name_some(stayed, 2)} there"
                    why = "the manifest says so" if entry.split else joined
                    yield f"Moved {entry.name} from {old} to {new}: {why}."
