"""What a user knows reaches the search alike by every way in, and every kind of result can be used and kept."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from starlette.testclient import TestClient

import lawsmith
from lawsmith.agent.config import iter_options
from lawsmith.chat import Chat, Thread
from lawsmith.cli import main
from lawsmith.ui.routes import Page

pytestmark = pytest.mark.usefixtures("without_named_laws")

# The flag, the words for it, and the value that they mean.
TYPED = {
    "inputs": ("--inputs", "m,v,other", ["m", "v", "other"]),
    "ignore": ("--ignore", "other", ["other"]),
    "sigma": ("--sigma", "error", "error"),
    "units": ("--units", "m=kg,v=m/s,E=J", {"m": "kg", "v": "m/s", "E": "J"}),
    "dimensionless_constants": ("--dimensionless-constants", "true", True),
    "constants": ("--constant", "c=3e8 m/s", {"c": "3e8 m/s"}),
    "derived": ("--derive", "p=m*v", {"p": "m*v"}),
    "operators": ("--operators", "sqrt,exp", ["sqrt", "exp"]),
    "max_complexity": ("--max-complexity", "12", 12),
    "template": ("--template", "a*m*f(v)", "a*m*f(v)"),
    "start": ("--start", "a=1", {"a": 1}),
    "bounds": ("--bounds", "a=0:", {"a": [0, None]}),
    "positive": ("--positive", "true", True),
    "increasing": ("--increasing", "m,v", ["m", "v"]),
    "decreasing": ("--decreasing", "other", ["other"]),
    "points": ("--point", "m=2,v=0,E=0", [{"m": 2, "v": 0, "E": 0}]),
    "noise": ("--noise", "gaussian", "gaussian"),
    "input_sigma": ("--input-sigma", "v=error", {"v": "error"}),
    "quantities": ("--quantity", "unit=y(m=1, v=1)", {"unit": "y(m=1, v=1)"}),
    "functions": ("--function", "sq(u)=u*u", {"sq(u)": "u*u"}),
}
TOGETHER = [
    ("inputs", "ignore", "sigma", "units", "dimensionless_constants", "constants", "derived"),
    ("operators", "max_complexity", "positive", "increasing", "decreasing", "points"),
    ("template", "start", "bounds"),
    ("inputs", "noise", "input_sigma", "quantities", "functions"),
]


@pytest.fixture
def energies(easy):
    rng = np.random.default_rng(1)
    error, other = rng.uniform(0.01, 0.02, (2, 100))
    columns = {"m": easy["m"], "v": easy["v"], "other": other, "error": error, "E": rng.normal(easy["y"], error)}
    pd.DataFrame(columns).to_csv("energies.csv", index=False)
    return "energies.csv"


async def run(chat, *commands):
    for command in commands:
        entry = (await chat.say(command))[-1]
        assert entry.state == "done" and entry.kind == "tool", entry.text
    return entry.text


def test_every_option_is_tried_here():
    assert {name for names in TOGETHER for name in names} | {"group", "ode", "order"} == {
        field.name for field in iter_options("discover", "knowledge")
    }


@pytest.mark.parametrize("names", TOGETHER)
async def test_options_mean_the_same_by_every_way_in(energies, capsys, names):
    expected = lawsmith.discover(energies, "E", rounds=0, **{name: TYPED[name][2] for name in names}).record
    assert set(expected.settings.given) == set(names)

    flags = [flag if value is True else f"{flag}={words}" for flag, words, value in map(TYPED.get, names)]
    assert main(["discover", energies, "--target=E", "--rounds=0", "--json", *flags]) == 0
    assert json.loads(capsys.readouterr().out)["equation"] == expected.equation

    chat = Chat(None, Thread.new([energies]))
    await run(chat, "/discover E rounds=0 " + " ".join(f'{name}="{TYPED[name][1]}"' for name in names))
    app = Page(chat, None, 60).create_app(port=8000)
    ticked = {name: TYPED[name][2] for name in names if name in ("inputs", "ignore")}
    asked = {"table": "energies", "target": "E", "rounds": 0, "typed": {name: TYPED[name][1] for name in names}}
    TestClient(app, f"http://127.0.0.1:8000/{app.token}").post("/api/discover", json=asked | ticked).raise_for_status()
    for saved in chat.thread.workspace.results.values():
        assert (saved.result.record.settings.given, saved.result.record.equation) == (
            expected.settings.given,
            expected.equation,
        )


def test_the_command_line_and_the_regressor_give_the_intervals_of_the_api(energies, capsys):
    table, new = pd.read_csv(energies), pd.DataFrame({"m": [2.0, 2.0], "v": [3.0, 30.0]})
    new.to_csv("new.csv", index=False)
    expected = lawsmith.discover(energies, "E", inputs=["m", "v"], sigma="error", rounds=0, out="run").intervals(
        new, 0.9
    )
    assert expected.low[0] < 9 < expected.high[0] < 9.1
    assert main(["predict", "run", "new.csv", "--intervals", "0.9"]) == 0
    out, err = capsys.readouterr()
    assert out.splitlines()[0] == "E,E_low,E_high"
    assert float(out.splitlines()[1].split(",")[1]) == expected.low[0]
    assert err == "1 of 2 rows are outside the range of the data (row 3).\n"
    law = lawsmith.LawRegressor(rounds=0).fit(table[["m", "v"]], table.E, sigma=table.error)
    assert law.intervals(new, 0.9).high == pytest.approx(expected.high)


@pytest.mark.parametrize(
    ("command", "point", "value"),
    [
        ("/discover y inputs=x group=site", "x=1 site=east", "y = 4 "),
        ("/discover x,v inputs=t", "t=0", "x = 1 "),
        ("/discover x,v ode=t inputs=x,v", "x=1 v=0.5", "dx/dt = 0.5"),
    ],
)
async def test_a_study_predicts_is_exported_and_outlasts_its_thread(command, point, value):
    t = np.linspace(0, 6, 80)
    site = np.array(["north", "east"] * 40)
    y = np.where(site == "north", 2, 4) * np.cos(t) ** 2
    pd.DataFrame({"t": t, "x": np.cos(t), "v": -np.sin(t), "site": site, "y": y}).to_csv("swing.csv", index=False)
    chat = Chat(None, Thread.new(["swing.csv"]))
    await run(chat, f"{command} rounds=1")
    chat.thread.close()
    chat = Chat(None, Thread.resume(chat.thread.folder))
    assert (await run(chat, f"/predict {point}")).startswith(value)
    await run(chat, *(f"/export law.{end}" for end in ("py", "c", "tex", "csv", "json", "png")), "/report law.html")
    assert len(list(Path().glob("law.*"))) == 7


def test_a_concentration_in_brackets_goes_by_its_letter():
    S = np.linspace(0.2, 9, 30)
    table = {"[S] (mM)": S, "v (mM/s)": 4 * S / (1.5 + S)}
    fitted = lawsmith.fit(table, "v", "V*S/(K + S)")
    assert {name: each.value for name, each in fitted.constants.items()} == pytest.approx({"V": 4, "K": 1.5})
    found = lawsmith.discover(table, "v", inputs=["S"], hints=["S/(K + S)"], increasing=["S"], rounds=0)
    assert found.predict({"[S] (mM)": [1.5]}) == pytest.approx(2)


async def test_a_thread_keeps_a_table_s_units_and_row_numbers_and_a_fit_s_errors():
    Path("lab.csv").write_text("Trial 4\n\nt;x\ns;m\n1;2,1\n2;3,9\n3;6,2\n4;7,8\n5;10,1\n", encoding="utf-8")
    chat = Chat(None, Thread.new(["lab.csv"]))
    assert "m/s" in await run(chat, '/filter "t > 1"', "/fit x u*t")
    before = await run(chat, "/predict t=3")
    chat.thread.close()
    chat = Chat(None, Thread.resume(chat.thread.folder))
    table = chat.thread.workspace.table("lab-2")
    assert (table.units, table.row_numbers.tolist()) == ({"t": "s", "x": "m"}, [6, 7, 8, 9])
    assert await run(chat, "/predict t=3") == before and "95%" in before
