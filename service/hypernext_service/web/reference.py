"""The page at /docs: the OpenAPI description as plain HTML, with no script."""

import json
from collections.abc import Iterator
from html import escape
from typing import Any

Json = dict[str, Any]

PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>hypernext API</title><link rel="stylesheet" href="docs.css"><link rel="icon" href="data:,">
<h1>hypernext API</h1>
<p>The <a href="openapi.json">OpenAPI description</a> has the schemas. Try calls in the <a href=".">console</a>.</p>
{}</html>"""


def render_reference(description: Json) -> str:
    schemas = description["components"]["schemas"]
    sections = (
        "".join(_section(f"{method.upper()} {path}", operation, schemas))
        for path, methods in description["paths"].items()
        for method, operation in methods.items()
    )
    return PAGE.format("\n".join(sections))


def _section(title: str, operation: Json, schemas: Json) -> Iterator[str]:
    yield f"<h2>{escape(title)}</h2><p>{_text(operation['summary'])}</p>"
    parameters = operation.get("parameters", [])
    fields = [(each["name"], each["required"], each["schema"]) for each in parameters]
    example = "&".join(f"{each['name']}={each['example']}" for each in parameters if "example" in each)
    if body := operation.get("requestBody", {}).get("content", {}).get("application/json"):
        fields, example = list(_fields(body["schema"], schemas)), json.dumps(body["example"])
    if fields:
        yield "<table><tr><th>Field<th>Type<th>Meaning"
        for name, required, schema in fields:
            meaning = f"{'Required. ' * required}{schema.get('description', '')}"
            yield f"<tr><td><code>{escape(name)}</code><td>{_kind(schema)}<td>{_text(meaning)}"
        yield f"</table><h3>Request</h3><pre>{escape(example)}</pre>"
    done, *errors = operation["responses"].items()
    yield f"<h3>Reply</h3><pre>{escape(json.dumps(done[1]['content']['application/json']['example']))}</pre>"
    if errors:
        items = "".join(f"<li>{status}: {_text(error['description'])}" for status, error in errors)
        yield f"<details><summary>Errors</summary><ul>{items}</ul></details>"


def _fields(reference: Json, schemas: Json, prefix: str = "") -> Iterator[tuple[str, bool, Json]]:
    shape = schemas[reference["$ref"].rpartition("/")[2]]
    for name, schema in shape["properties"].items():
        yield prefix + name, name in shape.get("required", ()), schema
        for form in schema.get("anyOf", [schema]):
            if "$ref" in form.get("items", ()):
                yield from _fields(form["items"], schemas, f"{prefix}{name}[].")


def _kind(schema: Json) -> str:
    if "anyOf" in schema:
        return " or ".join(_kind(form) for form in schema["anyOf"] if form != {"type": "null"})
    return " or ".join(schema.get("enum", [schema.get("type", "object")]))


def _text(markdown: str) -> str:
    return "".join(f"<code>{part}</code>" if n % 2 else part for n, part in enumerate(escape(markdown).split("`")))
