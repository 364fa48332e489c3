"""Write a Konsort reconciler in Python."""

from .failure import Failure
from .http import HttpRequest, HttpResponse
from .plan import (
    Child,
    Event,
    Kind,
    Manifest,
    ObjectPatch,
    ObjectRef,
    Plan,
    Policy,
    config_map,
    secret,
)
from .reconciler import Reconciler
from .request import Instance, Mode, Motif, Request
from .secrets import Random, SecretKey, SecretPart, password

__all__ = [
    "Child",
    "Event",
    "Failure",
    "HttpRequest",
    "HttpResponse",
    "Instance",
    "Kind",
    "Manifest",
    "Mode",
    "Motif",
    "ObjectPatch",
    "ObjectRef",
    "Plan",
    "Policy",
    "Random",
    "Reconciler",
    "Request",
    "SecretKey",
    "SecretPart",
    "config_map",
    "password",
    "secret",
]
