"""See ../rust/src/lib.rs."""

import sys
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from konsort import (
    Child,
    Event,
    Failure,
    Kind,
    Manifest,
    ObjectPatch,
    ObjectRef,
    Plan,
    Reconciler,
    Request,
    SecretKey,
    config_map,
    password,
    secret,
)

CONFIG_MAP = Kind("v1", "ConfigMap")


@dataclass
class Spec:
    name: str = field(metadata={"doc": "Whom to greet."})
    replicas: int = 1
    act: str | None = None
    url: str | None = None
    tags: list[str] | None = None


@dataclass
class Status:
    greeting: str | None = None


@dataclass
class Plugin(Reconciler[Spec]):
    name = "conformance"
    status_type = Status
    renders_motifs = True

    greeting: str = "Hello"

    def reconcile(self, request: Request[Spec]) -> Plan:
        greeting = f"{self.greeting}, {request.spec.name}!"
        data = {"greeting": greeting, "replicas": str(request.spec.replicas)}
        plan = Plan([config_map(request.name, data)], status=Status(greeting))

        match request.spec.act:
            case "lifetimes":
                plan.objects += lifetimes(request.name)
                plan.events.append(Event("Greeted", "it said hello"))
            case "effects":
                return effects()
            case "survey":
                return survey(request)
            case "http":
                plan.status = {"greeting": greeting, "answer": post(request)}
            case "permanent":
                raise Failure("never")
            case "transient":
                raise Failure("not now", transient=True)
            case "delayed":
                raise Failure("later", retry_after=timedelta(seconds=90))
            case "crash":
                raise RuntimeError("boom")
            case "print":
                for line in range(400):
                    print("line", line, "x" * 100, file=sys.stderr)
        return plan

    def finalize(self, request: Request[Spec]) -> Plan:
        if request.spec.act == "wait":
            return Plan(awaiting="the archive")
        return Plan(events=[Event("Cleaned", "it is gone")])


def lifetimes(name: str) -> list[Child]:
    def marker(end: str) -> Manifest:
        return config_map(f"{name}-{end}", {"a": "b"})

    return [
        Child(marker("once"), "create-once"),
        Child(marker("absent"), "create-if-absent", retain=True),
        Child(marker("kept"), "keep"),
        secret(name, {"password": password(16), "url": ["redis://:", SecretKey(name, "password")]}),
    ]


def effects() -> Plan:
    return Plan(
        remove=[ObjectRef(CONFIG_MAP, "old")],
        patch={"spec": {"replicas": 2}},
        patches=[ObjectPatch(config_map("theirs", {"a": "b"}), force=True)],
        events=[Event("Careful", "it changed things", warning=True)],
        requeue_after=timedelta(seconds=30),
    )


def post(request: Request[Spec]) -> Any:
    answer = request.http("POST", request.spec.url or "", headers={"x-trace": "7"}, json={"name": request.spec.name})
    return answer.success().json()


def survey(request: Request[Spec]) -> Plan:
    status = {
        "settings": (request.get(CONFIG_MAP, "settings") or {}).get("data"),
        "hasOther": request.get(CONFIG_MAP, "other") is not None,
        "team": [found["metadata"]["name"] for found in request.find(CONFIG_MAP, {"team": "a"})],
        "children": [child["metadata"]["name"] for child in request.children],
        "child": (request.child("ConfigMap", request.name) or {}).get("data"),
        "last": request.status(Status).greeting,
        "now": int(request.now.timestamp()),
        "tags": request.spec.tags,
        "answer": post(request),
        "file": request.read_file("data/a.txt").decode(),
        "folder": request.read_folder("data"),
        "keys": next(motif.contract["keys"] for motif in request.motifs() if motif.name == "cache" and motif.contract),
    }
    return Plan(request.render("cache", "sessions", {"memory": "80Mi"}).objects, status=status)
