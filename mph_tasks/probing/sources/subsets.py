"""The probe tasks of a subset. The model reads their examples as the benchmark's own prompts."""

from mph_tasks.core.conversation import EVERYONE
from mph_tasks.core.corpus import Subset
from mph_tasks.core.question import Item
from mph_tasks.core.rows import deserialize_row
from mph_tasks.core.stretch import Stretch
from mph_tasks.corpora.subset_data import load_items, load_subset_data
from mph_tasks.errors import MphError
from mph_tasks.probing.tasks import ProbeExample, ProbeTask, find_rare_classes
from mph_tasks.prompts.grid import MAIN_SCHEME
from mph_tasks.prompts.speaker_names import assign_tags
from mph_tasks.questions import addressee_recognition, speaking_up
from mph_tasks.task import Task, iter_likelihood_tasks

BLOCK_COUNT = 20  # into which the windows of a user's subset are grouped
MAX_RECENCY_RANK = 4  # its class includes all higher ranks


def create_subset_tasks(subset: Subset) -> list[ProbeTask]:
    if not subset.has_messages:
        raise MphError(f"{subset.name} was published with notes only, so it has no messages to probe with.")
    return _create_stretch_tasks(subset) if subset.has_stretches else _create_window_tasks(subset)


def _create_window_tasks(subset: Subset) -> list[ProbeTask]:
    question = addressee_recognition.QUESTION
    benchmark_task = Task(question, subset, question.create_grid_form("conv", MAIN_SCHEME))
    rows_by_item = load_items(benchmark_task)
    # In a user's subset, the ids are in the order of the windows, and neighbours share a conversation.
    sorted_ids = sorted((item.id for item in rows_by_item), key=lambda item_id: (len(item_id), item_id))
    block_by_id = {
        item_id: index * BLOCK_COUNT // len(sorted_ids) for index, item_id in enumerate(sorted_ids)
    }
    examples_by_task: dict[str, list[ProbeExample]] = {"addressee": [], "degree": [], "last_addressee": []}
    for item, row in rows_by_item.items():
        conversation = assign_tags(item).conversation
        cluster_id = item.id if subset.data_hash else str(block_by_id[item.id])
        text = " ".join(f"{turn.speaker} {turn.text}" for turn in conversation.turns)
        labels = {"addressee": conversation.addressee, "degree": str(row["degree"])}
        last_turn = conversation.turns[-1]
        if not last_turn.inferred:  # an inferred addressee follows from the order of the speakers alone
            labels["last_addressee"] = last_turn.addressee
        for task_name, label in labels.items():
            if label:
                examples_by_task[task_name].append(ProbeExample(text, label, cluster_id, item=item))
    return [_create_task(name, examples, benchmark_task) for name, examples in examples_by_task.items()]


def _create_stretch_tasks(subset: Subset) -> list[ProbeTask]:
    """Probe how recently the next addressee spoke, and whether a message that names no addressee has one."""
    questions = [addressee_recognition.QUESTION, speaking_up.QUESTION]
    task_by_question = {task.question: task for task in iter_likelihood_tasks(questions, [subset], ())}
    if subset.is_scripted or len(task_by_question) < len(questions):
        raise MphError(
            f"Probes need a subset with addressees, such as channels or synth5, unlike {subset.name}."
        )
    chats = map(deserialize_row, load_subset_data(subset).rows)
    stretches = [chat for chat in chats if isinstance(chat, Stretch)]
    recency_examples = [
        _create_stretch_example(item, str(min(item.gold + 1, MAX_RECENCY_RANK)), stretch)
        for stretch in stretches
        for item in addressee_recognition.QUESTION.to_learn(stretch)
    ]
    audience_examples = [
        _create_stretch_example(
            item, "everyone" if item.candidates[item.gold] == EVERYONE else "someone", stretch
        )
        for stretch in stretches
        for item in speaking_up.QUESTION.to_learn(stretch)
        if item.conversation.turns[-1].inferred
    ]
    return [
        _create_task("recency", recency_examples, task_by_question[addressee_recognition.QUESTION]),
        _create_task("audience", audience_examples, task_by_question[speaking_up.QUESTION]),
    ]


def _create_stretch_example(item: Item, label: str, stretch: Stretch) -> ProbeExample:
    """The example's text is the last message. Only the bag-of-words baseline reads it."""
    return ProbeExample(item.conversation.turns[-1].text, label, stretch.source, item=item)


def _create_task(name: str, examples: list[ProbeExample], benchmark_task: Task) -> ProbeTask:
    """Drop the rare classes instead of failing on them, because the user cannot add examples."""
    rare_classes = find_rare_classes(examples)
    examples = [example for example in examples if example.label not in rare_classes]
    return ProbeTask(f"{benchmark_task.subset.name}_{name}", "", examples, benchmark_task)
