"""Requests made up from the OpenAPI description, near to valid and far from it. None may crash the server."""

import json
import os
import random
from urllib.parse import quote

import pytest

ROUNDS = int(os.environ.get("THERMOTWIN_FUZZ_ROUNDS", 8))
NUMBERS = [
    0,
    1,
    -1,
    2,
    60,
    0.5,
    1e-320,
    1.8e9,
    2.5e11,
    1e308,
    -1e308,
    2**63 - 1,
    2**63,
    10**400,
    float("nan"),
    float("inf"),
]
TEXTS = [
    "",
    " ",
    "t1",
    "u1",
    "t_in",
    "power",
    "pid",
    "open:u1",
    "viewer",
    "\x00",
    "\ud800",
    "é\n",
    "%",
    "' OR 1--",
    "x" * 3000,
]
ANYTHING = [None, True, [], {}, [[]], *NUMBERS, *TEXTS]


def value_of(schema, description, rng):
    if rng.random() < 0.08:
        return rng.choice(ANYTHING)
    if "$ref" in schema:
        schema = description["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    if "anyOf" in schema:
        return value_of(rng.choice(schema["anyOf"]), description, rng)
    if schema.get("type") == "array":
        return [value_of(schema["items"], description, rng) for _ in range(rng.randrange(3))]
    if "properties" in schema:
        chosen = [name for name in schema["properties"] if name in schema.get("required", ()) or rng.random() < 0.3]
        return {name: value_of(schema["properties"][name], description, rng) for name in chosen}
    if schema.get("type") == "object":
        return {rng.choice(TEXTS): rng.choice(NUMBERS)}
    return rng.choice(
        schema.get("enum") or {"string": TEXTS, "boolean": [True, False], "null": [None]}.get(schema["type"], NUMBERS)
    )


def request_of(path, operation, description, rng):
    query = []
    for parameter in operation.get("parameters", ()):
        value = value_of(parameter["schema"], description, rng)
        texts = [
            quote(str(each), safe="", errors="surrogatepass")
            for each in (value if isinstance(value, list) else [value])
        ]
        if parameter["in"] == "path":
            path = path.replace(f"{{{parameter['name']}}}", "".join(texts))
        elif rng.random() < (0.1 if parameter["name"] == "machine" else 0.4):
            query += [f"{parameter['name']}={text}" for text in texts]
    schema = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema")
    return f"{path}?{'&'.join(query)}", schema and json.dumps(value_of(schema, description, rng))


@pytest.mark.parametrize("machine", ["heated", "cooled"])
def test_no_request_gets_a_server_error(machine, request):
    dashboard, rng = request.getfixturevalue(machine), random.Random(0)
    client = dashboard.logged_in("administrator")
    description, statuses = client.get("/api/openapi.json").json(), set()
    assert {"/api/readings", "/api/alarms", "/metrics"} <= set(description["paths"])
    del description["paths"]["/api/logout"], description["paths"]["/api/credentials/{number}"]  # they would end the run
    for path, methods in description["paths"].items():
        for method, operation in methods.items():
            for _ in range(ROUNDS):
                url, body = request_of(path, operation, description, rng)
                answer = client.request(method, url, content=body, headers={"Content-Type": "application/json"})
                assert answer.status_code < 500 and answer.status_code != 401, (method, url, body)
                statuses.add(answer.status_code)
    assert {200, 400, 404, 409, 422} <= statuses


def test_no_query_breaks_a_page(dashboard):
    client = dashboard.with_token("administrator")
    for path, name in (("/trends", "channel"), ("/control", "machine"), ("/alarms", "before"), ("/audit", "before")):
        for value in (*NUMBERS, *TEXTS):
            assert client.get(f"{path}?{name}={quote(str(value), errors='surrogatepass')}").status_code < 500
