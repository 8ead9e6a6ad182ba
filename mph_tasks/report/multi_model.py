"""The report on several models. It lists the sections in their order."""

from collections.abc import Iterator, Mapping, Sequence

from mph_tasks.analysis.evaluation import Evaluation
from mph_tasks.analysis.ranking import Ranking, rank_on_shared_items
from mph_tasks.analysis.task_scores import extract_task_scores
from mph_tasks.core.pricing import Prices
from mph_tasks.errors import MphError
from mph_tasks.report.caveats import list_warnings
from mph_tasks.report.document import Document, drop_empty_sections
from mph_tasks.report.formatting import join_words
from mph_tasks.report.sections import (
    checkpoints,
    differences,
    graph_plots,
    provenance,
    question_examples,
    repeats,
    speaking_up,
    summary,
    text_prediction,
    totals_only,
)
from mph_tasks.report.single_model import create_model_report
from mph_tasks.report.verdict import create_comparison_verdict
from mph_tasks.results.model_labels import create_model_labels


def create_report(
    evaluations: Sequence[Evaluation],
    max_interruptions: float = speaking_up.DEFAULT_MAX_INTERRUPTIONS,
    prices: Prices | None = None,
) -> Document:
    """Return the report for any number of models. `prices` applies only to a single one."""
    if len(evaluations) == 1:
        return create_model_report(evaluations[0], max_interruptions, prices)
    return create_comparison_report(evaluations, max_interruptions)


def create_comparison_report(
    evaluations: Sequence[Evaluation], max_interruptions: float = speaking_up.DEFAULT_MAX_INTERRUPTIONS
) -> Document:
    labels = create_model_labels([evaluation.model for evaluation in evaluations])
    models = dict(zip(labels, evaluations, strict=True))
    is_pair = len(models) == 2
    tasks_by_model = {
        label: extract_task_scores(evaluation.choice_answers) for label, evaluation in models.items()
    }
    shared_ranking = rank_on_shared_items(tasks_by_model)
    ranking = shared_ranking.select_complete_suite() if shared_ranking else None
    if is_pair:
        details = [
            *differences.create_sections(models),
            *text_prediction.create_comparison_sections(*evaluations),
        ]
    else:
        details = [
            *(graph_plots.create_sections(shared_ranking, models) if shared_ranking else ()),
            text_prediction.create_multi_model_section(models),
        ]
    totals_section = totals_only.create_multi_model_section(models)
    details.append(totals_section)
    if not shared_ranking and not drop_empty_sections(details):
        raise MphError(
            f"{join_words(labels)} share no item of any task and version. To compare a local model with a "
            "chat endpoint, run its generative tasks too: add _generative to its task or tag, as in "
            "--tasks mph_standard_generative."
        )
    ranked_labels = ranking.labels if ranking else []
    best_first = {label: models[label].choice_answers for label in [*ranked_labels, *labels]}
    sections = [
        *(summary.create_ranking_sections(ranking, shared_ranking) if ranking and shared_ranking else ()),
        summary.create_unranked_section(
            {label: tasks for label, tasks in tasks_by_model.items() if label not in ranked_labels}
        ),
        question_examples.create_section(
            result.record.kind for evaluation in evaluations for result in evaluation.results
        ),
        *([checkpoints.create_section(ranking)] if ranking else ()),
        speaking_up.create_multi_model_section(best_first, max_interruptions),
        repeats.create_section(best_first),
        *details,
        provenance.create_models_section(models),
    ]
    warnings = list(_iter_exclusion_warnings(models, shared_ranking)) if shared_ranking else []
    warnings += [
        f"{label}: {text}" for label, evaluation in models.items() for text in list_warnings(evaluation)
    ]
    return Document(
        " against ".join(labels) if is_pair else f"{len(models)} models",
        [f"A: {labels[0]}", f"B: {labels[1]}"] if is_pair else [],
        warnings,
        drop_empty_sections(sections),
        verdict=create_comparison_verdict(models, ranking),
        verdict_table=summary.create_verdict_table(ranking)
        if ranking
        else text_prediction.create_verdict_table(models) or totals_section.tables[0],
        user_subsets=frozenset().union(*(evaluation.user_subsets for evaluation in evaluations)),
        ranking=ranking,
    )


def _iter_exclusion_warnings(models: Mapping[str, Evaluation], ranking: Ranking) -> Iterator[str]:
    if unranked_labels := [label for label in models if label not in ranking.labels]:
        yield f"Not ranked, for lack of some of the others' items: {join_words(unranked_labels)}."
    shared_count = sum(len(task.item_ids) for task in ranking.tasks)
    if larger_labels := [
        label for label in ranking.labels if len(models[label].choice_answers) > shared_count
    ]:
        yield f"Left out: the answers of {join_words(larger_labels)} to items that another model lacks."
