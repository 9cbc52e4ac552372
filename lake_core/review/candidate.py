"""What a candidate would change, against the version that trainers get now. It holds no document's text."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from lake_core.audit.diff import compare_versions, differences
from lake_core.audit.overlap import documents_with_items
from lake_core.base.tasks import Engine
from lake_core.lake import Lake
from lake_core.publishing.candidates import Candidate, manifest_of, rejected_before, with_candidates
from lake_core.publishing.card import exemptions, exemptions_in_words, personal_data, removed_by_rule
from lake_core.publishing.mixes import data_manifests
from lake_core.publishing.recipe import read_recipe
from lake_core.reports.templates import templates
from lake_core.runtime.statistics import add_counts
from lake_core.settings.eval_sets import EvalSet
from lake_core.settings.model import SourceSettings
from lake_core.stages.decontaminate.stage import DecontaminationStage, decontamination_stage
from lake_core.team.decisions import outdated_because
from lake_format.manifest import Manifest

_EVAL_RULE = f"{DecontaminationStage.name}:"
_Counts = Callable[[Manifest], Mapping[str, int]]
TABLES: dict[str, tuple[str, _Counts]] = {
    "sources": ("Documents by source", lambda one: one.counts.get("source", {})),
    "licenses": ("Documents by licence", lambda one: one.counts.get("license", {})),
    "languages": ("Documents by language", lambda one: one.counts.get("language", {})),
    "redactions": ("Personal data found", lambda one: personal_data(one.stages)),
    "removals": ("Records removed, by rule", lambda one: removed_by_rule(one.stages)),
}


def counts_compared(lake: Lake, candidate: Candidate) -> dict[str, Any]:
    """JSON values, from the two manifests alone."""
    new, live = manifest_of(lake, candidate), lake.published.latest(candidate.dataset)
    sides = [data_manifests(lake.published, live) if live else [], data_manifests(lake.published, new)]

    def rows(counts: _Counts) -> list[dict[str, Any]]:
        before, after = (add_counts(map(counts, parts)) for parts in sides)
        return [
            {"name": name, "live": before.get(name, 0), "candidate": after.get(name, 0)} for name in {**after, **before}
        ]

    return {
        "candidate": candidate.name,
        "live": live and live.name,
        "created": candidate.created,
        "authors": candidate.authors,
        "warnings": [f"{one.fate} This one may hold the same." for one in rejected_before(lake, candidate)],
        "totals": rows(lambda one: {"documents": one.documents, "tokens": one.tokens}),
        **{key: rows(counts) for key, (_, counts) in TABLES.items()},
        "not_screened": dict(
            zip(("live", "candidate"), (exemptions_in_words(exemptions(s)) for s in sides), strict=True)
        ),
    }


def review_of(lake: Lake, engine: Engine, candidate: Candidate) -> dict[str, Any]:
    """JSON values. Users' scripts rely on these keys."""
    with lake.in_use():
        found, both = counts_compared(lake, candidate), with_candidates(lake)
        new, live = manifest_of(lake, candidate), lake.published.latest(candidate.dataset)
        changes = {
            "added": new.documents,
            "removed": 0,
            "unchanged": 0,
            "added_by": [],
            "removed_by": [],
            "settings": [],
        }
        if live:
            compared = compare_versions(both.published, lake.zones.curated, live, new)
            changes = {key: compared[key] for key in changes} | {"settings": [*map(_shortened, compared["settings"])]}
        if cause := outdated_because(lake, candidate):
            found["warnings"].insert(0, f"It cannot be approved, since {cause}. Run `lake build {candidate.dataset}`.")
        return found | changes | {"eval_sets": list(_eval_sets(both, engine, live, new))}


def review_page(review: Mapping[str, Any]) -> str:
    tables = {title: review[key] for key, (title, _) in TABLES.items()}
    return templates(__package__).get_template("candidate.html").render(review=review, tables=tables)


def _shortened(change: Mapping[str, Any]) -> dict[str, Any]:
    """A source that only one has is shown by what sets it apart."""

    def short(value: Any) -> Any:
        if change["name"].startswith("sources.") and change["name"].count(".") == 1 and value:
            usual = SourceSettings().model_dump(mode="json")
            return {one["name"]: one["to"] for one in differences(usual, value)}
        return value

    return {"name": change["name"], "from": short(change["from"]), "to": short(change["to"])}


def _eval_sets(lake: Lake, engine: Engine, live: Manifest | None, new: Manifest) -> Iterator[dict[str, Any]]:
    """One that only the live version was cleared of is searched for in the candidate."""
    before, after = _cleared_of(lake, live), _cleared_of(lake, new)
    for path, (eval_set, hashes, removed) in {**after, **before}.items():
        is_cleared, left = path in after and (after[path][0], after[path][1][path]) == (eval_set, hashes[path]), 0
        if not is_cleared:
            stage = decontamination_stage([eval_set], lake.artifacts(hashes))
            assert isinstance(stage, DecontaminationStage)
            left = documents_with_items(lake, engine, new, stage)
        yield {
            "name": path,
            "removed_from_live": removed if path in before else None,
            "removed_from_candidate": after[path][2] if path in after else None,
            "left_in_candidate": left,
        }


def _cleared_of(lake: Lake, manifest: Manifest | None) -> dict[str, tuple[EvalSet, dict[str, str], int]]:
    """By path: the eval set, the hashes of the build's files, and how many documents went for it."""
    found: dict[str, tuple[EvalSet, dict[str, str], int]] = {}
    for part in data_manifests(lake.published, manifest) if manifest else ():
        recipe, removed = read_recipe(lake.zones.curated, part), removed_by_rule(part.stages)
        sets: Sequence[EvalSet] = [EvalSet.model_validate(one) for one in recipe.settings["decontaminate"]]
        stage = decontamination_stage(sets, lake.artifacts(dict(recipe.artifacts)))
        for one, pinned in zip(sets, stage.sets if isinstance(stage, DecontaminationStage) else (), strict=True):
            earlier = found[one.path][2] if one.path in found else 0
            found[one.path] = one, dict(recipe.artifacts), earlier + removed.get(_EVAL_RULE + pinned.name, 0)
    return found
