"""Data Docs that are safe to open: as written, they load scripts and a logo from other hosts."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

import jinja2

from steadyslide.core.files import write_text

_REMOTE = re.compile(
    r'<script\b.*?</script>|<style\b.*?</style>|<(?:link|img)\b[^>]*>|\son[a-z]+="[^"]*"', re.DOTALL
)
_HEAD = """<head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
  body { font: 15px/1.5 system-ui, sans-serif; max-width: 70rem; margin: auto; padding: 1rem; }
  table { border-collapse: collapse; margin: .5rem 0; }
  th, td { border-bottom: 1px solid #ddd; padding: .3rem .6rem; text-align: left; }
  td { vertical-align: top; overflow-wrap: anywhere; }
  .badge { font-weight: 600; }
  .fa-check-circle::before { content: "pass"; color: #0072b2; font-style: normal; }
  .fa-times::before { content: "FAIL"; color: #d55e00; font-style: normal; font-weight: 600; }
  nav, footer, .modal, .col-lg-2, .btn { display: none; }
</style>"""
_INDEX = """<!doctype html><html lang="en">{{ head | safe }}
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Data checks</title></head><body><h1>Data checks</h1>
<p>Great Expectations' Data Docs, one page for each table that was checked.</p><table>
{% for check, found in complaints.items() %}
<tr><td><a href="{{ pages[check.split('.')[0]] }}">{{ check }}</a></td>
<th><i class="{{ 'fa-times' if found else 'fa-check-circle' }}"></i></th>
<td>{% for line in found %}{{ line }}<br>{% endfor %}</td></tr>
{% endfor %}</table></body></html>"""


def make_self_contained(docs: Path, complaints: Mapping[str, list[str]]) -> None:
    for page in docs.rglob("*.html"):
        local = _REMOTE.sub("", page.read_text(encoding="utf-8"))
        write_text(page, local.replace("<head>", _HEAD, 1))
    # The original index is drawn by those scripts.
    results = [page.relative_to(docs) for page in docs.glob("validations/**/*.html")]
    pages = {page.parts[1]: page.as_posix() for page in results}
    index = jinja2.Template(_INDEX, autoescape=True)
    write_text(docs / "index.html", index.render(head=_HEAD, complaints=complaints, pages=pages))
    shutil.rmtree(docs / "static")
