"""Grants as custom roles and role assignments of Azure. A condition keeps each to its part of a container."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lake_core.deployment.policies.grants import Grant, is_folder, of_writers
from lake_format.errors import UsageError
from lake_format.storage.azure import AzureStore

_SERVICE = "Microsoft.Storage/storageAccounts/blobServices"
_BLOBS = f"{_SERVICE}/containers/blobs"
_PATH, _PREFIX = f"@Resource[{_BLOBS}:path]", f"@Request[{_BLOBS}:prefix]"
_DATA_ACTIONS = {
    "list": ["read"],
    "read": ["read"],
    "write": ["write"],
    "delete": ["delete", "deleteBlobVersion/action"],
}
_INSPECT = "Lake inspect"  # tells whether soft delete is on
_GROUP = "/subscriptions/$SUBSCRIPTION/resourceGroups/$GROUP"


def policy(grants: Sequence[Grant]) -> dict[str, Any]:
    roles: dict[str, dict[str, list[str]]] = {}
    assignments: list[dict[str, Any]] = []
    for grant in _joined(grants):
        name, actions = f"Lake {' '.join(grant.actions)}", _data_actions(grant.actions)
        roles[name] = {"Actions": [], "DataActions": actions}
        scope = f"{_account(grant)}/blobServices/default/containers/{grant.store.bucket}"
        assignments.append({"scope": scope, "role": name, "condition": _condition(grant)})
    if accounts := sorted({*map(_account, of_writers(grants))}):
        roles[_INSPECT] = {"Actions": [f"{_SERVICE}/read"], "DataActions": []}
        assignments += [{"scope": one, "role": _INSPECT, "condition": None} for one in accounts]
    commands = [*(_define(name, actions) for name, actions in roles.items()), *(_assign(**one) for one in assignments)]
    return {"roles": roles, "assignments": assignments, "commands": commands}


def _joined(grants: Sequence[Grant]) -> list[Grant]:
    """Azure takes one assignment of a role for each container, so zones that share both share a condition."""
    joined: dict[object, Grant] = {}
    for grant in grants:
        same = grant.store.bucket_url, grant.actions
        keys = (*(joined[same].keys if same in joined else ()), *grant.names())
        hidden = grant.hidden and grant.names([grant.hidden])[0]
        joined[same] = replace(grant, store=replace(grant.store, prefix=""), keys=keys, hidden=hidden)
    return list(joined.values())


def _data_actions(actions: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(f"{_BLOBS}/{name}" for action in actions for name in _DATA_ACTIONS[action]))


def _account(grant: Grant) -> str:
    assert isinstance(grant.store, AzureStore)
    return f"{_GROUP}/providers/Microsoft.Storage/storageAccounts/{grant.store.account.name}"


def _condition(grant: Grant) -> str:
    """Listing and reading are one action, told apart by the suboperation."""
    if any("'" in key for key in grant.keys):
        raise UsageError("A condition of Azure cannot name a prefix that has a `'` in it. Use another prefix.")
    names, reading = grant.names(), f"ActionMatches{{'{_BLOBS}/read'}}"
    inside = _any_of(_PATH, names)
    rules = {}  # what has to hold, by the requests that it is for
    if "list" in grant.actions and names != [""]:
        rules[f"{reading} AND SubOperationMatches{{'Blob.List'}}"] = _any_of(_PREFIX, [*filter(is_folder, names)])
    if "list" in grant.actions:
        if "read" not in grant.actions:
            readable = f"{_PATH} StringEquals '/'"  # no blob's path
        elif grant.hidden:
            readable = f"({inside}) AND {_PATH} StringNotStartsWith '{grant.hidden}'"
        else:
            readable = inside
        rules[f"{reading} AND NOT SubOperationMatches{{'Blob.List'}}"] = readable
    for action in _data_actions([action for action in grant.actions if action in ("write", "delete")]):
        rules[f"ActionMatches{{'{action}'}}"] = inside
    return " AND ".join(f"((!({requests})) OR ({rule}))" for requests, rule in rules.items())


def _any_of(attribute: str, names: Sequence[str]) -> str:
    if list(names) == [""]:
        return f"{attribute} StringLike '*'"
    return " OR ".join(f"{attribute} String{'StartsWith' if is_folder(name) else 'Equals'} '{name}'" for name in names)


def _define(name: str, actions: dict[str, list[str]]) -> str:
    definition = json.dumps({"Name": name, **actions, "AssignableScopes": ["/subscriptions/$SUBSCRIPTION"]})
    return f"az role definition create --role-definition {json.dumps(definition)}"  # in double quotes, for the variable


def _assign(scope: str, role: str, condition: str | None) -> str:
    command = f'az role assignment create --assignee "$ASSIGNEE" --role {shlex.quote(role)} --scope "{scope}"'
    return f"{command} --condition {shlex.quote(condition)} --condition-version 2.0" if condition else command
