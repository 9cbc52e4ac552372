"""The lake's whole graph as plain values, for an orchestrator to draw."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from lake_core.base.keys import cache_key
from lake_core.lake import Lake
from lake_core.pipeline.graph import StageChain, merged_order
from lake_core.pipeline.plan import Plan
from lake_core.pipeline.specs import DatasetSpec, SourceSpec, Specs
from lake_core.settings.mixes import MixSettings
from lake_core.stages.registry import DATASET_STAGES, PUBLISHED, SOURCE_STAGES, in_full
from lake_format.errors import SettingsError
from lake_format.names import Ref
from lake_format.published import Published

T = TypeVar("T")

SKIPPED = "skipped"  # stands for the settings, and for the data, of a stage that a source does not configure
_DESCRIPTIONS = {entry.name: entry.description for entry in SOURCE_STAGES}
_DESCRIPTIONS |= {entry.name: entry.description for entry in DATASET_STAGES}
_DESCRIPTIONS[PUBLISHED] = "The numbered version: its manifest, and its Iceberg snapshot and tag."


@dataclass(frozen=True)
class Node:
    description: str
    code_version: str  # changes with its code and settings, and with those of every stage that it comes from
    inputs: list[str]  # the stages that it reads


@dataclass(frozen=True)
class DatasetShape:
    sources: list[str]  # and tables, as far as they have drops
    nodes: dict[str, Node]


@dataclass(frozen=True)
class Shape:
    """When a lake's shape is no longer the one that was loaded, the code location has to be reloaded."""

    nodes: dict[str, Node] = field(default_factory=lambda: _source_nodes([], None))  # of the sources' stages, in order
    datasets: dict[str, DatasetShape] = field(default_factory=dict)
    mixes: dict[str, Node] = field(default_factory=dict)  # their inputs are datasets
    problems: list[str] = field(default_factory=list)
    reviewed: list[str] = field(default_factory=list)  # the datasets and mixes that have `review: required`

    @classmethod
    def of(cls, lake: Lake, last: "Shape | None" = None) -> "Shape":
        """A part whose settings cannot be used stays as it was in `last`, and the cause is among the problems."""
        plan, settings = Plan(lake), lake.settings
        specs, problems = plan.specs, list[str]()

        def tried(make: Callable[[str], T], name: str) -> T | None:
            try:
                return make(name)
            except SettingsError as error:
                problems.append(str(error))
                return None

        def source_nodes(_: str) -> dict[str, Node]:
            with lake.document.located(("sources",)):
                return _source_nodes([spec for spec in sources if spec], specs.source(""))

        sources = [tried(specs.source, name) for name in sorted({*settings.sources, *specs.source_names()}) or [""]]
        nodes = tried(source_nodes, "")
        if nodes is None or (problems and last):
            nodes = (last or cls()).nodes
        datasets = {}
        for name in settings.datasets:
            if spec := tried(specs.outline, name):
                own = _dataset_nodes(spec, _published_under(lake.published, plan, spec))
                own[PUBLISHED] = _with_withdrawal(own[PUBLISHED], lake.published, name)
            else:
                own = last.datasets[name].nodes if last and name in last.datasets else _dataset_nodes(None, SKIPPED)
            datasets[name] = DatasetShape(landed_inputs(specs, name), own)
        mixes = {
            name: _with_withdrawal(_mix_node(mix, list(datasets)), lake.published, name)
            for name, mix in settings.mixes.items()
        }
        reviewed = [name for name in (*datasets, *mixes) if settings.needs_review(name)]
        return cls(nodes, datasets, mixes, list(dict.fromkeys(problems)), reviewed)


def landed_inputs(specs: Specs, dataset: str) -> list[str]:
    landed = set(specs.source_names())
    return [source for source in specs.inputs_of(dataset) if source in landed]


def _edges(chains: Mapping[str, StageChain], stage: str) -> list[str]:
    return list(dict.fromkeys(earlier for chain in chains.values() for earlier in chain.inputs.get(stage, ())))


def _source_nodes(sources: Sequence[SourceSpec], default: SourceSpec | None) -> dict[str, Node]:
    """The stages that some source configures.

    One code version serves all partitions. A new source with the default settings leaves it as it is.
    """
    chains, nodes = {spec.name: spec.chain for spec in sources}, {}
    for name in merged_order([in_full([]), *(in_full(chain.stages) for chain in chains.values())]):
        if chains and not any(name in chain.by_name for chain in chains.values()):
            continue
        usual = default.chain.settings_keys.get(name) if default else None
        keys = {source: chain.settings_keys.get(name) for source, chain in chains.items()}
        version = cache_key(usual, {source: key for source, key in keys.items() if key != usual})
        own = next((chain.by_name[name].description for chain in chains.values() if name in chain.by_name), "")
        nodes[name] = Node(_DESCRIPTIONS.get(name, own), version, _edges(chains, name))
    return nodes


def _dataset_nodes(spec: DatasetSpec | None, published_under: str) -> dict[str, Node]:
    chains, stages = (spec.chains, spec.stages) if spec else ({}, {})
    nodes = {}
    for entry in DATASET_STAGES:
        keys = {source: chains[source].settings_keys[entry.name] for source in stages.get(entry.name, ())}
        if keys:
            nodes[entry.name] = Node(entry.description, cache_key(keys), _edges(chains, entry.name))
    return nodes | {PUBLISHED: Node(_DESCRIPTIONS[PUBLISHED], published_under, spec.publishing if spec else [])}


def _published_under(published: Published, plan: Plan, spec: DatasetSpec) -> str:
    """Settings that have turned out to give the latest version again count as those that it was built with.

    Else only a new materialization could make it fresh, and that would set off whatever depends on it.
    """
    latest = published.latest(spec.name) if plan.dataset(spec.name).state == "current" else None
    return latest.provenance.get("settings_key", spec.settings_key) if latest else spec.settings_key


def _with_withdrawal(node: Node, published: Published, name: str) -> Node:
    numbers = published.numbers(name)
    if not numbers or published.notice(name, numbers[-1]) is None:
        return node
    return replace(node, description=f"Its latest version, `{name}@{numbers[-1]}`, is WITHDRAWN. {node.description}")


def _mix_node(mix: MixSettings, datasets: Sequence[str]) -> Node:
    parts = sorted({ref.dataset for ref in map(Ref.parse, mix.parts)}.intersection(datasets))
    description = "A numbered mix of other versions, which copies no data."
    return Node(description, cache_key(mix.model_dump()), parts)
