"""The report on one model. It lists the sections in their order."""

from mph_tasks.analysis.evaluation import Evaluation
from mph_tasks.analysis.grouping import list_measures
from mph_tasks.analysis.prompt_variants import group_by_input
from mph_tasks.analysis.ranking import rank_models
from mph_tasks.analysis.task_scores import extract_task_scores
from mph_tasks.core.pricing import Prices
from mph_tasks.report.caveats import list_warnings
from mph_tasks.report.document import Document, drop_empty_sections
from mph_tasks.report.sections import (
    accuracy,
    degree_slopes,
    history_formats,
    ladder,
    pick_bias,
    prompt_variants,
    provenance,
    question_examples,
    repeats,
    secondary_metrics,
    speaking_up,
    summary,
    text_prediction,
    totals_only,
    usage,
)
from mph_tasks.report.verdict import create_model_verdict
from mph_tasks.results.model_labels import create_model_labels


def create_model_report(
    evaluation: Evaluation,
    max_interruptions: float = speaking_up.DEFAULT_MAX_INTERRUPTIONS,
    prices: Prices | None = None,
) -> Document:
    (label,) = create_model_labels([evaluation.model])
    choices = evaluation.choice_answers
    answers = choices[~choices["renamed"]]
    inputs = group_by_input(answers)
    headline_answers = evaluation.select_headline_answers()
    ranking = rank_models({label: extract_task_scores(headline_answers)}) if len(headline_answers) else None
    sections = [
        *([summary.create_model_section(ranking)] if ranking else ()),
        question_examples.create_section(record.kind for _, record, _ in evaluation.results),
        accuracy.create_section(label, inputs),
        speaking_up.create_model_section(answers, max_interruptions),
        ladder.create_section(evaluation),
        secondary_metrics.create_model_section(inputs),
        history_formats.create_section(answers),
        repeats.create_section({label: answers}),
        usage.create_section(answers, prices),
        totals_only.create_model_section(evaluation),
        accuracy.create_baselines_section(inputs),
        degree_slopes.create_section(inputs),
        *accuracy.create_stratum_sections(label, inputs, list_measures(answers)),
        prompt_variants.create_schemes_section(answers),
        prompt_variants.create_notes_section(answers),
        pick_bias.create_name_section(choices[choices["renamed"]]),
        pick_bias.create_recency_section(answers),
        *text_prediction.create_model_sections(evaluation),
        provenance.create_tasks_section(evaluation),
    ]
    return Document(
        evaluation.model.name,
        [provenance.describe_model(evaluation.model)],
        list_warnings(evaluation),
        drop_empty_sections(sections),
        verdict=create_model_verdict(evaluation, ranking, headline_answers, max_interruptions, prices),
        verdict_table=(
            summary.create_verdict_table(ranking)
            if ranking
            else text_prediction.create_verdict_table({label: evaluation})
        ),
        user_subsets=evaluation.user_subsets,
        ranking=ranking,
    )
