"""A scripted loopback server that speaks the providers' protocols, for testing with their real clients."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NO_RESPONSE = object()  # the server keeps the connection open and sends nothing
DISCONNECT = object()  # the server closes the connection


@dataclass
class ScriptedReply:
    text: str = ""
    calls: tuple = ()  # pairs of a tool name and its arguments
    thinking: str = ""
    signature: str = "c2lnbmVk"  # Gemini requires base64
    is_truncated: bool = False
    is_refusal: bool = False
    omits_finish_signal: bool = False  # the stream ends cleanly, but early
    tokens: tuple = (100, 10)  # input, output


@dataclass
class HttpError:
    status: int
    error: str | dict = "no"
    headers: dict = field(default_factory=dict)


@dataclass
class RawBody:
    text: str


@dataclass
class Request:
    index: int
    path: str
    headers: dict
    body: dict
    time: float

    @property
    def is_streamed(self):
        return bool(self.body.get("stream")) or "streamGenerateContent" in self.path

    @property
    def text(self):
        """The prompt, whichever protocol carried it."""
        parts = [self.body.get(key) for key in ("system", "systemInstruction", "messages", "input", "contents")]
        return json.dumps(parts, ensure_ascii=False)


@dataclass
class Server:
    url: str
    requests: list


@contextmanager
def serve_script(script):
    """`script` maps a Request to text, a ScriptedReply, an HttpError, a RawBody, NO_RESPONSE or DISCONNECT."""
    requests, lock, closed = [], threading.Lock(), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            content, body = self.rfile.read(int(self.headers.get("Content-Length", 0))), {}
            with suppress(ValueError):
                body = json.loads(content)
            with lock:
                headers = {name.lower(): value for name, value in self.headers.items()}
                requests.append(request := Request(len(requests), self.path, headers, body, time.monotonic()))
            reply = script(request)
            if reply is NO_RESPONSE:
                closed.wait()
            elif isinstance(reply, HttpError):
                self.send_text(reply.status, json.dumps({"error": reply.error}), reply.headers)
            elif isinstance(reply, RawBody):
                self.send_text(200, reply.text)
            elif reply is not DISCONNECT:
                self.send_text(200, _encode_reply(request, ScriptedReply(reply) if isinstance(reply, str) else reply))

        do_GET = do_POST

        def send_text(self, status, text, headers=None):
            with suppress(ConnectionError):  # the client has timed out
                self.send_response(status)
                for name, value in {"Content-Type": "application/json", **(headers or {})}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield Server(f"http://127.0.0.1:{server.server_port}", requests)
        finally:
            closed.set()
            server.shutdown()


def _encode_reply(request, reply):
    build_body, build_events = {
        "completions": (_build_completion, _build_completion_events),
        "responses": (_build_response, _build_response_events),
        "messages": (_build_anthropic_message, _build_anthropic_events),
        "chat": (_build_ollama_message, None),
        "generateContent": (_build_gemini_content, None),
        "streamGenerateContent": (_build_gemini_content, _build_gemini_events),
    }[request.path.partition("?")[0].replace(":", "/").split("/")[-1]]
    if not (request.is_streamed and build_events):
        return json.dumps(build_body(reply)) + "\n"
    events = build_events(build_body(reply), reply.omits_finish_signal)
    names = (f"event: {event['type']}\n" if "type" in event else "" for event in events)
    return "".join(f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, events, strict=True))


def _encode_arguments(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _build_completion(reply):
    functions = [{"name": name, "arguments": _encode_arguments(arguments)} for name, arguments in reply.calls]
    calls = [
        {"id": f"call{index}", "index": index, "type": "function", "function": function}
        for index, function in enumerate(functions)
    ]
    text = f"<think>{reply.thinking}</think>{reply.text}" if reply.thinking else reply.text
    message = {"role": "assistant", "content": text or None} | ({"tool_calls": calls} if calls else {})
    reason = "content_filter" if reply.is_refusal else "length" if reply.is_truncated else "stop"
    usage = {"prompt_tokens": reply.tokens[0], "completion_tokens": reply.tokens[1], "total_tokens": sum(reply.tokens)}
    choice = {"index": 0, "message": message, "finish_reason": reason}
    return {"id": "1", "model": "scripted", "choices": [choice], "usage": usage}


def _build_completion_events(completion, omits_finish_signal):
    [choice] = completion["choices"]
    deltas = [{"delta": choice["message"]}, {"delta": {}, "finish_reason": choice["finish_reason"]}]
    return [{"id": "1", "choices": [{"index": 0} | delta]} for delta in deltas[: 1 if omits_finish_signal else 2]]


def _build_response(reply):
    content = [{"type": "output_text", "text": reply.text, "annotations": []}]
    output = [{"type": "message", "id": "msg_1", "role": "assistant", "content": content}] * bool(reply.text)
    output += [
        {"type": "function_call", "id": f"fc_{index}", "call_id": f"call{index}", "name": name}
        | {"arguments": _encode_arguments(arguments)}
        for index, (name, arguments) in enumerate(reply.calls)
    ]
    usage = {"input_tokens": reply.tokens[0], "output_tokens": reply.tokens[1], "total_tokens": sum(reply.tokens)}
    status = "incomplete" if reply.is_truncated else "completed"
    return {"id": "resp_1", "model": "scripted", "status": status, "output": output, "usage": usage}


def _build_response_events(response, omits_finish_signal):
    events = [{"type": "response.created", "response": response | {"status": "in_progress", "output": []}}]
    for index, item in enumerate(response["output"]):
        position = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            empty, delta = {"content": []}, {"type": "response.output_text.delta", "delta": item["content"][0]["text"]}
        else:
            empty, delta = (
                {"arguments": ""},
                {"type": "response.function_call_arguments.delta", "delta": item["arguments"]},
            )
        events.append({"type": "response.output_item.added", "item": item | empty} | position)
        events.append(delta | position | {"content_index": 0})
    finish = {"type": f"response.{response['status']}", "response": response}
    return events if omits_finish_signal else [*events, finish]


def _build_anthropic_message(reply):
    blocks = [{"type": "thinking", "thinking": reply.thinking, "signature": reply.signature}] * bool(reply.thinking)
    blocks += [{"type": "text", "text": reply.text}] * bool(reply.text)
    blocks += [
        {"type": "tool_use", "id": f"call{index}", "name": name, "input": arguments}
        for index, (name, arguments) in enumerate(reply.calls)
    ]
    reason = "max_tokens" if reply.is_truncated else "tool_use" if reply.calls else "end_turn"
    return {
        "id": "1",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": blocks,
        "stop_reason": "refusal" if reply.is_refusal else reason,
        "usage": {"input_tokens": reply.tokens[0], "output_tokens": reply.tokens[1]},
    }


def _build_anthropic_events(message, omits_finish_signal):
    events = [{"type": "message_start", "message": message | {"content": [], "stop_reason": None}}]
    for index, block in enumerate(message["content"]):
        if block["type"] == "tool_use":
            empty, deltas = (
                {"input": {}},
                [{"type": "input_json_delta", "partial_json": _encode_arguments(block["input"])}],
            )
        else:
            empty = {key: "" for key in block if key != "type"}
            deltas = [{"type": f"{key}_delta", key: block[key]} for key in empty]
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    finish = {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]}
    return events if omits_finish_signal else [*events, finish, {"type": "message_stop"}]


def _build_ollama_message(reply):
    calls = [{"function": {"name": name, "arguments": arguments}} for name, arguments in reply.calls]
    message = {"role": "assistant", "content": reply.text, "thinking": reply.thinking, "tool_calls": calls}
    finish = {"done": True, "done_reason": "length" if reply.is_truncated else "stop"}
    usage = {"prompt_eval_count": reply.tokens[0], "eval_count": reply.tokens[1]}
    return {"model": "scripted", "message": message, "done": False} | (
        {} if reply.omits_finish_signal else finish | usage
    )


def _build_gemini_content(reply):
    parts = [{"text": reply.text}] * bool(reply.text)
    parts += [
        {"functionCall": {"name": name, "args": arguments}, "thoughtSignature": reply.signature}
        for name, arguments in reply.calls
    ]
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    usage = {"promptTokenCount": reply.tokens[0], "candidatesTokenCount": reply.tokens[1]}
    return {"candidates": [candidate], "usageMetadata": usage}


def _build_gemini_events(body, omits_finish_signal):
    [candidate] = body["candidates"]
    finish = candidate | {"content": {"role": "model", "parts": [{"text": ""}]}}
    events = [{"candidates": [{"content": candidate["content"]}]}, body | {"candidates": [finish]}]
    return events[: 1 if omits_finish_signal else 2]
