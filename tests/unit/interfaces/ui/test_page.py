"""`lawsmith ui` in Chromium."""

import json
import re
import runpy
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright
from streaming import create_tool_call, quote_tool_result

from lawsmith.agent.proposers.providers import chat_model
from lawsmith.chat import Chat, Thread
from lawsmith.toolkit import Toolkit
from lawsmith.ui.routes import Page

TIMEOUT_SECONDS = 120
OFFLINE_FLAGS = (
    "--disable-background-networking --disable-component-update --disable-sync --disable-quic --no-first-run"
)
DROP_FILE_SCRIPT = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    expect.set_options(timeout=TIMEOUT_SECONDS * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE_FLAGS.split())


@contextmanager
def open_url(browser, url, **context_options):
    """Open `url`, and check that the page raises no error and requests nothing from elsewhere."""
    with browser.new_context(**context_options) as context:
        page, requested_urls, errors = context.new_page(), [], []
        page.set_default_timeout(TIMEOUT_SECONDS * 1000)
        page.on("request", lambda request: requested_urls.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(url)
        expect(page.get_by_role("log")).not_to_be_empty()
        yield page
        assert not errors
        assert all(requested.startswith((url, "data:")) for requested in requested_urls)


@contextmanager
def open_page(browser, thread, model=None, **context_options):
    """Serve `thread` from this process, and open its page."""
    routes = Page(Chat(model, thread, Toolkit(time=600, jobs=1, concurrency=1)), model and "scripted", 600)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        app = routes.create_app(port)
        config = uvicorn.Config(app, log_config=None, lifespan="off", ws="none", timeout_graceful_shutdown=1)
        server = uvicorn.Server(config)
        server_thread = threading.Thread(target=server.run, args=[[listener]])
        server_thread.start()
        try:
            with open_url(browser, f"http://127.0.0.1:{port}/{app.token}/", **context_options) as page:
                yield page
        finally:
            thread.workspace.stop()
            server.should_exit = True
            server_thread.join()
            thread.close()


def send_message(page, text):
    page.get_by_label("Message").fill(text)
    page.get_by_role("button", name="Send").click()


def download_file(page, label):
    with page.expect_download() as download:
        page.get_by_role("link", name=label).click()
    return download.value


@pytest.mark.skipif(sys.platform == "win32", reason="needs a signal for Ctrl-C")
def test_the_command_serves_a_search_from_a_dropped_file_to_a_download(browser, hard):
    header = "<img src=x> y"
    table = pd.DataFrame(hard).rename(columns={"y": header}).assign(unused=np.arange(200), flawed=["1O", *range(199)])
    command = [sys.executable, "-m", "lawsmith", "ui", "--no-browser", "--time", "600", "--jobs", "1"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    try:
        with open_url(browser, re.search(r"http://127\.0\.0\.1:\d+/[\w-]+/", process.stdout.readline())[0]) as page:
            expect(page.get_by_role("log")).to_contain_text("--model")
            page.evaluate(DROP_FILE_SCRIPT, ["bad.csv", ""])
            expect(page.get_by_role("alert")).to_contain_text("bad.csv")
            page.evaluate(DROP_FILE_SCRIPT, ["hard.csv", table.to_csv(index=False)])
            expect(page.locator("#preview")).to_contain_text(header)
            expect(page.locator("#preview")).to_contain_text("'flawed' holds '1O' among its numbers, in row 2")
            page.locator("#target").select_option(label=header)
            page.locator("#inputs").get_by_label("unused").uncheck()
            page.get_by_role("button", name="Find the equation").dblclick()

            rows = page.locator("#front tbody tr")
            expect(page.locator("#verdict")).to_have_text("searching")
            expect(page.locator("#reason")).to_contain_text(re.compile("Round [1-9]"))
            expect(page.locator("#front-plot img")).to_be_visible()
            expect(rows.nth(3)).to_be_attached()
            expect(page.locator("#plots img")).to_have_count(2)
            expect(page.get_by_role("button", name="Find the equation")).to_be_focused()
            page.reload()
            page.get_by_role("button", name="Stop and keep the best").click()
            expect(page.locator("#notes")).to_contain_text("it was interrupted")
            expect(page.get_by_role("button", name="Stop and keep the best")).to_be_focused()
            expect(page.locator("#notes")).to_contain_text("Left out column 'flawed': it holds '1O' among its numbers")
            expect(page.locator("#notes")).to_contain_text("Left out column 'unused': ignored")
            expect(page.locator("#front")).not_to_contain_text("unused")

            page.locator("#front-plot img").click(position={"x": 1, "y": 1})
            expect(rows.first).to_have_attribute("aria-current", "true")
            rows.nth(2).click()
            text = rows.nth(2).locator("code").inner_text()
            expect(page.locator("#text")).to_have_text(f"img_src_x_y = {text}")
            expect(page.locator("#typeset math")).to_contain_text(re.search(r"\d+\.\d+", text)[0])
            page.locator("#against").select_option("unused")
            expect(page.locator("#plots").get_by_alt_text("against unused")).to_be_visible()
            expect(page.locator("img[src=x]")).to_have_count(0)

            complexity, shown_error = (rows.nth(2).locator("td").nth(index).inner_text() for index in (0, 1))
            download = download_file(page, "CSV")
            assert download.suggested_filename == f"hard-img_src_x_y-complexity-{complexity}.csv"
            residuals = pd.read_csv(download.path()).img_src_x_y_residual
            assert json.loads(download_file(page, "JSON").path().read_bytes())["rounded"] == text
            report = download_file(page, "Report").path().read_text(encoding="utf-8")
            assert f'class="selected"><td>{complexity}</td>' in report

            send_message(page, '/fit img_src_x_y "a*x + b"')
            expect(page.locator("#results button")).to_have_count(2)  # the search's constants have errors too
            expect(page.locator("#constants")).to_contain_text("±")
            expect(page.get_by_role("button", name="Send")).to_be_visible()
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.communicate(timeout=TIMEOUT_SECONDS)[0]
            assert process.returncode == 0
            expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    finally:
        process.kill()
        process.wait()
    search, _ = Thread.resume(Path("chats/hard-1")).workspace.results.values()  # the double click made one search
    entry = search.result.record.front[2]
    assert np.mean(residuals**2) / np.var(hard["y"]) == pytest.approx(entry.nmse)
    assert float(shown_error) == pytest.approx(entry.kept_nmse or entry.nmse, rel=0.06)


def test_the_chat_and_the_page_share_tables_and_results(browser, server):
    end_of_stream = threading.Event()
    server.replies += [
        [
            create_tool_call("discover_equation", table="enzyme", target="v", hints=["S/(K + S)"]),
            create_tool_call("plot_result"),
        ],
        ["It <b>does</b> **saturate**, as $\\frac{S}{K + S}$ ", end_of_stream],
        [create_tool_call("filter_rows", table="enzyme", condition="S > 4"), create_tool_call("compare_results")],
        quote_tool_result,
    ]
    with open_page(browser, Thread.new(), chat_model("openai:scripted", server.url, retries=0)) as page:
        page.locator("#file").set_input_files("enzyme.csv")
        expect(page.locator("#target")).to_have_value("v")
        send_message(page, "Try a saturating term in S")
        log = page.get_by_role("log")
        expect(log).to_contain_text('hints=["S/(K + S)"]')
        expect(page.locator("#verdict")).to_have_text("exact")
        expect(page.locator("#typeset mfrac").first).to_be_visible()
        expect(log.locator("img")).to_have_js_property("naturalWidth", 780)
        expect(log).to_contain_text("It <b>does</b> saturate")
        expect(log.locator("strong")).to_have_text("saturate")
        expect(log.locator("math mfrac")).to_be_visible()
        page.get_by_role("button", name="Stop", exact=True).click()
        expect(log).to_contain_text("Stopped.")
        end_of_stream.set()

        assert runpy.run_path(download_file(page, "Python").path())["predict"](S=1.5) == pytest.approx(1.5)

        send_message(page, "Keep the high end")
        expect(page.locator("#table")).to_have_value("enzyme-2")
        expect(log).to_contain_text("I found")


def test_options_belong_to_their_table_and_survive_a_restart(browser):
    with open_page(browser, thread := Thread.new()) as page:
        page.get_by_role("button", name="Try an example table").click()
        expect(page.locator("#target")).to_have_value("T_s")
        page.locator("#target").select_option("L_m")
        page.locator("#inputs").get_by_label("m [kg]").uncheck()
        page.get_by_text("What you know").click()
        page.get_by_label("Never negative").check()
        page.locator("#file").set_input_files("enzyme.csv")
        expect(page.locator("#target")).to_have_value("v")
        expect(page.get_by_label("Never negative")).not_to_be_checked()
        page.get_by_role("button", name="Fit each site with its own constants").click()
        expect(page.locator("[name=group]")).to_have_value("site")
        page.locator("#table").select_option("pendulum")
        with page.expect_response(lambda response: "Is it" in (response.request.post_data or "")):
            page.get_by_label("Message").fill("Is it")

    with open_page(browser, Thread.resume(thread.folder)) as page:
        expect(page.locator("#table option")).to_have_text(["pendulum", "enzyme"])
        expect(page.locator("#target")).to_have_value("L_m")
        expect(page.locator("#inputs").get_by_label("m [kg]")).not_to_be_checked()
        expect(page.locator("summary").first).to_contain_text("Never negative")
        expect(page.get_by_label("Message")).to_have_value("Is it")
        page.get_by_label("Time limit").fill("0.2")
        page.get_by_role("button", name="Find the equation").click()
        expect(page.locator("#notes")).to_contain_text("Options: Never negative.")


def test_on_a_phone_errors_are_beside_their_field_and_a_swipe_scrolls_the_front(browser):
    phone = {"viewport": {"width": 390, "height": 700}, "has_touch": True}
    table = pd.read_csv("enzyme.csv").assign(sparse=[1.0, 2.0] + [np.nan] * 58)
    table.loc[:1, "v"] = np.nan
    table.to_csv("sparse.csv", index=False)
    with open_page(browser, Thread.new(["sparse.csv"]), **phone) as page:
        page.get_by_text("What you know").click()
        page.get_by_label("Maximum complexity").fill("many")
        page.get_by_role("button", name="Find the equation").click()
        error = page.locator("[data-option=max_complexity] + [role=alert]")
        expect(error).to_contain_text("integer")
        expect(error).to_be_in_viewport()

        page.get_by_label("Maximum complexity").fill("")
        page.get_by_role("button", name="Find the equation").click()
        expect(page.locator("#verdict")).to_have_text("exact")
        first_row = page.locator("#front tbody tr").first
        first_row.scroll_into_view_if_needed()
        box, session = first_row.bounding_box(), page.context.new_cdp_session(page)
        gesture = {"x": box["x"] + 50, "y": box["y"] + 10, "yDistance": 60, "gestureSourceType": "touch"}
        session.send("Input.synthesizeScrollGesture", gesture)
        expect(page.locator("#verdict")).to_have_text("exact")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390

        page.locator("#against").select_option("sparse")
        expect(page.locator("#plot-error")).to_contain_text("No row has both")
        first_row.tap()
        expect(page.locator("#verdict")).to_contain_text("complexity")
        expect(page.locator("#typeset mfrac")).to_have_count(0)  # the constant, although its plots failed too


def test_the_sheet_and_the_header_row_can_be_chosen_and_apply_to_one_file(browser):
    with pd.ExcelWriter("book.xlsx") as writer:
        pd.DataFrame({"a": [1, 2, 3], "b": [2, 4, 7]}).to_excel(writer, sheet_name="first", index=False)
        pd.DataFrame({"p": [1, 2, 3], "q": [5, 3, 2]}).to_excel(writer, sheet_name="second", index=False)
    with open_page(browser, Thread.new()) as page:
        page.locator("#file").set_input_files("book.xlsx")
        page.get_by_role("button", name="second").click()
        expect(page.locator("#target")).to_have_value("q")
        page.get_by_label("Skip rows").fill("1")
        page.get_by_label("Skip rows").blur()
        expect(page.locator("#target")).to_have_value("col2")
        page.locator("#file").set_input_files("enzyme.csv")
        expect(page.locator("#target")).to_have_value("v")


def test_commands_use_what_is_in_view_and_a_removed_table_stays_removed(browser):
    pd.DataFrame({"S": [1, 2, 3, 4], "v": [10, 20, 30, 40]}).to_csv("line.csv", index=False)
    with open_page(browser, thread := Thread.new(["line.csv", "enzyme.csv"])) as page:
        page.locator("#table").select_option("line")
        send_message(page, "/fit v a*S")
        expect(page.locator("#text")).to_have_text("v = 10*S")
        page.locator("#table").select_option("enzyme")
        expect(page.locator("#preview h2")).to_have_text("enzyme")
        page.get_by_label("Or fit your own equation").fill("a*S^n; a*S/(K + S)")
        page.get_by_text("What you know").click()
        expect(page.get_by_label("Maximum complexity")).to_be_hidden()
        page.get_by_label("Fixed constants").fill("a=3")
        page.get_by_role("button", name="Fit the equation").click()
        expect(page.locator("#text")).to_have_text("v = 3*S/(1.5 + S)")
        expect(page.locator("#constants")).to_contain_text("fixed")
        expect(page.locator("#details")).to_contain_text("AICc")
        page.get_by_role("button", name="result-1").click()
        expect(page.locator("#table")).to_have_value("line")
        send_message(page, "/predict table=line")
        expect(page.locator("#table option")).to_have_count(3)
        send_message(page, "/predict S=7")
        expect(page.get_by_role("log")).to_contain_text("v = 70 at S = 7")
        expect(page.locator("#table")).to_have_value("line")

        expect(page.get_by_role("button", name="Send")).to_be_visible()
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Remove this table").click()
        expect(page.locator("#results button")).to_have_count(1)
    workspace = Thread.resume(thread.folder).workspace
    assert (list(workspace.tables), list(workspace.results)) == (["enzyme", "line-2"], ["result-2"])
    assert len(workspace.table("enzyme").cells) == 60 and not (thread.folder / "table-1.json").exists()
