"""Screening what a training job reports, before it enters the history, the catalog and the events."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import orjson

from lake_format.contact_details import without_contact_details
from lake_format.run_report import RunReport


def screened(report: RunReport) -> RunReport:
    """The reader refuses a name with contact details, but anyone who trains can write a report."""
    launch, model = report.launch, report.model
    if launch:
        launch = replace(launch, params=_screened_values(launch.params))
    if model:
        parent = model.parent and without_contact_details(model.parent)
        model = replace(model, name=without_contact_details(model.name), parent=parent)
        model = replace(model, metrics=_screened_values(model.metrics))
    run, name = without_contact_details(report.run), without_contact_details(report.name)
    return replace(report, run=run, name=name, launch=launch, model=model)


def _screened_values(values: Mapping[str, Any]) -> Mapping[str, Any]:
    """Only texts are. A seed or a count stays, whatever it looks like."""
    texts = {name: value for name, value in values.items() if isinstance(value, str | list | dict)}
    if not texts:
        return values
    import pyarrow as pa  # a trace that finds no such report does without it, and without the recognizers

    from lake_core.settings.privacy import PiiSettings
    from lake_core.stages.privacy.redaction import Redactor

    found = Redactor(PiiSettings(), None).redact_json(pa.array([orjson.dumps(texts).decode()]))
    if not found:
        return values
    return {name: value for name, value in values.items() if name not in texts} | orjson.loads(found[0][0])
