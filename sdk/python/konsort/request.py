"""What a reconciler is given."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, Literal, Protocol, TypeVar

from ._types import dumps, parse
from .http import HttpRequest, HttpResponse
from .plan import Kind, Manifest, Plan

Spec = TypeVar("Spec")
Status = TypeVar("Status")
Mode = Literal["live", "shadow", "offline"]


@dataclass
class Motif:
    name: str
    contract: dict[str, Any] | None
    """For a resource type: the `keys` of its Secret, and its users' `variables`."""


@dataclass
class Instance:
    """One use of a motif."""

    name: str
    """The stem of its objects' names."""
    namespace: str
    system: str
    resource: str


class Host(Protocol):
    """What a reconciler can ask of the host, which is the real one or the test harness."""

    def get(self, kind: Kind, name: str, namespace: str | None) -> Manifest | None: ...
    def find(self, kind: Kind, labels: dict[str, str], namespace: str | None) -> list[Manifest]: ...
    def http(self, request: HttpRequest) -> HttpResponse: ...
    def read_file(self, path: str) -> bytes: ...
    def read_folder(self, path: str) -> list[str]: ...
    def motifs(self) -> list[Motif]: ...
    def render(self, motif: str, instance: Instance, inputs: dict[str, Any]) -> Plan: ...


@dataclass
class Call:
    """One call, before its spec and args have been checked."""

    resource: Manifest
    args: Any
    children: list[Manifest]
    now: datetime
    mode: Mode
    host: Host


class Request(Generic[Spec]):
    """One CR, and the world around it."""

    def __init__(self, call: Call, spec: Spec) -> None:
        self.metadata: dict[str, Any] = call.resource["metadata"]
        self.name: str = self.metadata["name"]
        self.namespace: str | None = self.metadata.get("namespace")
        self.spec = spec
        self.now = call.now
        self.mode = call.mode
        self.is_stateless = True
        """Whether nothing has been read that carrying out a plan changes."""
        self._call = call

    @property
    def resource(self) -> Manifest:
        """The whole CR."""
        self.is_stateless = False
        return self._call.resource

    def status(self, cls: type[Status]) -> Status:
        """The CR's status, as the last plans left it."""
        status: Status = parse("status", cls, self.resource.get("status"))
        return status

    @property
    def children(self) -> list[Manifest]:
        """The children that exist, oldest first. Secrets come without their values."""
        self.is_stateless = False
        return self._call.children

    def child(self, kind: str, name: str) -> Manifest | None:
        found = (child for child in self.children if child["kind"] == kind and child["metadata"]["name"] == name)
        return next(found, None)

    def get(self, kind: Kind, name: str, namespace: str | None = None) -> Manifest | None:
        """Reads an object, by default in the CR's namespace. Needs `grants.read`. A change to it requeues the CR."""
        return self._call.host.get(kind, name, namespace or self.namespace)

    def find(self, kind: Kind, labels: dict[str, str] | None = None, namespace: str | None = None) -> list[Manifest]:
        """Reads the objects that have all of `labels`, in one namespace or in all that are granted."""
        return self._call.host.find(kind, labels or {}, namespace)

    def http(
        self, method: str, url: str, *, headers: dict[str, str] | None = None, body: bytes = b"", json: Any = None
    ) -> HttpResponse:
        """Calls an HTTP API. Needs `grants.http`. Any status is a response, and not a failure."""
        request = HttpRequest(method, url, dict(headers or {}), body)
        if json is not None:
            request.body = dumps(json).encode()
            request.headers.setdefault("content-type", "application/json")
        return self._call.host.http(request)

    def read_file(self, path: str) -> bytes:
        """Reads a file, by a path that starts with a folder of `grants.files`."""
        return self._call.host.read_file(path)

    def read_folder(self, path: str) -> list[str]:
        """The names in a granted folder, sorted."""
        return self._call.host.read_folder(path)

    def motifs(self) -> list[Motif]:
        """The motifs that the host has loaded. There are none without `renders_motifs`."""
        return self._call.host.motifs()

    def render(self, motif: str, instance: str | Instance, inputs: dict[str, Any] | None = None) -> Plan:
        """Renders a motif. A string is an import's `as`, and gives the instance `<cr>-<as>`."""
        if isinstance(instance, str):
            instance = Instance(f"{self.name}-{instance}", self.namespace or "", self.name, instance)
        return self._call.host.render(motif, instance, inputs or {})
