"""Completions servers, mocked on loopback."""

import http.server
import json

import pytest
import torch
from lm_eval.api.registry import get_model
from support.chats import run_mph
from support.tiny_models import evaluate_tasks, list_contexts, list_logprobs

from mph_tasks.errors import MphError
from mph_tasks.models.backends.factory import create_backend


class VllmServer(http.server.BaseHTTPRequestHandler):
    """OpenAI's completions with the prompt's log-probabilities echoed, and vLLM's tokenizer endpoints."""

    def __init__(self, *args, lm, prompts=None):
        self.model = lm.model
        self.tokenizer = lm.tokenizer
        self.prompts = [] if prompts is None else prompts
        super().__init__(*args)

    def do_GET(self):
        self.send_json(self.tokenizer.special_tokens_map | {"chat_template": self.tokenizer.chat_template})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/tokenize":
            token_ids = self.tokenizer.encode(body["prompt"], add_special_tokens=body["add_special_tokens"])
            self.send_json({"tokens": token_ids})
            return
        self.prompts += body["prompt"]
        choices = [
            {"index": index, "logprobs": self.compute_logprobs(token_ids)}
            for index, token_ids in enumerate(body["prompt"])
        ]
        self.send_json({"choices": choices})

    @torch.no_grad()
    def compute_logprobs(self, token_ids):
        logprobs = self.model(torch.tensor([token_ids])).logits[0].log_softmax(-1)
        values = [
            None,
            *logprobs[range(len(token_ids) - 1), token_ids[1:]].tolist(),
            logprobs[-1].max().item(),
        ]
        return {"token_logprobs": values, "top_logprobs": [{"": value} for value in values]}

    def send_json(self, content, status=200):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())


def create_client(tiny_model, url, cli_name="local-completions", **options):
    options = {"tokenizer_backend": "huggingface", "batch_size": 3, "max_retries": 1} | options
    return get_model(cli_name)(model=tiny_model, base_url=f"{url}/v1/completions", **options)


@pytest.mark.parametrize("chat", [False, True])
@pytest.mark.parametrize("options", [{}, {"add_bos_token": True}, {"tokenizer_backend": "remote"}], ids=str)
def test_server_scores_match_hf(options, chat, tiny_model, lm, start_server):
    prompts = []
    with start_server(VllmServer, lm=lm, prompts=prompts) as url:
        server_results = evaluate_tasks(
            create_client(tiny_model, url, **options), "mph_rs_synth3", apply_chat_template=chat
        )
    local_results = evaluate_tasks(lm, "mph_rs_synth3", apply_chat_template=chat)
    assert len(prompts) == 16  # 4 items, 2 candidates, and their priors
    assert {(token_ids[0], token_ids.count(1)) for token_ids in prompts} == {(1, 1)}  # one BOS, at the start
    assert list_contexts(server_results) == list_contexts(local_results)
    assert list_logprobs(server_results) == pytest.approx(list_logprobs(local_results), abs=1e-3)


def test_remote_template_enables_chat_template(tiny_model, lm, start_server, tmp_path):
    with start_server(VllmServer, lm=lm) as url:
        options = ["--backend", "local-completions", "--model-args", f"base_url={url}/v1/completions"]
        run_mph("run", tiny_model, *options, "--tasks", "mph_ar_synth3", "--limit", 1, "--out", tmp_path)
    assert json.loads(next(tmp_path.glob("*.json")).read_text())["model"]["chat"] is True


def test_untokenized_requests_are_rejected(tiny_model, lm, start_server):
    with start_server(VllmServer, lm=lm) as url, pytest.raises(MphError, match="tokenized_requests=False"):
        evaluate_tasks(create_client(tiny_model, url, tokenized_requests=False))


@pytest.mark.parametrize(
    "logprobs",
    [
        {"token_logprobs": [-1.0], "top_logprobs": [{"": -1.0}]},
        {"content": [{"id": 5, "token": "a", "logprob": -1.0}]},
        None,
    ],
    ids=["no echo", "llama.cpp", "ollama"],
)
def test_server_without_prompt_logprobs_is_rejected(logprobs, tiny_model, lm, start_server):
    class NoEchoServer(VllmServer):
        def compute_logprobs(self, token_ids):
            return logprobs

    with (
        start_server(NoEchoServer, lm=lm) as url,
        pytest.raises(MphError, match=r"prompt's log-prob.*--model hf"),
    ):
        evaluate_tasks(create_client(tiny_model, url))


@pytest.mark.parametrize("num_concurrent", [1, 2])
def test_server_error_is_reported(num_concurrent, tiny_model, lm, start_server):
    class FailingServer(VllmServer):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_json({"error": "echo is not supported"}, 400)

    with start_server(FailingServer, lm=lm) as url, pytest.raises(MphError, match=": 400"):
        evaluate_tasks(create_client(tiny_model, url, num_concurrent=num_concurrent))


def test_chat_backend_cannot_score(tiny_model, lm, start_server):
    with (
        start_server(VllmServer, lm=lm) as url,
        pytest.raises(MphError, match=r"gives no log-prob.*--model hf"),
    ):
        evaluate_tasks(create_client(tiny_model, url, "local-chat-completions"), apply_chat_template=True)


def test_model_without_tokenizer_is_rejected(tiny_model, lm, start_server):
    with start_server(VllmServer, lm=lm) as url:
        for model_without_tokenizer in (
            get_model("dummy")(),
            get_model("gguf")(url),
            create_client(tiny_model, url, tokenizer_backend=None),
        ):
            with pytest.raises(MphError, match=r"cannot count tokens.*--model hf"):
                evaluate_tasks(model_without_tokenizer)


def test_finished_run_is_reused_only_with_use_cache(tiny_model, lm, start_server, tmp_path):
    with start_server(VllmServer, lm=lm, prompts=(prompts := [])) as url:
        command = (
            f"run {tiny_model} --backend local-completions --base-url {url} --tasks mph_ar_synth3 --limit 2"
        )
        request_counts = []
        for options in ([], [], ["--use-cache"]):
            run_mph(*command.split(), "--out", tmp_path, *options)
            request_counts.append(len(prompts))
    assert request_counts == [4, 8, 8]


def test_context_window_leaves_sglang_margin(tiny_model, lm, start_server):
    """sglang rejects an input within 6 tokens of its context length."""
    with start_server(VllmServer, lm=lm) as url:
        assert create_backend(create_client(tiny_model, url, max_length=512)).context_window == 512 - 7
