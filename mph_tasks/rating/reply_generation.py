"""The stages of `mph reply`: select the items, and generate the next turn of each."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from mph_tasks.core.question import Item
from mph_tasks.corpora.subset_data import load_items
from mph_tasks.errors import MphError
from mph_tasks.models.generation.completion import CompletionGenerator, CompletionRequest
from mph_tasks.models.loading import load_model
from mph_tasks.prompts.speaker_names import assign_tags
from mph_tasks.questions import response_generation
from mph_tasks.rating.file_formats import ReplyFile, StoredReply, StoredTurn
from mph_tasks.task import Task


def select_items(tasks: Sequence[Task], max_items: int) -> dict[Task, list[Item]]:
    """Return the first `max_items` items of the response generation task for each of `tasks`."""
    generation_tasks = dict.fromkeys(map(_to_generation_task, tasks))
    if len({task.subset for task in generation_tasks}) < len(generation_tasks):
        raise MphError(
            "A file holds one reply per item. Pass either the labelled or the obscured tasks to --tasks."
        )
    for task in generation_tasks:
        if not task.subset.has_messages:
            raise MphError(
                f"{task.subset.name} was published with notes only, so it has no messages to reply to."
            )
    return {task: list(load_items(task))[:max_items] for task in generation_tasks}


def generate_reply_file(
    model: str,
    items_by_task: Mapping[Task, Sequence[Item]],
    *,
    model_args: str,
    use_chat_template: bool | None,
    max_new_tokens: int,
    batch_size: int,
) -> tuple[ReplyFile, int]:
    """Return the file's content, and the count of prompts that were truncated to fit the context window."""
    lm, _ = load_model(model, model_args)
    generator = CompletionGenerator(lm, use_chat_template, max_new_tokens, batch_size)
    replies = [
        reply for task, items in items_by_task.items() for reply in _generate_replies(generator, task, items)
    ]
    metadata = generator.backend.identity.run_metadata
    return ReplyFile(
        model=metadata["model"], tuned=metadata.get("tuned"), replies=replies
    ), generator.truncated_count


def _to_generation_task(task: Task) -> Task:
    """Replace a task of another question with the labelled response generation task of its subset."""
    if task.question is response_generation.QUESTION:
        return task
    return Task(response_generation.QUESTION, task.subset, response_generation.LABELLED)


def _generate_replies(
    generator: CompletionGenerator, task: Task, items: Sequence[Item]
) -> Iterator[StoredReply]:
    requests = [
        CompletionRequest(partial(task.render_prompt, item), len(item.conversation.turns)) for item in items
    ]
    outputs = generator.generate_texts(task.name, requests, stop="\n")
    for item, (text, is_cut_off) in zip(map(assign_tags, items), outputs, strict=True):
        yield StoredReply(
            task=task.name,
            id=item.id,
            turns=[StoredTurn(speaker=turn.speaker, text=turn.text) for turn in item.conversation.turns],
            reply=text,
            cut_off=is_cut_off,
            true_reply=item.candidates[item.gold],
        )
