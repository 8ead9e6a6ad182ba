"""Selects the text generator for a backend."""

from dataclasses import replace

from mph_tasks.models.backends.arguments import get_arguments, reject_sampling_arguments
from mph_tasks.models.backends.base import Backend
from mph_tasks.models.generation.base import TextGenerator
from mph_tasks.models.generation.client import ChatClient
from mph_tasks.models.generation.hosted import HostedGenerator
from mph_tasks.models.generation.local import GreedyGenerator, HarnessGenerator
from mph_tasks.models.generation.options import GenerationOptions, GenerationSettings


def create_generator(
    backend: Backend, options: GenerationOptions, *, use_chat_template: bool, repeat_index: int = 0
) -> TextGenerator:
    settings = GenerationSettings.from_arguments(options.gen_kwargs, get_arguments(backend.lm))
    settings = replace(settings, repeat_index=repeat_index)
    if backend.chat_api:
        client = ChatClient(backend.lm, backend.chat_api, backend.provider, settings, options.budget)
        return HostedGenerator(backend, settings, client)
    reject_sampling_arguments(backend.lm)
    if backend.has_own_scorer and settings.is_plain_greedy:
        return GreedyGenerator(backend, settings, use_chat_template=use_chat_template)
    return HarnessGenerator(backend, settings, use_chat_template=use_chat_template)
