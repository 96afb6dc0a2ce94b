"""Checks a call log of the sandbox against botocore's API models. Usage: validate_calls.py CALLS.json

botocore's own validator checks no upper limit, pattern or enumeration, and the log has each request flattened.
"""

import json
import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import botocore.session

QUERY_SERVICES = {"cloudformation", "sts"}


@cache
def input_shape(service: str, action: str) -> Any:
    return botocore.session.get_session().get_service_model(service).operation_model(action).input_shape


def unflatten(params: dict[str, str]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for path, value in params.items():
        *parents, last = path.split(".")
        node = tree
        for parent in parents:
            node = node.setdefault(parent, {})
        node[last] = value
    return tree


def wire_name(service: str, name: str, shape: Any) -> str:
    if service != "ec2":
        return name
    location = shape.serialization.get("name", name)
    return str(shape.serialization.get("queryName", location[0].upper() + location[1:]))


def beyond_limits(place: str, shape: Any, measure: int) -> Iterator[str]:
    low, high = shape.metadata.get("min", measure), shape.metadata.get("max", measure)
    if not low <= measure <= high:
        yield f"{place} measures {measure}, outside {low} to {high}"


def complaints(service: str, place: str, shape: Any, node: Any) -> Iterator[str]:
    if shape.type_name == "structure":
        yield from structure_complaints(service, place, shape, node)
    elif shape.type_name == "list":
        items = (node["member"] if service in QUERY_SERVICES else node) if node else {}
        yield from beyond_limits(place, shape, len(items))
        for number, item in items.items():
            yield from complaints(service, f"{place}.{number}", shape.member, item)
    elif shape.type_name == "map":
        is_query = service in QUERY_SERVICES
        entries = {entry["key"]: entry["value"] for entry in node["entry"].values()} if is_query else node
        yield from beyond_limits(place, shape, len(entries))
        for key, value in entries.items():
            yield from complaints(service, f"a key of {place}", shape.key, key)
            yield from complaints(service, f"{place}.{key}", shape.value, value)
    elif shape.type_name in ("integer", "long"):
        yield from beyond_limits(place, shape, int(node))
    elif shape.type_name == "string":
        yield from string_complaints(place, shape, node)
    elif shape.type_name == "boolean" and node not in ("true", "false"):
        yield f"{place} is not a boolean"


def structure_complaints(service: str, place: str, shape: Any, node: dict[str, Any]) -> Iterator[str]:
    members = {wire_name(service, name, member): name for name, member in shape.members.items()}
    for key, value in node.items():
        if key in members:
            yield from complaints(service, f"{place}.{key}", shape.members[members[key]], value)
        else:
            yield f"{place}.{key} is not in the model"
    for key, name in members.items():
        if name in shape.required_members and key not in node:
            yield f"{place}.{key} is missing"


def string_complaints(place: str, shape: Any, text: str) -> Iterator[str]:
    yield from beyond_limits(place, shape, len(text))
    if shape.enum and text not in shape.enum:
        yield f"{place} is none of {shape.enum}"
    pattern = shape.metadata.get("pattern")
    # Python's `re` has no Unicode classes.
    if pattern and r"\p{" not in pattern and not re.fullmatch(pattern, text):
        yield f"{place} does not match {pattern}"


def call_complaints(call: dict[str, Any]) -> Iterator[str]:
    service, action, params = call["service"], call["action"], dict(call["params"])
    if call.get("template_bytes"):
        params["TemplateBody"] = "x" * call["template_bytes"]
    if service == "s3":
        # The log has both parts of the path, even where they are empty.
        params = {name: value for name, value in params.items() if value}
    yield from complaints(service, action, input_shape(service, action), unflatten(params))


def main() -> int:
    calls = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    found = sorted({complaint for call in calls for complaint in call_complaints(call)})
    print("\n".join(found) or f"{len(calls)} calls fit")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
