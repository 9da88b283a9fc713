"""The encoder that strokes are learnt on. It is downloaded only if the user asks for it."""

from typing import TYPE_CHECKING, TypedDict

from steadyslide.core.cache import Cache

if TYPE_CHECKING:
    from steadyslide.models.encoders.encoder import Encoder


class Described(TypedDict):
    name: str
    is_at_hand: bool


class EncoderChoice:
    def __init__(self, name: str | None) -> None:
        """`name` is as for `teach`. A named one is loaded now, so a fault stops the command."""
        self._name, self._loaded = name, Cache["Encoder | None"](1)
        if name is not None:
            self.load()

    def describe(self) -> Described | None:
        """Return None if only the built-in features are wanted."""
        if self._name is not None:
            encoder = self.load()
            return Described(name=encoder.name, is_at_hand=True) if encoder else None
        from huggingface_hub import try_to_load_from_cache

        from steadyslide.models.encoders.loading import CHECKPOINTS, CONFIG, DEFAULT

        files = (
            try_to_load_from_cache(DEFAULT.name, file, revision=DEFAULT.revision)
            for file in (CONFIG, CHECKPOINTS[0])
        )
        return Described(name=DEFAULT.name, is_at_hand=all(isinstance(one, str) for one in files))

    def load(self) -> "Encoder | None":
        from steadyslide.models.encoders.loading import DEFAULT, choose_encoder

        # By name, so that a failed download is an error, and no silent change of features.
        return self._loaded.get(None, lambda: choose_encoder(self._name or str(DEFAULT)))
