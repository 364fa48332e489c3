"""The benchmark's operator on Kopf."""

import os
from typing import Any

import kopf
from kubernetes import client, config

config.load_kube_config(os.environ["KUBECONFIG"])
core, apps = client.CoreV1Api(), client.AppsV1Api()


@kopf.on.startup()
def configure(settings: kopf.OperatorSettings, **_: Any) -> None:
    settings.execution.max_workers = 8
    settings.posting.enabled = False


def children(name: str, spec: kopf.Spec) -> list[dict[str, Any]]:
    labels = {"site": name}
    container = {"name": name, "image": spec["image"], "ports": [{"containerPort": 8080}]}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    bodies: list[dict[str, Any]] = [
        {"data": {"greeting": spec["greeting"]}},
        {"spec": {"replicas": spec["replicas"], "selector": {"matchLabels": labels}, "template": template}},
        {"spec": {"selector": labels, "ports": [{"port": 80, "targetPort": 8080}]}},
    ]
    for body in bodies:
        body["metadata"] = {"name": name}
        kopf.append_owner_reference(body)
    return bodies


@kopf.on.create("bench.example.com", "sites")
def create(body: kopf.Body, patch: kopf.Patch, **_: Any) -> None:
    name, namespace = str(body.meta.name), str(body.meta.namespace)
    config_map, deployment, service = children(name, body.spec)
    core.create_namespaced_config_map(namespace, config_map)
    apps.create_namespaced_deployment(namespace, deployment)
    core.create_namespaced_service(namespace, service)
    patch.status["url"] = f"http://{name}.{namespace}.svc"


@kopf.on.update("bench.example.com", "sites")
def update(body: kopf.Body, **_: Any) -> None:
    name, namespace = str(body.meta.name), str(body.meta.namespace)
    config_map, deployment, _service = children(name, body.spec)
    core.patch_namespaced_config_map(name, namespace, config_map)
    apps.patch_namespaced_deployment(name, namespace, deployment)
