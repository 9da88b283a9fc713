"""What the usual names of classes say about their meaning."""

from typing import Literal

from steadyslide.settings.labels import name_key

Role = Literal["other", "unlabelled", "reviewed"]

_ROLES: dict[Role, str] = {
    "other": "0 other background negative",
    "unlabelled": "ignore exclude excluded unlabelled unlabeled",
    "reviewed": "reviewed roi region*",
}
_COMMON_TISSUE = "stroma", "normal", "benign", "healthy", "non-", "non ", "connective"


def role_of(name: str) -> Role | None:
    key = name_key(name)
    listed = (role for role, words in _ROLES.items() if key in words.split())
    return next(listed, "unlabelled" if key.endswith("*") else None)  # as QuPath ignores those


def is_common_tissue(name: str) -> bool:
    """Whoever outlines this doesn't mean it by the tissue that they leave unmarked."""
    return role_of(name) == "other" or name_key(name).startswith(_COMMON_TISSUE)
