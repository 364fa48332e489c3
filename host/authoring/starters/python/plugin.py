from dataclasses import dataclass

from konsort import Plan, Reconciler, Request, config_map


@dataclass
class Spec:
    name: str


class Plugin(Reconciler[Spec]):
    name = "PLUGIN_NAME"

    def reconcile(self, request: Request[Spec]) -> Plan:
        return Plan([config_map(request.name, {"greeting": f"Hello, {request.spec.name}!"})])
