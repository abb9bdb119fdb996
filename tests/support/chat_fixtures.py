import os

import numpy as np
import pandas as pd
import pytest
from streaming import StreamingServer

from lawsmith.agent.proposers.providers import chat_model
from lawsmith.chat import Chat, Thread
from lawsmith.toolkit import Toolkit


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working directory, with enzyme.csv in it."""
    folder = tmp_path / "work"
    folder.mkdir()
    monkeypatch.chdir(folder)
    for name in [name for name in os.environ if name.upper().endswith(("_PROXY", "_API_KEY", "_AUTH_TOKEN"))]:
        monkeypatch.delenv(name)
    S, T = np.random.default_rng(0).uniform([0.1, 10], [8, 40], (60, 2)).T
    pd.DataFrame({"site": ["north", "south"] * 30, "S": S, "T (C)": T, "v": 3 * S / (1.5 + S)}).to_csv(
        "enzyme.csv", index=False
    )
    return folder


@pytest.fixture
def server():
    with StreamingServer() as server:
        yield server
        server.shutdown()


@pytest.fixture
def chat(server):
    thread = Thread.new(["enzyme.csv"])
    yield Chat(chat_model("openai:scripted", server.url, retries=0), thread, Toolkit(time=600, concurrency=1))
    thread.close()
