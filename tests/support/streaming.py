"""An OpenAI-compatible server on loopback that streams scripted replies."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

DISCONNECT = object()  # the connection drops here
_call_ids = count()


def create_tool_call(tool, raw_arguments=None, **arguments):
    function = {"name": tool, "arguments": json.dumps(arguments) if raw_arguments is None else raw_arguments}
    return {"id": f"call-{next(_call_ids)}", "type": "function", "function": function}


def quote_tool_result(request):
    """Return a reply that repeats the first line of the last tool result."""
    return [f"I found `{request['messages'][-1]['content'].splitlines()[0].partition(': ')[2]}`."]


class StreamingServer(ThreadingHTTPServer):
    """Each request takes the next of `replies`: an HTTP status, a list of parts, or a function that gives either.

    A part is text, a call, an event to wait for, DISCONNECT, or a tuple that holds the finish reason.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.replies, self.requests = [], []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.options = ["--model", "openai:scripted", "--base-url", self.url]
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        reply = self.server.replies.pop(0)
        reply = reply(request) if callable(reply) else reply
        self.send_response(reply if isinstance(reply, int) else 200)
        self.send_header("Content-Type", "application/json" if isinstance(reply, int) else "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()
        with suppress(ConnectionError):
            if isinstance(reply, int):
                self.write_chunk('{"error": {"message": "refused"}}')
                self.write_chunk("")
            else:
                self.send_stream(reply)

    def send_stream(self, parts):
        reason = "stop"
        for index, part in enumerate(parts):
            if part is DISCONNECT:
                return
            if isinstance(part, threading.Event):
                part.wait(300)
            elif isinstance(part, tuple):
                [reason] = part
            else:
                self.send_event(
                    {"content": part} if isinstance(part, str) else {"tool_calls": [part | {"index": index}]}
                )
        self.send_event({}, reason)
        self.write_chunk("data: [DONE]\n\n")
        self.write_chunk("")

    def send_event(self, delta, reason=None):
        choice = {"index": 0, "delta": {"role": "assistant"} | delta, "finish_reason": reason}
        chunk = {"id": "reply", "object": "chat.completion.chunk", "model": "scripted", "choices": [choice]}
        self.write_chunk(f"data: {json.dumps(chunk)}\n\n")

    def write_chunk(self, text):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(text.encode()), text.encode()))

    def log_message(self, *_):
        pass
