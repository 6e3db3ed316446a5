import re

import pytest
from fastapi import HTTPException
from fastapi.routing import iter_route_contexts
from web.rig import PASSWORD

from thermotwin.web.roles import ROLES, includes
from thermotwin.web.throttle import WINDOW_S, Throttle, guesses

# The policy, written apart from the code that enforces it. A new route fails the walk until it is listed here.
RULES = {
    "anyone": """GET /healthz, GET /login, POST /login, GET /register, POST /register,
        MOUNT /static, MOUNT /static/plotly""",
    "viewer": """GET /, GET /trends, GET /alarms, GET /alarms/{number}, GET /control, GET /what-if, GET /account,
        GET /metrics, GET /api/openapi.json, GET /api/machines, GET /api/readings, GET /api/readings.csv,
        GET /api/trend, GET /api/forecast, GET /api/events, GET /api/alarms, GET /api/alarms/{number},
        POST /api/what-if, GET /api/me, POST /api/logout, POST /api/password, POST /api/tokens,
        GET /api/credentials, DELETE /api/credentials/{number}""",
    "operator": """GET /upload, POST /api/reports, GET /reports/{report}, POST /api/acknowledge,
        POST /api/alarms/{number}/acknowledge, POST /api/alarms/{number}/shelve, POST /api/alarms/{number}/unshelve,
        POST /api/alarms/{number}/comment, POST /api/setpoint, POST /api/profile, POST /api/start, POST /api/stop,
        POST /api/reset, POST /api/faults""",
    "administrator": """GET /users, GET /audit, GET /api/audit, GET /api/users, POST /api/users,
        PUT /api/users/{name}, DELETE /api/users/{name}""",
}
RULE_OF = {tuple(route.split()): rule for rule, routes in RULES.items() for route in routes.split(",")}


def routes_of(app):
    return {(method, route.path) for route in iter_route_contexts(app.routes) for method in route.methods or ["MOUNT"]}


def test_every_route_admits_exactly_the_roles_that_its_rule_names(dashboard):
    assert routes_of(dashboard.app) == set(RULE_OF)
    dashboard.site.accounts.add("waiting", PASSWORD, None, by="test")
    clients = [(None, dashboard.stranger()), (None, dashboard.stranger(headers={"Authorization": "Bearer tt_wrong"}))]
    clients += [(role, make(role)) for role in ROLES for make in (dashboard.with_token, dashboard.logged_in)]
    for (method, template), rule in sorted(RULE_OF.items(), key=lambda item: "logout" in item[0][1]):
        if rule == "anyone":
            continue
        path = re.sub(r"\{\w+\}", "1" if method == "GET" else "999", template)
        for role, client in clients:
            # The body is malformed: a caller without the role must be turned away before it is looked at.
            answer = client.request(method, path, content="{", headers={"Content-Type": "application/json"})
            case = (method, path, role, answer.status_code)
            if role is None and path.startswith(("/api/", "/metrics")):
                assert answer.status_code == 401, case
            elif role is None:
                assert answer.status_code == 303 and answer.headers["location"].startswith("/login"), case
            elif includes(role, rule):
                assert answer.status_code in (200, 400, 404, 409, 422), case
            else:
                assert answer.status_code == 403, case


def test_the_open_routes_tell_a_stranger_nothing_of_the_machines(dashboard):
    for path in ("/healthz", "/login", "/register", "/static/live.js", "/static/plotly/plotly.min.js"):
        answer = dashboard.stranger().get(path)
        assert answer.status_code == 200 and "oven <" not in answer.text and "oven =" not in answer.text
    for path in ("/docs", "/openapi.json", "/static/%2e%2e/app.py"):
        assert dashboard.stranger().get(path).status_code == 404


def test_registering_gives_no_access_until_an_administrator_approves(dashboard):
    stranger, form = dashboard.stranger(), {"name": "ben", "password": PASSWORD, "again": PASSWORD, "role": "operator"}
    assert stranger.post("/register", data=form).status_code == 201
    assert stranger.post("/register", data=form | {"name": "BEN"}).status_code == 400
    refused = stranger.post("/login", data=form)
    assert refused.status_code == 403 and "approve" in refused.text and not stranger.cookies
    dashboard.logged_in("administrator").put("/api/users/ben", json={"role": "viewer"}).raise_for_status()
    assert dashboard.logged_in("ben").get("/api/me").json()["role"] == "viewer"


def test_a_change_by_cookie_needs_that_logins_csrf_token_and_the_same_origin(dashboard):
    client, other, body = dashboard.logged_in("viewer"), dashboard.logged_in("viewer"), {"label": "x"}
    for headers in (
        {"X-CSRF-Token": ""},
        {"X-CSRF-Token": other.headers["X-CSRF-Token"]},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert client.post("/api/tokens", json=body, headers=headers).status_code == 403
    assert client.post("/api/tokens", json=body, headers={"Origin": dashboard.url}).status_code == 201
    foreign = dashboard.stranger(headers={"Origin": "https://example.org"})
    assert foreign.post("/login", data={"name": "viewer", "password": PASSWORD}).status_code == 403


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [
        ("/trends?channel=t%201", "/trends?channel=t%201"),
        ("//example.org", "/"),
        ("/\\example.org", "/"),
        ("https://example.org", "/"),
    ],
)
def test_logging_in_leads_only_to_our_own_pages_and_sets_a_guarded_cookie(dashboard, wanted, reached):
    answer = dashboard.stranger().post("/login", data={"name": "Viewer", "password": PASSWORD, "next": wanted})
    assert answer.headers["location"] == reached
    assert "HttpOnly" in answer.headers["set-cookie"] and "SameSite=lax" in answer.headers["set-cookie"]


def test_after_five_wrong_passwords_even_the_right_one_waits(dashboard):
    def attempt(name, password):
        return dashboard.stranger().post("/login", data={"name": name, "password": password})

    assert [attempt("operator", "wrong").status_code for _ in range(5)] == [403] * 5
    waiting = attempt("OPERATOR", PASSWORD)
    assert waiting.status_code == 429 and 0 < int(waiting.headers["retry-after"]) <= WINDOW_S
    assert attempt("viewer", PASSWORD).status_code == 303


def test_the_throttle_lifts_and_one_address_cannot_lock_a_user_out():
    now = [0.0]
    throttle = Throttle(lambda: now[0])
    for name in ["ana"] * 5 + [f"user{n}" for n in range(15)]:
        throttle.attempt(guesses(name, "a"))
    for name in ("ana", "another"):
        with pytest.raises(HTTPException):
            throttle.attempt(guesses(name, "a"))
    throttle.attempt(guesses("ana", "b"))
    now[0] = WINDOW_S + 1
    throttle.attempt(guesses("ana", "a"))


def test_logins_and_tokens_end_when_revoked_and_follow_their_users_role(dashboard):
    administrator, login = dashboard.logged_in("administrator"), dashboard.logged_in("operator")
    token = login.post("/api/tokens", json={"label": "script", "role": "operator"}).json()["token"]
    script = dashboard.stranger(headers={"Authorization": f"Bearer {token}"})
    assert login.post("/api/tokens", json={"label": "more", "role": "administrator"}).status_code == 400
    assert script.post("/api/tokens", json={"label": "heir"}).status_code == 403

    administrator.put("/api/users/operator", json={"role": "viewer"})
    assert script.post("/api/stop").status_code == login.post("/api/stop").status_code == 403
    number = script.get("/api/me").json()["id"]
    assert dashboard.logged_in("viewer").delete(f"/api/credentials/{number}").status_code == 400
    assert login.delete(f"/api/credentials/{number}").status_code == 200
    assert script.get("/api/me").status_code == 401

    copy = dashboard.stranger(cookies=dict(login.cookies))
    assert copy.get("/api/me").status_code == 200
    login.post("/api/logout")
    assert copy.get("/api/me").status_code == 401


def test_a_new_password_needs_the_old_and_ends_the_other_logins(dashboard):
    here, there, new = dashboard.logged_in("viewer"), dashboard.logged_in("viewer"), "another long password"
    assert here.post("/api/password", json={"old": "wrong", "new": new}).status_code == 403
    assert here.post("/api/password", json={"old": PASSWORD, "new": new}).status_code == 200
    assert (here.get("/api/me").status_code, there.get("/api/me").status_code) == (200, 401)
    dashboard.logged_in("viewer", new)


def test_hosts_sizes_and_policies(dashboard):
    client = dashboard.with_token("operator")
    assert client.get("/healthz", headers={"Host": "example.org"}).status_code == 400
    assert client.post("/api/setpoint", json={"value": 1, "zone": "x" * 100_000}).status_code == 413
    assert dashboard.stranger().post("/login", data={"name": "x" * 100_000}).status_code == 413
    for path in ("/", "/login", "/api/readings", "/nothing"):
        headers = client.get(path).headers
        assert "default-src 'none'" in headers["content-security-policy"]
        assert "unsafe" not in headers["content-security-policy"] and headers["cache-control"] == "no-store"
