"""Files on the Hugging Face hub. They are kept in its cache, which also serves when offline."""

import logging
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from steadyslide.core.errors import HubError

SCHEME = "hf://"
_ADDRESS = re.compile(r"hf://(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w./-]*?))?/?")


@dataclass(frozen=True)
class HubModel:
    name: str  # OWNER/NAME
    revision: str | None = None

    @classmethod
    def parse(cls, address: str) -> Self:
        if not (parts := _ADDRESS.fullmatch(address)):
            raise HubError(f"{address} is no address. Write hf://OWNER/NAME, or that @REVISION.")
        return cls(parts[1], parts[2])

    def __str__(self) -> str:
        return f"{SCHEME}{self.name}{f'@{self.revision}' if self.revision else ''}"

    def at_commit_of(self, downloaded: Path) -> Self:
        """Further files then come from the same commit, into the same folder."""
        return replace(self, revision=downloaded.parent.name)

    def download(self, *files: str) -> Path:
        """Return the first of these files that it has."""
        import huggingface_hub as hub
        from huggingface_hub import constants, errors

        # It would ask for a token, which a public file doesn't need.
        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
        try:
            cached = (
                hub.try_to_load_from_cache(self.name, f, revision=self.revision) for f in files
            )
            known = next((Path(path).name for path in cached if isinstance(path, str)), None)
            if not known:  # ask once: without a network, the download would retry for minutes
                url = hub.hf_hub_url(self.name, files[0], revision=self.revision)
                hub.get_hf_file_metadata(url, timeout=constants.HF_HUB_ETAG_TIMEOUT)
            return Path(hub.hf_hub_download(self.name, known or files[0], revision=self.revision))
        except errors.GatedRepoError as error:
            raise HubError(
                f"{self} is gated. Ask for access at https://huggingface.co/{self.name}. Once it "
                "is granted, log in with `hf auth login`, or set HF_TOKEN."
            ) from error
        except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError) as error:
            raise HubError(
                f"{self} was not found. Check the address; if it is private, log in with "
                "`hf auth login`, or set HF_TOKEN."
            ) from error
        except (
            Exception
        ) as error:  # the hub's errors, and its HTTP client's, share no narrower base
            is_lacking = isinstance(error, errors.EntryNotFoundError) and not isinstance(
                error, errors.LocalEntryNotFoundError
            )
            if is_lacking and files[1:]:
                return self.download(*files[1:])
            if is_lacking:
                raise HubError(f"{self} has no {files[0]}. Check the address.") from error
            raise HubError(
                f"Cannot download {self} ({type(error).__name__}). Check the network, or fetch it "
                "elsewhere and give its folder."
            ) from error
