"""The plugin as the WIT sees it. A build starts from this module."""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime
from typing import get_args

from componentize_py_types import Err
from wit_world import exports
from wit_world.imports import log
from wit_world.imports import types as wit

from plugin import Plugin

from ._convert import delayed_to_wit, plan_to_wit
from ._host import Imports
from ._types import dumps, schema_of
from .failure import Failure
from .plan import Plan
from .reconciler import Reconciler, prepare, spec_type
from .request import Call, Mode

# Made during the build, so that a type with no JSON form fails there.
_DESCRIPTION = wit.Description(
    name=Plugin.name,
    version=Plugin.version,
    summary=Plugin.summary,
    inputs=dumps(schema_of(Plugin)),
    kinds=[],
    contract=None,
    finalizes=Plugin.finalize is not Reconciler.finalize,
    renders_motifs=Plugin.renders_motifs,
    extensions=dumps({"spec": schema_of(spec_type(Plugin)), "status": schema_of(Plugin.status_type)}),
)


class Planner(exports.Planner):
    def describe(self) -> wit.Description:
        return _DESCRIPTION

    def reconcile(self, request: wit.Request) -> wit.Plan:
        return _call("reconcile", request)

    def finalize(self, request: wit.Request) -> wit.Plan:
        return _call("finalize", request)


class _HostLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = min(max(record.levelno // 10 - 1, log.Level.DEBUG.value), log.Level.ERROR.value)
        log.write(log.Level(level), record.getMessage())


def _call(step: str, asked: wit.Request) -> wit.Plan:
    logging.basicConfig(level=logging.DEBUG, handlers=[_HostLog()])
    try:
        return _plan(step, asked)
    except Failure as failure:
        if failure.retry_after is not None:
            return delayed_to_wit(str(failure), failure.retry_after)
        sort = wit.Failure_Transient if failure.transient else wit.Failure_Permanent
        raise Err(sort(str(failure))) from None
    except Exception as error:
        log.panicked(f"{type(error).__name__}: {error} (at {_where_raised(error)})")
        raise


def _plan(step: str, asked: wit.Request) -> wit.Plan:
    call = Call(
        resource=json.loads(asked.custom_resource),
        args=json.loads(asked.args),
        children=[json.loads(child) for child in asked.children],
        now=datetime.fromtimestamp(asked.now_ms / 1000, UTC),
        mode=get_args(Mode)[asked.mode.value],
        host=Imports(),
    )
    reconciler, request = prepare(Plugin, call)
    try:
        plan = getattr(reconciler, step)(request)
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
    if not isinstance(plan, Plan):
        raise Failure(f"{step} must return a Plan, and returned a {type(plan).__name__}")
    return plan_to_wit(plan, request.is_stateless)


def _where_raised(error: Exception) -> str:
    """The stack, innermost first, up to this module."""
    places = [
        f"{frame.f_code.co_filename.rpartition('/')[2]}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals is not globals()
    ]
    return ", ".join(reversed(places))
