"""The class that a plugin extends."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, get_args

from ._types import parse
from .plan import Plan
from .request import Call, Request, Spec


@dataclass
class Reconciler(ABC, Generic[Spec]):
    """Decides what should exist for a CR. Call yours `Plugin`, in `plugin.py`.

    If it is a dataclass, its fields are the Katalog's `args`. Every call runs in a fresh instance.
    """

    name: ClassVar[str]
    version: ClassVar[str] = "0.1.0"
    summary: ClassVar[str] = ""
    status_type: ClassVar[type] = dict
    """`konsort generate crds` makes the CRD from this and the spec's type."""
    renders_motifs: ClassVar[bool] = False
    """Whether it renders motifs. The host then needs the rights for their kinds."""

    @abstractmethod
    def reconcile(self, request: Request[Spec]) -> Plan:
        """Everything that should exist. Children that the plan does not list are deleted."""

    def finalize(self, request: Request[Spec]) -> Plan:
        """If you override this, a deleted CR stays until it returns a plan that is not `awaiting`."""
        return Plan()


def spec_type(plugin: type[Reconciler[Any]]) -> Any:
    return next((hint for base in getattr(plugin, "__orig_bases__", ()) for hint in get_args(base)), Any)


def prepare(plugin: type[Reconciler[Spec]], call: Call) -> tuple[Reconciler[Spec], Request[Spec]]:
    reconciler = parse("args", plugin, call.args)
    return reconciler, Request(call, parse("spec", spec_type(plugin), call.resource.get("spec")))
