"""The SDK's types to and from the WIT's."""

import json
from datetime import timedelta
from typing import get_args

from wit_world.imports import types as wit

from ._types import dumps
from .plan import Child, Event, Kind, ObjectRef, Plan, Policy
from .secrets import Random, SecretKey, SecretPart

# In the WIT's order.
_POLICIES = get_args(Policy)


def _milliseconds(delay: timedelta) -> int:
    return max(delay // timedelta(milliseconds=1), 0)


def plan_to_wit(plan: Plan, is_stateless: bool) -> wit.Plan:
    return wit.Plan(
        objects=[_child_to_wit(child) for child in plan.children],
        remove=[wit.ObjectRef(wit.Kind(*gone.kind), gone.namespace, gone.name) for gone in plan.remove],
        status=None if plan.status is None else dumps(plan.status),
        patch=None if plan.patch is None else dumps(plan.patch),
        events=[wit.Event(event.warning, event.reason, event.message) for event in plan.events],
        requeue_after_ms=None if plan.requeue_after is None else _milliseconds(plan.requeue_after),
        awaiting=plan.awaiting,
        extensions=dumps({"stateless": is_stateless, "patches": plan.patches}),
    )


def delayed_to_wit(message: str, delay: timedelta) -> wit.Plan:
    """A failure has no room for a delay, so it travels as a plan. A host that knows of none refuses this status."""
    plan = plan_to_wit(Plan(), is_stateless=False)
    plan.status = "null"
    plan.extensions = dumps({"retry": {"message": message, "afterMs": _milliseconds(delay)}})
    return plan


def _child_to_wit(child: Child) -> wit.PlannedObject:
    values = [wit.SecretValue(key, list(map(_part_to_wit, parts))) for key, parts in child.secret_values.items()]
    policy = wit.Policy(_POLICIES.index(child.policy))
    return wit.PlannedObject(dumps(child.manifest), policy, child.retain, values, "{}")


def _part_to_wit(part: SecretPart) -> wit.SecretPart:
    match part:
        case Random(length, alphabet):
            return wit.SecretPart_Random(wit.RandomText(length, alphabet))
        case SecretKey(secret, key):
            return wit.SecretPart_Key(wit.SecretKey(secret, key))
        case text:
            return wit.SecretPart_Text(text)


def plan_from_wit(plan: wit.Plan) -> Plan:
    """A motif's plan, as the host gives it to a reconciler."""
    return Plan(
        objects=[_child_from_wit(planned) for planned in plan.objects],
        remove=[ObjectRef(Kind(gone.kind.api_version, gone.kind.kind), gone.name, gone.namespace) for gone in plan.remove],
        status=None if plan.status is None else json.loads(plan.status),
        events=[Event(event.reason, event.message, event.warning) for event in plan.events],
        requeue_after=None if plan.requeue_after_ms is None else timedelta(milliseconds=plan.requeue_after_ms),
    )


def _child_from_wit(planned: wit.PlannedObject) -> Child:
    values = {value.key: list(map(_part_from_wit, value.parts)) for value in planned.secret_values}
    return Child(json.loads(planned.manifest), _POLICIES[planned.policy.value], planned.retain, values)


def _part_from_wit(part: wit.SecretPart) -> SecretPart:
    match part.value:
        case wit.RandomText(length, alphabet):
            return Random(length, alphabet)
        case wit.SecretKey(secret, key):
            return SecretKey(secret, key)
        case text:
            return text
