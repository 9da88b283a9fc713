"""Running the checks as Great Expectations suites, with Data Docs."""

import html
import re
import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import great_expectations as gx
import jinja2
import pandas as pd
from great_expectations.data_context.types import base

from steadyslide.core.files import write_text
from steadyslide.data.checks.checks import Check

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


def run_suites(
    checks: Mapping[Check, str], tables: Mapping[str, pd.DataFrame], docs: Path
) -> dict[str, list[str]]:
    """Return each check's complaints, and write Data Docs to the new folder `docs`."""
    context = _context(docs)
    source = context.data_sources.add_pandas("cohort")
    complaints = {f"{check.table}.{check.column}": list[str]() for check in checks}
    for name, table in tables.items():
        by_column = {check.column: check for check in checks if check.table == name}
        expectations = [
            gx.expectations.ExpectColumnValuesToBeBetween(
                column=check.column, min_value=check.low, max_value=check.high
            )
            for check in by_column.values()
        ]
        validation = gx.ValidationDefinition(
            name=name,
            data=source.add_dataframe_asset(name).add_batch_definition_whole_dataframe(name),
            suite=context.suites.add(gx.ExpectationSuite(name, expectations=expectations)),
        )
        # Data Docs would read a name as HTML, and a dollar sign as a template's.
        names = table["name"].map(html.escape).str.replace("$", "&#36;")
        outcome = context.validation_definitions.add(validation).run(
            batch_parameters={
                "dataframe": table[list(by_column)].assign(name=names, row=table.index)
            },
            result_format={
                "result_format": "COMPLETE",
                "unexpected_index_column_names": ["name", "row"],
            },
        )
        for result in outcome.results:
            check = by_column[result.expectation_config.kwargs["column"]]
            failed = [found["row"] for found in result.result["unexpected_index_list"]]
            rows: list[Any] = table.loc[failed].to_dict("records")
            advice = partial(checks[check].format, low=check.low, high=check.high)
            complaints[f"{name}.{check.column}"] = [advice(**row) for row in rows]
    context.build_data_docs()
    _make_self_contained(docs, complaints)
    return complaints


def _context(docs: Path) -> Any:
    site = {
        "class_name": "SiteBuilder",
        "show_how_to_buttons": False,
        "site_index_builder": {"class_name": "DefaultSiteIndexBuilder"},
        "store_backend": {
            "class_name": "TupleFilesystemStoreBackend",
            "base_directory": str(docs.resolve()),
        },
    }
    config = base.DataContextConfig(
        store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        data_docs_sites={"checks": site},
        progress_bars=base.ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    return gx.get_context(project_config=config, mode="ephemeral")


def _make_self_contained(docs: Path, complaints: Mapping[str, list[str]]) -> None:
    """As written, Data Docs load scripts and a logo from other hosts."""
    for page in docs.rglob("*.html"):
        local = _REMOTE.sub("", page.read_text(encoding="utf-8"))
        write_text(page, local.replace("<head>", _HEAD, 1))
    # The original index is drawn by those scripts.
    results = [page.relative_to(docs) for page in docs.glob("validations/**/*.html")]
    pages = {page.parts[1]: page.as_posix() for page in results}
    index = jinja2.Template(_INDEX, autoescape=True)
    write_text(docs / "index.html", index.render(head=_HEAD, complaints=complaints, pages=pages))
    shutil.rmtree(docs / "static")
