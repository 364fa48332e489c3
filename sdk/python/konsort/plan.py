"""What a plugin wants to be true."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Literal, NamedTuple

from .secrets import SecretPart

Manifest = dict[str, Any]
Policy = Literal["apply", "create-once", "create-if-absent", "keep"]


class Kind(NamedTuple):
    api_version: str
    kind: str


@dataclass
class Child:
    """A manifest, and how it is kept. With no namespace, it goes into the CR's."""

    manifest: Manifest
    policy: Policy = "apply"
    retain: bool = False
    """Whether it outlives the plan and the CR."""
    secret_values: dict[str, list[SecretPart]] = field(default_factory=dict)
    """For a Secret: the keys that the host fills in."""


@dataclass
class ObjectRef:
    kind: Kind
    name: str
    namespace: str | None = None


@dataclass
class ObjectPatch:
    """Fields to set on an object that the CR does not own. Needs `grants.patch`."""

    manifest: Manifest
    force: bool = False
    """Whether it may take a field that another manager has set."""


@dataclass
class Event:
    """It is raised if carrying out the plan changes anything."""

    reason: str
    message: str
    warning: bool = False


@dataclass(slots=True)
class Plan:
    """Everything that should follow from one request."""

    objects: list[Manifest | Child] = field(default_factory=list)
    """The children. One that is not listed is deleted."""
    remove: list[ObjectRef] = field(default_factory=list)
    """Children to delete now, even retained ones."""
    patches: list[ObjectPatch] = field(default_factory=list)
    status: Any = None
    """A merge patch for the CR's status: a dict or a dataclass."""
    patch: Manifest | None = None
    """A merge patch for the CR's spec, labels and annotations."""
    events: list[Event] = field(default_factory=list)
    requeue_after: timedelta | None = None
    awaiting: str | None = None
    """From `finalize`: keeps the CR, and says what is awaited."""

    @property
    def children(self) -> list[Child]:
        return [item if isinstance(item, Child) else Child(item) for item in self.objects]

    def find(self, kind: str, name: str) -> Manifest:
        """The manifest with this kind and name, for tests."""
        for child in self.children:
            if child.manifest["kind"] == kind and child.manifest["metadata"]["name"] == name:
                return child.manifest
        raise LookupError(f"the plan has no {kind} {name}")


def config_map(name: str, data: dict[str, str]) -> Manifest:
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def secret(name: str, values: dict[str, list[SecretPart]]) -> Child:
    """A Secret whose values the plugin describes, and never sees."""
    return Child({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}, secret_values=values)
