"""The real host."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from componentize_py_types import Err
from wit_world.imports import cluster, files, http, motifs
from wit_world.imports import types as wit

from ._convert import plan_from_wit
from ._types import dumps
from .failure import Failure
from .http import HttpRequest, HttpResponse
from .plan import Kind, Manifest, Plan
from .request import Instance, Motif


@contextmanager
def _as_failure() -> Iterator[None]:
    try:
        yield
    except Err as error:
        raise Failure(error.value.value, transient=isinstance(error.value, wit.Failure_Transient)) from None


class Imports:
    def get(self, kind: Kind, name: str, namespace: str | None) -> Manifest | None:
        with _as_failure():
            found = cluster.get(wit.ObjectRef(wit.Kind(*kind), namespace, name))
        return None if found is None else json.loads(found)

    def find(self, kind: Kind, labels: dict[str, str], namespace: str | None) -> list[Manifest]:
        with _as_failure():
            return [json.loads(text) for text in cluster.find(wit.Kind(*kind), namespace, list(labels.items()))]

    def http(self, request: HttpRequest) -> HttpResponse:
        with _as_failure():
            reply = http.send(http.HttpRequest(request.method, request.url, list(request.headers.items()), request.body))
        return HttpResponse(reply.status, reply.body, dict(reply.headers))

    def read_file(self, path: str) -> bytes:
        with _as_failure():
            return files.read(path)

    def read_folder(self, path: str) -> list[str]:
        with _as_failure():
            return files.entries(path)

    def motifs(self) -> list[Motif]:
        return [Motif(about.name, asdict(about.contract) if about.contract else None) for about in motifs.loaded()]

    def render(self, motif: str, instance: Instance, inputs: dict[str, Any]) -> Plan:
        used = wit.Instance(instance.name, instance.namespace, instance.system, instance.resource)
        with _as_failure():
            return plan_from_wit(motifs.render(motif, used, dumps(inputs)))
