"""Formats the scores of a rating study as a report."""

from collections.abc import Iterable, Iterator

from mph_tasks.rating.criteria import CRITERIA_BY_MODE, QUALITY_LEVELS
from mph_tasks.rating.raters import Rater, RatingStudy, format_skip_reasons
from mph_tasks.rating.scores import PreferenceScores, QualityScores, score_preferences, score_quality
from mph_tasks.report.document import Document, Section, Table
from mph_tasks.report.formatting import MISSING, format_p_value, format_percent_interval


def create_rating_report(study: RatingStudy) -> Document:
    key = study.key
    if key.mode == "pairwise":
        scores_section = _create_preference_section(key.models[0], score_preferences(study))
    else:
        scores_section = _create_quality_section(score_quality(study))
    rater_count = sum(bool(rater.answers) for rater in study.raters)
    summary = f"{rater_count} {'rater' if rater_count == 1 else 'raters'}, {len(key.entries)} entries"
    return Document(
        f"Ratings of {' and '.join(key.models)}",
        [summary],
        [*format_skip_reasons(study.skip_reasons), *_iter_rater_warnings(study)],
        [scores_section, _create_raters_section(study.raters)],
    )


def _iter_rater_warnings(study: RatingStudy) -> Iterator[str]:
    question_count = len(study.key.entries) * len(CRITERIA_BY_MODE[study.key.mode])
    for rater in study.raters:
        if len(rater.answers) < question_count:
            yield f"{rater.name} gave {len(rater.answers)} of {question_count} answers."
        if len(rater.answers_by_browser) > 1:
            yield (
                f"{rater.name} saved from {len(rater.answers_by_browser)} browsers, and counts as one rater. "
                f"The browsers differ on {rater.count_conflicts()} of {len(rater.answers)} answers. "
                'The last save holds. If these are two people, change "rater" in the files of one of them.'
            )


def _create_preference_section(first_model_name: str, preferences: Iterable[PreferenceScores]) -> Section:
    rows = [
        [
            scores.criterion,
            str(scores.item_count),
            format_percent_interval(scores.win_rate),
            f"{scores.win_count} : {scores.tie_count} : {scores.loss_count}",
            format_p_value(scores.p_value),
        ]
        for scores in preferences
    ]
    return Section(
        f"How often {first_model_name} is preferred",
        "An item counts once, however many people rated it: the win rate is the mean of the items' shares "
        "of votes, with a 95% interval. p is from a two-sided exact sign test on their majorities.",
        [Table(["Criterion", "Items", "Win rate", "Won : tied : lost", "p"], rows)],
    )


def _create_quality_section(scores: QualityScores) -> Section:
    summary_rows = [
        [
            model.model_name,
            str(model.reply_count),
            format_percent_interval(model.acceptable_rate),
            _format_kappa(model.kappa),
        ]
        for model in scores.by_model
    ]
    if len(scores.by_model) > 1:
        summary_rows.append(["all", str(scores.reply_count), MISSING, _format_kappa(scores.kappa)])
    level_rows = [[model.model_name, *map(str, model.level_counts)] for model in scores.by_model]
    return Section(
        "Quality",
        "Each reply has the level that most of its raters chose. Shares are percentages, with 95% intervals. "
        "Fleiss' kappa is over the replies that two or more people rated.",
        [
            Table(["Model", "Replies", "Acceptable or better", "Fleiss' kappa"], summary_rows),
            Table(["Model", *QUALITY_LEVELS], level_rows, "Replies by majority vote"),
        ],
    )


def _format_kappa(kappa: float | None) -> str:
    return MISSING if kappa is None else f"{kappa:z.2f}".replace("-", "−")


def _create_raters_section(raters: list[Rater]) -> Section:
    rows = [[rater.name, str(len(rater.answers)), ", ".join(map(str, rater.paths))] for rater in raters]
    return Section(
        "Raters",
        "Files that bear the same name count as one rater. They are listed in the order they were saved.",
        [Table(["Rater", "Answers", "Files"], rows)],
    )
