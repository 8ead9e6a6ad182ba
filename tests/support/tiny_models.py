"""Tiny random models with a tokenizer, and helpers that run tasks and commands."""

import functools
import subprocess
import sys
from pathlib import Path

import tokenizers
import torch
import transformers
from lm_eval import simple_evaluate
from lm_eval.tasks import TaskManager

from support.built_in import TASKS, load_task_items
from support.families import create_model

GRID_TASK = "mph_ar_synth3_conv_struct_medium"
VOCABULARY_SIZE = 1200
SMOL_MODEL_NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHAT_TEMPLATE = "<s>{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content | trim }}<|end|>\n{% endfor %}"


@functools.cache
def _train_tokenizer():
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=VOCABULARY_SIZE,
        special_tokens=["<pad>", "<s>", "</s>", "<|start|>", "<|end|>"],
        initial_alphabet=tokenizers.pre_tokenizers.ByteLevel.alphabet(),
    )
    task = TASKS[GRID_TASK]
    tokenizer.train_from_iterator((task.render_prompt(item).text for item in load_task_items(task)), trainer)
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        pad_token="<pad>",
        bos_token="<s>",
        eos_token="</s>",
        chat_template=CHAT_TEMPLATE,
    )


def save_model(directory, family="llama", embedding_offset=0.0, context_window=4096):
    """Save a model and return its path. `nudge` is added to the embeddings, to vary the weights."""
    model = create_model(family, vocab_size=VOCABULARY_SIZE, max_position_embeddings=context_window)
    with torch.no_grad():
        model.get_input_embeddings().weight[:, 0] += embedding_offset
    model.save_pretrained(directory)
    _train_tokenizer().save_pretrained(directory)
    return str(directory)


def evaluate_tasks(lm, tasks="mph_ar_synth3", include_path=None, **options):
    options.setdefault("limit", None if "samples" in options else 4)
    manager = TaskManager(
        include_defaults=False, include_path=include_path, metadata=options.pop("metadata", None)
    )
    return simple_evaluate(lm, tasks=tasks.split(","), task_manager=manager, **options)


def list_samples(results):
    return [sample for task_samples in results["samples"].values() for sample in task_samples]


def list_contexts(results):
    return [sample["arguments"][0][0] for sample in list_samples(results)]


def list_logprobs(results):
    return [entry["logprob"] for sample in list_samples(results) for entry in sample["filtered_resps"][0]]


def get_program_path(name):
    return str(Path(sys.executable).with_name(name))


def run_command(name, *args, **options):
    return subprocess.run(
        [get_program_path(name), *map(str, args)], capture_output=True, text=True, timeout=300, **options
    )
