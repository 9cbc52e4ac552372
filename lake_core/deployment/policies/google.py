"""Grants as custom roles and bindings of Google Cloud.

No condition can limit a listing to a prefix, so folders are granted as managed folders. Those cannot leave a part out
or name one object, so such reading is granted on the bucket, with a condition.
"""

import json
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from lake_core.deployment.policies.grants import Grant, is_folder, of_writers

_PERMISSIONS = {
    "list": "storage.objects.list",
    "read": "storage.objects.get",
    "write": "storage.objects.create",
    "delete": "storage.objects.delete",
    "inspect": "storage.buckets.get",  # tells whether soft delete is on
}


def policy(grants: Sequence[Grant]) -> dict[str, Any]:
    found = [binding for grant in grants for binding in _bindings(grant)]
    found += [(bucket, ("inspect",), None) for bucket in sorted({one.store.bucket_url for one in of_writers(grants)})]
    roles = {_role(actions): [_PERMISSIONS[action] for action in actions] for _, actions, _ in found}
    bindings = [{"resource": place, "role": _role(actions), "condition": when} for place, actions, when in found]
    commands = [
        f'gcloud iam roles create {name} --project="$PROJECT" --permissions={",".join(permissions)}'
        for name, permissions in roles.items()
    ]
    commands += [command for place, actions, when in found for command in _commands(place, _role(actions), when)]
    return {"roles": roles, "bindings": bindings, "commands": commands}


def _bindings(grant: Grant) -> Iterator[tuple[str, tuple[str, ...], str | None]]:
    """Each is a bucket or, with a slash at its end, a managed folder; the actions; and a condition."""
    bucket, names = grant.store.bucket_url, grant.names()
    actions = tuple(action for action in grant.actions if not (grant.hidden and action == "read"))
    for folder in filter(is_folder, names):
        yield f"{bucket}/{folder}" if folder else bucket, actions, None
    if grant.hidden:
        whole, hidden = (_resource(grant, name) for name in grant.names(["", grant.hidden]))
        yield bucket, ("read",), f"resource.name.startsWith({whole}) && !resource.name.startsWith({hidden})"
    if files := [name for name in names if not is_folder(name)]:
        yield bucket, ("read",), " || ".join(f"resource.name == {_resource(grant, name)}" for name in files)


def _resource(grant: Grant, name: str) -> str:
    return json.dumps(f"projects/_/buckets/{grant.store.bucket}/objects/{name}", ensure_ascii=False)


def _role(actions: Sequence[str]) -> str:
    return "lake" + "".join(action.title() for action in actions)


def _commands(place: str, role: str, condition: str | None) -> Iterator[str]:
    binding = f'add-iam-policy-binding {shlex.quote(place)} --member="$MEMBER" --role="projects/$PROJECT/roles/{role}"'
    if place.endswith("/"):
        yield f"gcloud storage managed-folders create {shlex.quote(place)}"
        yield f"gcloud storage managed-folders {binding}"
    else:
        given = shlex.quote(f"title=lake,expression={condition}") if condition else "None"
        yield f"gcloud storage buckets {binding} --condition={given}"
