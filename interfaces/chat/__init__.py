"""The conversation behind `lawsmith chat` and the page.

chat = Chat(model, Thread.new(["planets.csv"]))
entries = await chat.say("What is the law for the period?")
"""

from lawsmith.chat.session import Chat
from lawsmith.chat.thread import Entry, Thread

__all__ = ["Chat", "Entry", "Thread"]
