"""Request bodies: declared once as structs, which gives both their checking and their description."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import msgspec
from litestar.exceptions import HTTPException, ValidationException
from litestar.openapi.spec import OpenAPIMediaType, Operation, RequestBody

from tidings.web.visit import Visit


async def json_body(request: Visit) -> Any:
    if request.content_type[0].lower() != "application/json":
        raise HTTPException("the Content-Type must be application/json", status_code=415)
    try:
        return msgspec.json.decode((await request.body()).decode("utf-8-sig"))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValidationException(f"the body is not JSON: {error}") from None


def checked[T](body: Any, kind: type[T]) -> T:
    try:
        return msgspec.convert(body, kind)
    except msgspec.ValidationError as error:
        raise ValidationException(str(error)) from None


def name_in_path(request: Visit) -> str:
    """All that follows the route's first word. The router would tidy the slashes of a name such as https://a/b/."""
    return unquote(request.scope["raw_path"].decode("latin-1").partition("?")[0].lstrip("/").partition("/")[2])


def taking(*kinds: Any) -> type[Operation]:
    """An OpenAPI operation whose body is one of these."""
    schemas, parts = msgspec.json.schema_components(kinds, ref_template="{name}")

    def whole(schema: Any) -> Any:
        if isinstance(schema, dict):
            return whole(parts[schema["$ref"]]) if "$ref" in schema else {key: whole(schema[key]) for key in schema}
        return [whole(each) for each in schema] if isinstance(schema, list | tuple) else schema

    @dataclass
    class Described(Operation):
        def __post_init__(self) -> None:
            content = {"application/json": OpenAPIMediaType(schema=whole({"anyOf": schemas}))}
            self.request_body = RequestBody(content, required=True)

    return Described
