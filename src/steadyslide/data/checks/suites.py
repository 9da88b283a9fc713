"""Running the checks as Great Expectations suites, with Data Docs."""

import html
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import great_expectations as gx
import pandas as pd

from steadyslide.data.checks.checks import Check
from steadyslide.data.checks.pages import make_self_contained


def run_suites(
    checks: Sequence[Check], tables: Mapping[str, pd.DataFrame], docs: Path
) -> dict[str, list[str]]:
    """Return each check's complaints, and write Data Docs to the new folder `docs`."""
    context = _context(docs)
    source = context.data_sources.add_pandas("cohort")
    complaints = {}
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
            complaints[f"{name}.{check.column}"] = [check.advice.format(**row) for row in rows]
    context.build_data_docs()
    ordered = {name: complaints[name] for name in (f"{c.table}.{c.column}" for c in checks)}
    make_self_contained(docs, ordered)
    return ordered


def _context(docs: Path) -> Any:
    from great_expectations.data_context.types import base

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
