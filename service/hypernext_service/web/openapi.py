"""The OpenAPI description, built from the same types that validate the requests."""

from functools import cache
from importlib.metadata import version
from typing import Any, Final

from pydantic import TypeAdapter

from hypernext_service.web import replies
from hypernext_service.web.fields import ID_TEXT
from hypernext_service.web.operations import OPERATIONS, Operation

Json = dict[str, Any]


ERRORS: Final = {
    401: "The API key is missing or wrong.",
    403: "There is no API key, and the request comes from another site's page or under an unknown host name.",
    422: "The request is invalid. `details` names each field and the cause.",
    503: "Redis is down or full, or the service is overloaded. Retry after `Retry-After` seconds.",
}
BODY_ERRORS: Final = {408: "The body did not arrive in time.", 413: "The body is over 2 MB."}


@cache
def describe() -> Json:
    types = {replies.ErrorReply, *(op.reply for op in OPERATIONS), *(op.request for op in OPERATIONS if op.request)}
    _, definitions = TypeAdapter.json_schemas(
        [(shape, "validation", TypeAdapter(shape)) for shape in types], ref_template="#/components/schemas/{model}"
    )
    schemas = definitions["$defs"]
    paths: dict[str, Json] = {}
    for operation in OPERATIONS:
        paths.setdefault(operation.path, {})[operation.method] = _operation(operation, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "hypernext", "version": version("hypernext")},
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
    }


def _operation(operation: Operation, schemas: Json) -> Json:
    responses = {"200": {"description": "Done.", **_content(operation.reply, operation.reply_example)}}
    described: Json = {"operationId": operation.name, "summary": operation.summary, "responses": responses}
    if not operation.path.startswith("/v1/"):
        return described
    errors = ERRORS | ({404: operation.missing} if operation.missing else {})
    if operation.request is None:
        described["parameters"] = [
            {"name": name, "in": "path", "required": True, "schema": ID_TEXT, "example": example}
            for name, example in operation.example.items()
        ]
    elif operation.method == "get":
        described["parameters"] = _query_parameters(schemas[operation.request.__name__], operation.example)
    else:
        described["requestBody"] = {"required": True, **_content(operation.request, operation.example)}
        errors |= BODY_ERRORS
    for status, meaning in sorted(errors.items()):
        responses[str(status)] = {"description": meaning, **_content(replies.ErrorReply)}
    return described | {"security": [{"key": []}, {}]}


def _query_parameters(shape: Json, example: Json) -> list[Json]:
    parameters = []
    for name, schema in shape["properties"].items():
        parameter = {"name": name, "in": "query", "required": name in shape.get("required", ()), "schema": schema}
        if forms := [form for form in schema.get("anyOf", ()) if form != {"type": "null"}]:
            parameter["schema"] = schema | {"anyOf": forms}  # A query string has no null.
        parameters.append(parameter | ({"example": example[name]} if name in example else {}))
    return parameters


def _content(shape: type, example: Json | None = None) -> Json:
    media: Json = {"schema": {"$ref": f"#/components/schemas/{shape.__name__}"}}
    return {"content": {"application/json": media | ({"example": example} if example else {})}}
