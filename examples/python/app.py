"""Reconciles a Subnet: works out its addresses with Python's own ipaddress module."""

import ipaddress
import json

from componentize_py_types import Err
from wit_world import exports
from wit_world.imports import types


def plan(objects: list[dict[str, object]], status: dict[str, object]) -> types.Plan:
    planned = [types.PlannedObject(json.dumps(item), types.Policy.APPLY, False, [], "{}") for item in objects]
    return types.Plan(planned, [], json.dumps(status), None, [], None, None, "{}")


class Planner(exports.Planner):
    def describe(self) -> types.Description:
        kinds = [types.Kind("v1", "ConfigMap")]
        return types.Description("subnet", "0.1.0", "Addresses of a subnet", "{}", kinds, None, False, False, "{}")

    def reconcile(self, request: types.Request) -> types.Plan:
        resource = json.loads(request.custom_resource)
        try:
            network = ipaddress.ip_network(resource["spec"]["cidr"])
            data = {"gateway": str(network[1]), "netmask": str(network.netmask)}
        except (IndexError, KeyError, ValueError) as error:
            raise Err(types.Failure_Permanent(f"spec.cidr: {error}")) from error
        metadata = {"name": resource["metadata"]["name"]}
        config: dict[str, object] = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
        return plan([config], {"addresses": str(network.num_addresses)})

    def finalize(self, request: types.Request) -> types.Plan:
        return plan([], {})
