"""Runs a reconciler natively."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from .failure import Failure
from .http import HttpRequest, HttpResponse
from .plan import Child, Kind, Manifest, Plan
from .reconciler import Reconciler, prepare
from .request import Call, Instance, Motif
from .secrets import Random, SecretKey, SecretPart


class Harness:
    """Stands in for the host. It checks no grants.

    `world` has the keys that `konsort plugin capture` writes, such as `args`, `children`, `objects` and `http`.
    """

    def __init__(self, name: str = "", spec: Any = None, **world: Any) -> None:
        self.world = {"resource": {"metadata": {"name": name, "namespace": "default"}, "spec": spec}, **world}
        self.calls: list[HttpRequest] = []
        """The HTTP requests so far."""
        self._answers = iter(world.get("http", []))

    @classmethod
    def from_case(cls, path: str | Path) -> "Harness":
        return cls(**json.loads(Path(path).read_bytes()))

    def reconcile(self, plugin: type[Reconciler[Any]]) -> Plan:
        reconciler, request = prepare(plugin, self._call())
        return reconciler.reconcile(request)

    def finalize(self, plugin: type[Reconciler[Any]]) -> Plan:
        reconciler, request = prepare(plugin, self._call())
        return reconciler.finalize(request)

    def _call(self) -> Call:
        now = datetime.fromtimestamp(self.world.get("nowMs", 0) / 1000, UTC)
        return Call(self.world["resource"], self.world.get("args"), self.world.get("children", []), now, "live", self)

    def get(self, kind: Kind, name: str, namespace: str | None) -> Manifest | None:
        return next((found for found in self.find(kind, {}, namespace) if found["metadata"]["name"] == name), None)

    def find(self, kind: Kind, labels: dict[str, str], namespace: str | None) -> list[Manifest]:
        return [
            known
            for known in self.world.get("objects", [])
            if (known["apiVersion"], known["kind"]) == kind
            and (namespace is None or known["metadata"].get("namespace", namespace) == namespace)
            and labels.items() <= known["metadata"].get("labels", {}).items()
        ]

    def http(self, request: HttpRequest) -> HttpResponse:
        self.calls.append(request)
        for answer in self._answers:
            if (answer["method"], answer["url"]) != (request.method, request.url):
                continue
            if "status" not in answer:
                raise Failure(answer["failure"], transient=True)
            return HttpResponse(answer["status"], _bytes(answer.get("body", "")), dict(answer.get("headers", [])))
        raise Failure(f"the harness has no answer to {request.method} {request.url}")

    def read_file(self, path: str) -> bytes:
        return _bytes(self._recorded("files", path))

    def read_folder(self, path: str) -> list[str]:
        return list(self._recorded("folders", path))

    def motifs(self) -> list[Motif]:
        return [Motif(motif["name"], motif.get("contract")) for motif in self.world.get("motifs", [])]

    def render(self, motif: str, instance: Instance, inputs: dict[str, Any]) -> Plan:
        for known in self.world.get("renders", []):
            if (known["motif"], known["instance"]) == (motif, instance.name):
                return Plan([_child(child) for child in known["plan"]["objects"]], status=known["plan"].get("status"))
        raise Failure(f"the harness has no motif {motif}")

    def _recorded(self, section: str, path: str) -> Any:
        if path not in self.world.get(section, {}):
            raise Failure(f"the harness has no {path} among its {section}")
        return self.world[section][path]


def _bytes(recorded: str | list[int]) -> bytes:
    return recorded.encode() if isinstance(recorded, str) else bytes(recorded)


def _child(recorded: dict[str, Any]) -> Child:
    values = {key: [_part(part) for part in parts] for key, parts in recorded["secretValues"].items()}
    return Child(recorded["manifest"], recorded["policy"], recorded["retain"], values)


def _part(recorded: dict[str, Any]) -> SecretPart:
    if "text" in recorded:
        return str(recorded["text"])
    return Random(**recorded) if "length" in recorded else SecretKey(**recorded)
