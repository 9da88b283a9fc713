"""What the names, values and colours in annotations mean."""

from pydantic import Field

from steadyslide.settings.base import Settings

Names = list[str | int]


class LabelSettings(Settings):
    """Entries are class names (any case), mask values, or colours such as "#ff0000"."""

    name: str = Field("epithelium", min_length=1, description="The target's name in results.")
    target: Names = Field([], description="What else means the target, besides its name.")
    other: Names = Field([], description="What is known not to be the target.")
    unlabelled: Names = Field([], description="What loss and metrics leave out.")
    reviewed: Names = Field(
        [], description="Outlines of the reviewed region; the rest of that slide is unlabelled."
    )
    ignore: Names = Field([], description="Shapes to read as if they weren't there.")
