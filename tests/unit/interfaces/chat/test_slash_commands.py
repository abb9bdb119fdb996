"""The chat's own tools, called through slash commands."""

import json
import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lawsmith import InputError
from lawsmith.chat import Chat, Thread
from lawsmith.toolkit.export_tools import export_file
from lawsmith.toolkit.table_tools import load_table

pytestmark = pytest.mark.usefixtures("without_named_laws")

FIT_COMMAND = '/fit v "a*S/(K + S)"'


@pytest.fixture
def chat():
    return Chat(None, Thread.new(["enzyme.csv"]))


@pytest.fixture
def run_commands(chat):
    async def run_commands(*commands):
        for command in commands:
            entry = (await chat.say(command))[-1]
        return entry

    return run_commands


def get_latest_cells(chat):
    return list(chat.thread.workspace.tables.values())[-1].cells


async def test_every_command_in_the_help_works(run_commands):
    S, T = np.random.default_rng(0).uniform(1, 400, (2, 30))
    pd.DataFrame({"S": S, "T": T, "v": 3 * S / (50 + S)}).to_csv("data.csv", index=False)
    commands = [line for line in (await run_commands("/help")).text.splitlines() if line.startswith("/")]
    assert len(commands) > 10
    for command in commands:
        entry = await run_commands(command)
        assert (entry.kind, entry.state) == ("tool", "done"), entry.text


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("/filter site != 'north'", "has 30 rows"),
        ('/filter site=="north" and S >= 0', "has 30 rows"),
        ("/fit v = a*S/(K+S)", "K = 1.5"),
        ("/fit v=a*S/(K + S) start = K=2", "K = 1.5"),
        ('/fit "v = a*S/(K + S)"', "Used the table 'enzyme'."),
        ("/derive T_K = T_C + 273.15", "T_K: 283"),
        ("/describe target=v", "rises as S grows"),
        ("/fit v = a*S", "the residual (measured minus predicted):\n- "),
        ("/help fit", "  bounds= Lower and upper"),
    ],
)
async def test_a_command_works_as_typed(run_commands, command, expected):
    entry = await run_commands(command)
    assert entry.state == "done" and expected in entry.text


async def test_a_derived_column_is_in_a_new_table(chat, run_commands):
    await run_commands('/derive kelvin "T_C + 273.15"')
    assert np.allclose(get_latest_cells(chat).kelvin, pd.read_csv("enzyme.csv")["T (C)"] + 273.15)
    assert "kelvin" not in chat.thread.workspace.table("enzyme").names


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("1 < S <= 5", lambda t: (t.S > 1) & (t.S <= 5)),
        ("S^2 + 1 > T_C or site == 'north'", lambda t: (t["T (C)"] < t.S**2 + 1) | (t.site == "north")),
        ("not log(S) < 0.5 and site != 'north'", lambda t: (np.log(t.S) >= 0.5) & (t.site == "south")),
    ],
)
async def test_filter_selects_the_rows_that_meet_the_condition(chat, run_commands, condition, expected):
    await run_commands(f'/filter "{condition}"')
    table = pd.read_csv("enzyme.csv")
    assert np.allclose(get_latest_cells(chat).S.astype(float), table.S[expected(table)])


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("/derive u \"open('made', 'w')\"", "not a known function"),
        ("/filter \"open('made', 'w') > 0\"", "not a known function"),
        ("/filter \"open('made', 'w')\"", "not a comparison"),
        ('/filter "S >"', "does not parse"),
        ('/filter "S > 7.9"', "3 are needed"),
        ("/derive u k*S", "'k' is not a column"),
        ("/derive T_C S", "already"),
        ("/derive u log(-S)", "not defined"),
        ("/load path=a.csv sheet=1 header_row=1 skip_rows=0 b.csv", "takes only path"),
        ('/fit v "a*S', "not closed"),
        ("/plot", "no results yet"),
        ("/scatter site v", "not numbers"),
        ("/help nothing", "no command /nothing"),
        ("/nothing", "no command /nothing"),
        ("What is the law?", "--model"),
    ],
)
async def test_a_mistake_gets_one_message_and_changes_nothing(chat, run_commands, command, expected):
    assert expected in (await run_commands(command)).text
    assert list(chat.thread.workspace.tables) == ["enzyme"]
    assert not Path("made").exists()


async def test_compare_scores_on_the_same_rows(run_commands):
    lines = (
        await run_commands(FIT_COMMAND, '/filter "S > 4"', '/fit v "a*S + b"', "/compare table=enzyme")
    ).text.splitlines()
    table = pd.read_csv("enzyme.csv")
    high = table[table.S > 4]
    errors = np.polyval(np.polyfit(high.S, high.v, 1), table.S) - table.v
    assert lines[0] == "On 60 of the 60 rows of 'enzyme':"
    assert f"NMSE {np.mean(errors**2) / np.var(table.v):.3g}," in lines[4]
    assert "different targets" in (await run_commands("/fit S a*v", "/compare result-1 result-3")).text


async def test_predict_warns_beyond_the_data_and_fills_a_table(chat, run_commands):
    assert (await run_commands(FIT_COMMAND, "/predict S = 1.5")).text.splitlines() == [
        "v = 1.5 at S = 1.5.",
        "Used result-1, which was fitted to the table 'enzyme'.",
    ]
    assert "extrapolation" in (await run_commands("/predict S=100")).text
    assert "needs a value for 'S'" in (await run_commands("/predict T_C=20")).text
    Path("new.csv").write_text("S\n0.5\n4.5\n")
    await run_commands("/load new.csv", "/predict table=new")
    assert np.allclose(get_latest_cells(chat).v_predicted, [0.75, 2.25])


async def test_a_plot_is_kept_with_the_thread_and_sketched(chat, run_commands):
    first, second = await run_commands(FIT_COMMAND, "/plot"), await run_commands("/plot against=T_C")
    images = [(chat.thread.folder / entry.image).read_bytes() for entry in (first, second)]
    assert images[0].startswith(b"\x89PNG") and images[0] != images[1]
    top, *_, bottom = [line.partition("|")[2] for line in first.sketch.splitlines()[1:10]]
    assert top.endswith("o") and bottom.startswith("o")  # it rises


async def test_exports_give_the_same_equation(run_commands):
    await run_commands(
        '/fit v "a*atan(S) + b*sqrt(T_C)"', *(f"/export out/law.{suffix}" for suffix in ["py", "csv", "json", "tex"])
    )
    rows = pd.read_csv("out/law.csv")
    assert np.allclose(runpy.run_path("out/law.py")["predict"](S=rows.S, T_C=rows["T (C)"]), rows.v_predicted)
    assert np.sum(rows.v_residual**2) == pytest.approx(json.loads(Path("out/law.json").read_text())["rss"])
    assert r"\sqrt{T_{\mathrm{C}}}" in Path("out/law.tex").read_text()


async def test_an_export_neither_overwrites_nor_leaves_the_folder(run_commands, tmp_path):
    before = Path("enzyme.csv").read_text()
    Path("link").symlink_to(tmp_path)
    assert "never overwrites" in (await run_commands(FIT_COMMAND, "/export enzyme.csv")).text
    for path in ["../law.py", tmp_path / "law.py", "link/law.py", ".hidden/law.py"]:
        assert re.search("not under the working directory|is hidden", (await run_commands(f"/export {path}")).text)
    assert "must end in" in (await run_commands("/export law.sh")).text
    assert Path("enzyme.csv").read_text() == before
    assert not list(tmp_path.rglob("law.*"))


async def test_headers_and_cells_stay_text_in_exports(run_commands):
    header = "=x $\\oops$\nraise SystemExit"
    pd.DataFrame({"y": [-2, 4, 6], header: [-1, 2, 3], "note": ["=1+1", "@a", "b"]}).to_csv("odd.csv", index=False)
    await run_commands(
        "/load odd.csv", "/fit y a*x_oops_raise_SystemExit", "/export a.py", "/export a.csv", "/export a.png"
    )
    assert runpy.run_path("a.py")["predict"](1) == pytest.approx(2)
    rows = pd.read_csv("a.csv")
    assert (rows["'" + header.replace("\n", " ")].tolist(), rows.note.tolist()) == ([-1, 2, 3], ["'=1+1", "'@a", "b"])
    assert Path("a.png").exists()


async def test_an_exported_csv_has_the_byte_order_mark_that_excel_needs(run_commands):
    Path("micro.csv").write_text("d (µm),y\n1,2\n2,4\n3,6\n4,8.1\n", encoding="utf-8")
    await run_commands("/load micro.csv", "/fit y a*d", "/export rows.csv", "/export table.csv table=micro")
    for name in ("rows.csv", "table.csv"):
        assert Path(name).read_bytes().startswith("\N{BYTE ORDER MARK}d (µm),y".encode())


async def test_a_failed_export_leaves_no_file_to_block_the_next(run_commands):
    resource = pytest.importorskip("resource")
    await run_commands(FIT_COMMAND, "/export first.py")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    chat = Chat(None, Thread.new(["enzyme.csv"]))
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))  # as on a full disk
    try:
        with pytest.raises(InputError, match="Cannot write"):
            await chat.call_tool(export_file, {"path": "rows.csv", "table": "enzyme"})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(Path().glob("rows*"))
    assert (await run_commands("/export rows.csv")).text.startswith("Wrote rows.csv.\n")


@pytest.mark.parametrize("home", [".", "alice"])
async def test_in_or_above_the_home_directory_only_files_that_the_user_names_are_accessible(monkeypatch, home):
    monkeypatch.setenv("HOME", str(Path(home).absolute()))
    chat = Chat(None, Thread.new())
    for function, arguments in [(load_table, {"path": "enzyme.csv"}), (export_file, {"path": "law.py"})]:
        with pytest.raises(InputError, match="home directory"):
            await chat.call_tool(function, arguments)
    for command in ["/load enzyme.csv", FIT_COMMAND, "/export law.py"]:
        assert (await chat.say(command))[-1].state == "done"
    chat.thread.close()
    with pytest.raises(InputError, match="home directory"):
        await Chat(None, Thread.resume(chat.thread.folder)).call_tool(load_table, {"path": "enzyme.csv"})


async def test_only_the_user_can_choose_the_header_row(chat, run_commands):
    Path("spectra.csv").write_text("400,500\n1,2\n2,4\n3,6\n")
    assert "has 3 rows" in (await run_commands("/load spectra.csv header_row=1")).text
    with pytest.raises(InputError, match="header_row: Extra inputs"):
        await chat.call_tool(load_table, {"path": "enzyme.csv", "header_row": 5})


async def test_predict_takes_a_date_and_a_label_as_text(run_commands):
    days, site = np.arange(20), np.array(["north", "south"] * 10)
    dates = pd.date_range("2024-03-01", periods=20).strftime("%Y-%m-%d")
    pd.DataFrame({"date": dates, "site": site, "y": 2 * days + 5 * (site == "north")}).to_csv("log.csv", index=False)
    await run_commands("/load log.csv", "/fit y a*date + b*site_north")
    assert (await run_commands("/predict date=2024-03-04 site=north")).text.startswith("y = 11 ")
