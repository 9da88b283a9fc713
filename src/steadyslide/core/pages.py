"""What all HTML pages share: text stays text, and pictures are embedded."""

from base64 import b64encode

import jinja2


def page_templates(package: str) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def data_uri(image: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{b64encode(image).decode()}"
