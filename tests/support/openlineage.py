"""Reading OpenLineage events as a collector would."""

import json
from collections import defaultdict

from tests.support import public_data


def written_events(folder):
    return [json.loads(line) for line in (folder / "lineage" / "events.jsonl").read_text().splitlines()]


def validate(events):
    """Each event, and each facet against the schema that it names. Returns the facets' names."""
    from jsonschema import Draft202012Validator
    from referencing import Registry, Resource

    schemas = [json.loads(path.read_text()) for path in public_data("openlineage").rglob("*.json")]
    registry = Registry().with_resources((schema["$id"], Resource.from_contents(schema)) for schema in schemas)

    def check(value, url):
        checker = Draft202012Validator.FORMAT_CHECKER
        Draft202012Validator({"$ref": url}, registry=registry, format_checker=checker).validate(value)

    facets = {}
    for event in events:
        check(event, event["schemaURL"])
        for holder in (event["run"], event["job"], *event["inputs"], *event["outputs"]):
            for key in ("facets", "inputFacets", "outputFacets"):
                facets |= {(name, json.dumps(facet)): facet for name, facet in holder.get(key, {}).items()}
    for facet in facets.values():
        check(facet, facet["_schemaURL"])
    return {name for name, _ in facets}


def models_below(events, source):
    """The models that a walk from the source's dataset comes to, along each event's inputs and outputs."""
    below = defaultdict(set)
    for event in events:
        for one in event["inputs"]:
            below[one["namespace"], one["name"]] |= {(out["namespace"], out["name"]) for out in event["outputs"]}
    reached = {key for key in below if key[1].split("/")[-2:] == ["raw", source]}
    while further := {key for above in reached for key in below[above]} - reached:
        reached |= further
    return sorted(name.removeprefix("model/") for _, name in reached if name.startswith("model/"))
