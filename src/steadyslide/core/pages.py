"""What all HTML pages share: text stays text, and pictures are embedded."""

from base64 import b64encode

import jinja2


def page_templates(package: str, folder: str = "templates") -> jinja2.Environment:
    """Any of them can extend "base.html"."""
    loaders = jinja2.PackageLoader(package, folder), jinja2.PackageLoader("steadyslide.core")
    return jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def data_uri(image: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{b64encode(image).decode()}"
