"""What all settings share: they are frozen and strict, and their errors name the key."""

from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from steadyslide.core.errors import SettingsError

Share = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True, strict=True, extra="forbid", allow_inf_nan=False, validate_default=True
    )

    def overridden(self, changes: dict[str, Any], place: str = "") -> Self:
        """`place` is where the changes stand, for the error."""
        try:
            return self.model_validate(self.model_dump() | changes)
        except ValidationError as error:
            raise ValueError(_describe(type(self), error.errors()[0], place)) from error


S = TypeVar("S", bound=Settings)


def load_settings(kind: type[S], path: Path) -> S:
    """Read a YAML file as DVC does (YAML 1.2), and check it against `kind`."""
    try:
        content = YAML(typ="safe", pure=True).load(path.read_bytes())
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}.") from error
    except (YAMLError, RecursionError, ValueError) as error:
        cause = " ".join(str(error).split("To suppress")[0].split())
        raise SettingsError(f"{path} is not valid YAML: {cause}") from error
    try:
        return kind.model_validate(content or {})
    except ValidationError as error:
        faults = "\n".join(f"  {_describe(kind, fault)}" for fault in error.errors()[:10])
        raise SettingsError(f"Correct these settings in {path}:\n{faults}") from error


def _describe(kind: type[Settings], fault: Any, place: str = "") -> str:
    key = ".".join([place, *map(str, fault["loc"])]).lstrip(".")
    if fault["type"] != "extra_forbidden":
        message = fault["msg"].removeprefix("Value error, ")
        found = "" if isinstance(fault["input"], dict) else f" (found {fault['input']!r})"
        return f"{key}: {message}{found}".removeprefix(": ")
    schema = kind.model_json_schema()
    sections = [schema, *schema.get("$defs", {}).values()]
    known = {name for section in sections for name in section.get("properties", ())}
    close = get_close_matches(str(fault["loc"][-1]), known - {fault["loc"][-1]}, n=1)
    return f"{key}: unknown key; " + (f"did you mean {close[0]}?" if close else "remove it.")
