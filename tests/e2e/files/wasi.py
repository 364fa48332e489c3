"""A reconciler that tries what WASI offers, and says in its CR's status how each try went."""

import json
import os
import socket
import time

from wit_world import exports
from wit_world.imports import types


def outcome(attempt):
    try:
        return attempt()
    except OSError as error:
        return type(error).__name__


def connect(port):
    with socket.socket() as connection:
        connection.connect(("127.0.0.1", port))
    return "connected"


def send(port):
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.sendto(b"hello", ("127.0.0.1", port))
    return "sent"


class Planner(exports.Planner):
    def describe(self):
        return types.Description("wasi", "0.1.0", "Tries WASI", "{}", [], None, False, False, "{}")

    def reconcile(self, request):
        spec = json.loads(request.custom_resource)["spec"]
        status = {
            "hasClock": abs(time.time() - request.now_ms / 1000) < 3600,
            "hasRandom": os.urandom(16) != os.urandom(16),
            "variable": os.environ.get("WASI_TEST", "unset"),
            "folder": outcome(lambda: os.listdir(spec["folder"])),
            "tcp": outcome(lambda: connect(spec["tcp"])),
            "udp": outcome(lambda: send(spec["udp"])),
        }
        return types.Plan([], [], json.dumps(status), None, [], None, None, "{}")

    def finalize(self, request):
        return types.Plan([], [], "{}", None, [], None, None, "{}")
