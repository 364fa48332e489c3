"""Dataclasses to and from JSON, and their JSON Schemas. A field `max_size` is the key `maxSize`."""

import dataclasses
import json
import re
import types
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from .failure import Failure

_JSON_TYPES: dict[Any, str] = {
    bool: "boolean",
    dict: "object",
    float: "number",
    int: "integer",
    list: "array",
    str: "string",
    type(None): "null",
}


def _key(name: str) -> str:
    return re.sub(r"_(.?)", lambda found: found[1].upper(), name)


def _is_required(field: dataclasses.Field[Any]) -> bool:
    return field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING


def _fields_of(value: Any) -> dict[str, Any]:
    if not dataclasses.is_dataclass(value):
        raise TypeError(f"a {type(value).__name__} cannot be written as JSON")
    return {_key(field.name): getattr(value, field.name) for field in dataclasses.fields(value)}


def dumps(value: Any) -> str:
    return json.dumps(value, default=_fields_of, allow_nan=False)


def schema_of(hint: Any) -> dict[str, Any]:
    origin, parameters = get_origin(hint) or hint, get_args(hint)
    if dataclasses.is_dataclass(hint):
        return _schema_of_dataclass(hint)
    if origin in (Union, types.UnionType):
        return {"anyOf": [schema_of(other) for other in parameters]}
    if origin is Literal:
        return {"type": _JSON_TYPES[type(parameters[0])], "enum": list(parameters)}
    if origin is list and parameters:
        return {"type": "array", "items": schema_of(parameters[0])}
    if origin is dict and parameters:
        return {"type": "object", "additionalProperties": schema_of(parameters[1])}
    if origin in _JSON_TYPES:
        return {"type": _JSON_TYPES[origin]}
    if hint is Any:
        return {}
    raise TypeError(f"{hint} has no JSON form: use a dataclass, list, dict, Literal, str, int, float or bool")


def _schema_of_dataclass(cls: Any) -> dict[str, Any]:
    hints = get_type_hints(cls)
    properties, required = {}, []
    for field in dataclasses.fields(cls):
        schema = properties[_key(field.name)] = schema_of(hints[field.name])
        if "doc" in field.metadata:
            schema["description"] = field.metadata["doc"]
        if _is_required(field):
            required.append(_key(field.name))
        elif field.default not in (dataclasses.MISSING, None):
            schema["default"] = field.default
    return {"type": "object", "properties": properties, "required": required}


def parse(what: str, hint: Any, value: Any) -> Any:
    """Reads `value` as a type. None is an empty map, so that defaults apply."""
    try:
        return _read(hint, {} if value is None else value, [])
    except ValueError as error:
        raise Failure(f"{what}: {error}") from error


def _mismatch(path: list[str], problem: str) -> ValueError:
    return ValueError(f"{'.'.join(path)}: {problem}" if path else problem)


def _read(hint: Any, value: Any, path: list[str]) -> Any:
    origin, parameters = get_origin(hint) or hint, get_args(hint)
    if hint is Any:
        return value
    if origin in (Union, types.UnionType):
        return _read_any_of(parameters, value, path)
    if origin is Literal:
        if value not in parameters:
            raise _mismatch(path, f"expected one of {', '.join(map(str, parameters))}")
        return value

    expected = dict if dataclasses.is_dataclass(hint) else origin
    if type(value) is not expected and (expected, type(value)) != (float, int):
        raise _mismatch(path, f"expected {_JSON_TYPES[expected]}, found {_JSON_TYPES[type(value)]}")
    if dataclasses.is_dataclass(hint):
        return _read_dataclass(hint, value, path)
    if origin is list and parameters:
        return [_read(parameters[0], item, [*path, str(at)]) for at, item in enumerate(value)]
    if origin is dict and parameters:
        return {key: _read(parameters[1], item, [*path, key]) for key, item in value.items()}
    return value


def _read_any_of(hints: tuple[Any, ...], value: Any, path: list[str]) -> Any:
    errors = []
    for hint in hints:
        try:
            return _read(hint, value, path)
        except ValueError as error:
            errors.append(error)
    raise errors[0]


def _read_dataclass(cls: Any, value: dict[str, Any], path: list[str]) -> Any:
    hints = get_type_hints(cls)
    arguments = {}
    for field in dataclasses.fields(cls):
        key = _key(field.name)
        if key in value:
            arguments[field.name] = _read(hints[field.name], value[key], [*path, key])
        elif _is_required(field):
            raise _mismatch(path, f"missing field `{key}`")
    return cls(**arguments)
