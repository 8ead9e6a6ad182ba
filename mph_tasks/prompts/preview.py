"""An item's prompt and correct answer, as `mph show` prints them."""

from typing import Any

from mph_tasks.core.prompt import ChatPrompt, LogPrompt, Prompt
from mph_tasks.core.question import Item


def serialize_preview(item: Item, prompt: Prompt) -> dict[str, Any]:
    """Return the output of `mph show --json`."""
    if isinstance(prompt, ChatPrompt):
        return {"id": item.id, "messages": prompt.chat_messages, "answers": prompt.answers, "gold": item.gold}
    candidate_indices = _list_candidate_indices(item)
    preview: dict[str, Any] = {"id": item.id, "context": prompt.text, "continuations": prompt.continuations}
    if _get_candidate_prefixes(prompt):
        preview["contexts"] = [variant.text for variant in prompt.variants]
    if item.scored_texts:
        preview["candidates"] = [item.candidates[index] for index in candidate_indices]
    return preview | {"gold": candidate_indices.index(item.gold)}


def format_preview(item: Item, prompt: Prompt) -> str:
    if isinstance(prompt, ChatPrompt):
        return _format_chat_preview(item, prompt)
    if prefixes := _get_candidate_prefixes(prompt):
        context = prompt.text + prompt.continuations[0]
        heading = f"Candidates for {item.id}, each put before the last line"
        texts = [f" {prefix or '(none)'}" for prefix in prefixes]
    else:
        context = prompt.text
        heading = f"Candidates for {item.id}"
        texts = list(prompt.continuations)
    lines = [context, "", f"{heading} (* is right):"]
    for index, text in zip(_list_candidate_indices(item), texts, strict=True):
        marker = "*" if index == item.gold else " "
        annotation = f" (counts as {item.candidates[index]})" if item.scored_texts else ""
        lines.append(f"{marker}{text}{annotation}")
    return "\n".join(lines)


def _format_chat_preview(item: Item, prompt: ChatPrompt) -> str:
    lines = []
    for message in prompt.chat_messages:
        sender = " ".join(value for key, value in message.items() if key != "content")
        lines.append(f"[{sender}] {message['content']}")
    return "\n".join([*lines, "", f"The right answer for {item.id}: {prompt.answers[item.gold]}"])


def _get_candidate_prefixes(prompt: Prompt) -> tuple[str, ...]:
    return prompt.candidate_prefixes if isinstance(prompt, LogPrompt) else ()


def _list_candidate_indices(item: Item) -> list[int]:
    """Return the candidate index of each scored text. A candidate can have several."""
    if item.scored_texts:
        return [index for index, texts in enumerate(item.scored_texts) for _ in texts]
    return list(range(len(item.candidates)))
