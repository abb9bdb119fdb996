"""The page's server, without a browser."""

from pathlib import Path

import pytest
from starlette.testclient import TestClient

from lawsmith.chat import Chat, Thread
from lawsmith.chat.markdown import render_markdown
from lawsmith.ui.routes import Page


@pytest.fixture
def client():
    app = Page(Chat(None, Thread.new(["enzyme.csv"])), None, 60).create_app(port=8000)
    return TestClient(app, base_url=f"http://127.0.0.1:8000/{app.token}")


def test_paths_without_the_token_are_rejected_and_the_ticket_works_once(client):
    origin, ticket = "http://127.0.0.1:8000", client.app.ticket
    for path in ["/", "/api/table?table=enzyme", "/guess/api/table?table=enzyme", "//", "/é/"]:
        assert client.get(origin + path).status_code == 403
    assert "Find the equation" in client.get(f"{origin}/{ticket}").text
    assert client.get(f"{origin}/{ticket}").status_code == 403


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://127.0.0.1:8000", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "localhost:8000"}, 200),
        ({"Host": "elsewhere.example:8000"}, 403),
        ({"Origin": "http://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1:8001"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_other_hosts_and_origins_are_rejected(client, headers, status):
    assert client.get("/api/table?table=enzyme", headers=headers).status_code == status
    assert client.post("/api/say", json={"text": "/help"}, headers=headers).status_code == status


def test_invalid_requests_get_an_error_message(client):
    for response, expected in [
        (client.post("/api/upload?name=big.csv", headers={"Content-Length": "20000000000"}), "over the limit"),
        (client.post("/api/discover", json={"table": "enzyme", "target": "v", "inputs": []}), "at least one input"),
        (client.post("/api/discover", json={"table": "enzyme", "typed": {"equation": "a*S"}}), "Choose a target"),
        (client.post("/api/say", json={"text": "x" * 20_001}), "20,000 characters"),
        (client.get("/api/image?name=../../enzyme.csv"), "no plot"),
    ]:
        assert response.status_code == 400
        assert expected in response.json()["error"]


@pytest.mark.parametrize(
    ("typed", "field"),
    [
        ({"max_complexity": "many"}, "max_complexity"),
        ({"bounds": "a=low:5", "template": "a*f(S)"}, "bounds"),
        ({"units": "S"}, "units"),
        ({"operators": "sqrt,expp", "hints": "S/(K + S)"}, "operators"),
        ({"hints": "S/(K + ", "operators": "sqrt"}, "hints"),
        ({"group": "site", "points": "S=0,v=0"}, "group"),
    ],
)
def test_an_invalid_option_is_reported_at_its_field_without_command_line_flags(client, typed, field):
    response = client.post("/api/discover", json={"table": "enzyme", "target": "v", "rounds": 0, "typed": typed}).json()
    assert response["field"] == field
    assert "--" not in response["error"] and "`" not in response["error"] and f"{field}." not in response["error"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("No.,T [°C],k,SD\n1,20,2.1,0.1\n2,30,3.9,0.2\n3,45,6.2,0.2\n", ["optional", "input", "input", "optional"]),
        ("day,y\n2024-01-01,2\n2024-01-02,4\n2024-01-05,9\n", ["input", "input"]),
    ],
)
def test_only_plausible_inputs_are_checked_by_default(client, text, expected):
    client.post("/api/upload?name=lab.csv", content=text.encode()).raise_for_status()
    assert [column["kind"] for column in client.get("/api/table?table=lab").json()["columns"]] == expected


def test_an_uploaded_table_is_saved_in_the_thread_at_once(client):
    client.post("/api/upload?name=lab.csv", content=b"x,y\n1,2\n2,4\n3,7\n").raise_for_status()
    assert '"tables": ["enzyme", "lab"]' in Path("chats/enzyme-1/thread.json").read_text(encoding="utf-8")


def test_a_live_equation_over_converted_columns_is_typeset_without_plots(client):
    for equation, plot_count in [("2*T_C", 2), ("2*T_K", 0)]:
        view = client.post("/api/equation", json={"table": "enzyme", "target": "v", "equation": equation}).json()
        assert (len(view["maths"]), len(view["plots"])) == (1, plot_count)


@pytest.mark.parametrize(
    ("equation", "expected"),
    [
        ("2.5e-07*x**(1/3)", "mrow(mrow(2.5 * msup(10 -7)) mspace() msup(x 1/3))"),
        ("300000000.0*(x + 1)", "mrow(mrow(3 * msup(10 8)) mspace() mrow(( mrow(x + 1) )))"),
        ("-sqrt(S)/log(T_0)**2", "mfrac(mrow(- msqrt(S)) msup(mrow(( mrow(ln mrow(( msub(T 0) ))) )) 2))"),
    ],
)
def test_equations_are_typeset_as_mathml(client, equation, expected):
    def format_element(tag, *children):
        if children and isinstance(children[0], str):
            return children[0].replace("\N{MINUS SIGN}", "-").replace("\N{MULTIPLICATION SIGN}", "*")
        return f"{tag}({' '.join(format_element(*child) for child in children)})"

    view = client.post("/api/equation", json={"table": "enzyme", "target": "v", "equation": equation}).json()
    assert format_element(*view["maths"][0]) == f"math(v = {expected})"


@pytest.mark.parametrize(
    "text", ["2*x**2*y and a*(b)*c", "<img src=x> [a](http://a) ![b](http://b) <http://c>", "from $5 to $6"]
)
def test_markdown_keeps_products_html_links_and_prices_as_text(text):
    assert render_markdown(text) == [["p", text]]


@pytest.mark.parametrize("text", ["so $x^2$", r"so \(x^2\)", "so\n\\[\nx^2\n\\]", "so\n\n$$\nx^2\n$$", "so $$x^2$$"])
def test_markdown_typesets_latex_in_any_delimiters(text):
    assert render_markdown(text)[-1][-1] == ["math", ["mrow", ["msup", ["mi", "x"], ["mn", "2"]]]]
