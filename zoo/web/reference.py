"""The API's reference at /docs, in which each form and example runs as it stands."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fastapi import Request
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse
from PIL import Image

from zoo.evaluation.markup import data_uri
from zoo.web.batching import Worker

_QUESTION = "What color is it?"
STATIC = "/static-offline-docs"


def reference_page(request: Request) -> HTMLResponse:
    """Return Swagger UI with its forms ready to fill in, and with the zoo's own style and script."""
    root = request.scope.get("root_path", "")
    page = get_swagger_ui_html(
        openapi_url=f"{root}/openapi.json",
        title="vqa-zoo API",
        swagger_js_url=f"{root}{STATIC}/swagger-ui-bundle.js",
        swagger_css_url=f"{root}{STATIC}/swagger-ui.css",
        swagger_favicon_url=f"{root}{STATIC}/favicon.png",
        swagger_ui_parameters={"tryItOutEnabled": True, "defaultModelsExpandDepth": -1},
    )
    style, script = (Path(__file__).with_suffix(suffix).read_bytes() for suffix in (".css", ".js"))
    return HTMLResponse(
        bytes(page.body).replace(b"</head>", b"<style>%b</style><script>%b</script></head>" % (style, script))
    )


def example_photo() -> str:
    """Return a red square, as a `data:` URL that is short enough to read past."""
    stream = io.BytesIO()
    Image.new("RGB", (32, 32), "red").save(stream, "PNG")
    return data_uri(stream.getvalue(), "image/png")


def example_question(workers: Mapping[str, Worker]) -> str:
    """Return a question that the first model answers."""
    return next(iter(next(iter(workers.values())).model.questions), _QUESTION)


def request_body(example: dict[str, Any], schema: dict[str, Any], form: dict[str, Any] | None = None) -> dict[str, Any]:
    """Describe a JSON body in OpenAPI's terms. A `form` comes first, so that Swagger UI opens on it."""
    content = {"multipart/form-data": form} if form else {}
    content["application/json"] = {"schema": schema, "example": example}
    return {"requestBody": {"required": True, "content": content}}


def as_form(schema: dict[str, Any], models: Mapping[str, Worker]) -> dict[str, Any]:
    """Describe the form that stands for a JSON request to /v1/ask."""
    fields = {name: _field(each) for name, each in schema["properties"].items() if name != "history"}
    fields["photo"] = {"type": "array", "items": {"type": "string", "format": "binary"}, "description": "Image files."}
    fields["questions"]["examples"] = [[example_question(models)]]
    fields["model"] |= {"enum": list(models), "examples": list(models)}
    # Without `explode`, a list is joined by commas.
    lists = {name: {"style": "form", "explode": True} for name, each in fields.items() if each["type"] == "array"}
    return {"schema": schema | {"properties": fields}, "encoding": lists}


def _field(schema: dict[str, Any]) -> dict[str, Any]:
    """Give a field one type, and start it at its default or blank. Swagger UI would otherwise send "string"."""
    field = schema.get("anyOf", [schema])[0] | {"description": schema.get("description", "")}
    return field | {"examples": [schema.get("default") or ([] if field["type"] == "array" else "")]}
