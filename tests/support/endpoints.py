"""Mock chat endpoints on loopback. They reject what the real APIs' references rule out."""

import http.server
import json
import re
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from mph_tasks.results import run_files
from support.built_in import load_task_items
from support.chats import run_mph
from support.tiny_models import list_samples

TASK = "mph_ar_synth4_generative"
KEY = "sk-" + "test" * 6
OPENAI_FIELDS = {"model", "messages", "max_tokens", "max_completion_tokens", "temperature", "stop", "seed"}
OPENAI_FIELDS |= {"reasoning_effort", "top_p"}
ANTHROPIC_FIELDS = {"model", "messages", "max_tokens", "temperature", "stop_sequences", "system", "thinking"}
ANTHROPIC_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens"}
AZURE_PATH = "/openai/deployments/chatty/chat/completions?api-version="
MODEL_NAMES = ("chatty", "other-chatty", "qwen2.5-7b")
PROBE_PADDING = "1 2 3 4 5 6 7 8\n"


@dataclass
class ErrorResponse:
    status: int
    text: str = "failed"
    headers: dict = field(default_factory=dict)
    fields: dict = field(default_factory=dict)  # added to the error object


@dataclass
class Completion:
    text: str | None
    finish_reason: str = "stop"
    refusal: str | None = None
    usage: dict = field(default_factory=dict)  # overrides


class Endpoint(http.server.BaseHTTPRequestHandler):
    """`get_response(body)` returns a text, a `Completion`, an `ErrorResponse` or a raw response body.

    Each request's body is appended to `log`, except for truncation probes, which go to `probe_log`.
    `validate(body)` may return an `ErrorResponse`. `truncate(counts)` takes each message's token count, and
    returns the reported number of input tokens.
    """

    lock = threading.Lock()

    def __init__(
        self,
        *args,
        get_response,
        log=None,
        probe_log=None,
        delay=0,
        reads_names=True,
        validate=None,
        truncate=sum,
    ):
        self.get_response = get_response
        self.log = [] if log is None else log
        self.probe_log = [] if probe_log is None else probe_log
        self.delay = delay
        self.reads_names = reads_names
        self.validate = validate or (lambda _: None)
        self.truncate = truncate
        super().__init__(*args)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        is_anthropic = self.path == "/v1/messages"
        validate_request = self.validate_anthropic_request if is_anthropic else self.validate_openai_request
        format_response = self.format_anthropic_response if is_anthropic else self.format_openai_response
        is_probe = any(text.startswith(PROBE_PADDING) for text in list_message_texts(body["messages"]))
        with self.lock:
            (self.probe_log if is_probe else self.log).append(body)
            error = validate_request(body) or self.validate(body)
            response = error or ("probe" if is_probe else self.get_response(body))
        time.sleep(self.delay)
        match response:
            case ErrorResponse(status, text, headers, fields):
                self.send_json(status, {"error": {"message": text, **fields}}, headers)
            case dict():
                self.send_json(200, response)
            case str():
                self.send_json(200, format_response(body, Completion(response)))
            case _:
                self.send_json(200, format_response(body, response))

    def validate_openai_request(self, body):
        is_azure = self.path.startswith(AZURE_PATH)
        key = self.headers.get("api-key" if is_azure else "Authorization", "").removeprefix("Bearer ")
        if key != KEY:
            return ErrorResponse(401, f"Incorrect API key provided: {key}")
        if not (is_azure or self.path == "/v1/chat/completions") or body["model"] not in MODEL_NAMES:
            return ErrorResponse(404, "The model does not exist")
        has_invalid_message = any(
            message.keys() - {"role", "content", "name"} for message in body["messages"]
        )
        if body.keys() - OPENAI_FIELDS or has_invalid_message or not 1 <= len(body.get("stop", [""])) <= 4:
            return ErrorResponse(400, "Unrecognized request argument")

    def validate_anthropic_request(self, body):
        if self.headers["x-api-key"] != KEY or not self.headers["anthropic-version"]:
            return ErrorResponse(401, "invalid x-api-key")
        has_invalid_message = any(
            message.keys() != {"role", "content"} or message["role"] == "system"
            for message in body["messages"]
        )
        if body.keys() - ANTHROPIC_FIELDS or "max_tokens" not in body or has_invalid_message:
            return ErrorResponse(400, "Extra inputs are not permitted")

    def count_tokens(self, message):
        name = f" {message['name']} :" if self.reads_names and "name" in message else ""
        return len(re.findall(r"\w+|\S", message["content"] + name))

    def format_openai_response(self, body, completion):
        message = {"role": "assistant", "content": completion.text, "refusal": completion.refusal}
        prompt_tokens = self.truncate(list(map(self.count_tokens, body["messages"])))
        return {
            "id": "1",
            "object": "chat.completion",
            "created": 0,
            "model": "chatty",
            "choices": [{"index": 0, "message": message, "finish_reason": completion.finish_reason}],
            "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 3, **completion.usage},
        }

    def format_anthropic_response(self, body, completion):
        return {
            "content": [
                {"type": "thinking", "thinking": "Perhaps anyone."},
                {"type": "text", "text": completion.text},
            ],
            "stop_reason": ANTHROPIC_STOP_REASONS.get(completion.finish_reason, completion.finish_reason),
            "usage": {"input_tokens": 100, "output_tokens": 3},
        }

    def send_json(self, status, content, headers=None):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


def list_message_texts(messages):
    contents = (message["content"] for message in messages)
    return tuple(content if isinstance(content, str) else content[0]["text"] for content in contents)


def create_oracle(tasks, limit=None, format_reply=lambda correct, wrong: correct):
    """Return a `get_response` function that calls `format_reply` with the correct answer and a wrong one."""
    answers_by_prompt = {}
    for task in tasks:
        for item in load_task_items(task)[:limit]:
            prompt = task.render_prompt(item)
            answers = (prompt.answers[item.gold], prompt.answers[item.gold - 1])
            answers_by_prompt[list_message_texts(prompt.chat_messages)] = answers
    return lambda body: format_reply(*answers_by_prompt[list_message_texts(body["messages"])])


def pick_first_option(body):
    question = list_message_texts(body["messages"])[-1]
    if re.search(r"^A\. ", question, re.M):
        return "A"
    return re.search(r"(?:alone: |\uff1a)([^,、\n]+)[^\n]*$", question)[1]


def list_entries(results):
    return [sample["filtered_resps"][0][0] for sample in list_samples(results)]


def get_accuracies(results):
    return {name: results["results"][name]["acc,none"] for name in results["configs"]}


def list_statuses(results):
    return [entry["status"] for entry in list_entries(results)]


def run_endpoint(url, *options, models=("chatty",), limit=8):
    """Run `mph run` on TASK, and return its output on one line."""
    output = run_mph("run", *models, "--base-url", url, "--tasks", TASK, "--limit", limit, *options)
    return " ".join(output.split())


def read_saved_runs(directory="runs"):
    return list(run_files.read_runs([Path(directory)]))
