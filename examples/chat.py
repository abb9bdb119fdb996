"""Talk about the planets' orbits from Python, as `lawsmith chat` does in a terminal.

python examples/chat.py ollama:qwen3
python examples/chat.py openai:NAME http://localhost:8000/v1
"""

import asyncio
import sys
import tempfile
from pathlib import Path

from lawsmith.agent.proposers.providers import chat_model
from lawsmith.chat import Chat, Thread


async def run_conversation(chat: Chat) -> None:
    # A message that starts with a slash runs a tool itself, and needs no model.
    for message in [
        "What is the law for the period?",
        "/fit period_days k*distance_AU^n",
        "/predict distance_AU=2.77",
    ]:
        for entry in await chat.say(message):
            print(f"{entry.tool or entry.kind}: {entry.text}\n")


if __name__ == "__main__":
    model = chat_model(*sys.argv[1:] or [None])
    with tempfile.TemporaryDirectory() as directory:
        thread = Thread.new([Path(__file__).parent / "planets.csv"], Path(directory))
        asyncio.run(run_conversation(Chat(model, thread)))
        thread.close()
