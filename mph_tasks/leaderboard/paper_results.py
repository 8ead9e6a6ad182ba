"""The results that the paper reports, which the leaderboard shows separately from ours."""

from mph_tasks.stats.intervals import Estimate, compute_wilson_interval

ITEM_COUNT = 635
# The correct answers of Llama-2-13b-chat on Ubuntu4, from the per-item results of Penzo et al. (2024), by
# question and input. Each has the verbose, medium and concise schemes.
CORRECT_COUNTS = {
    ("AR", "conv"): (263, 260, 264),
    ("AR", "conv_struct"): (371, 318, 303),
    ("AR", "struct"): (363, 327, 309),
    ("AR", "struct_summ"): (328, 312, 280),
    ("AR", "struct_desc"): (317, 290, 291),
    ("AR", "struct_summ_desc"): (300, 289, 275),
    ("RS", "conv"): (398, 393, 392),
    ("RS", "conv_struct"): (388, 387, 391),
    ("RS", "struct_summ"): (362, 353, 363),
    ("RS", "struct_desc"): (351, 359, 357),
    ("RS", "struct_summ_desc"): (362, 362, 370),
}


def estimate_paper_accuracies() -> dict[tuple[str, str], list[Estimate]]:
    return {
        key: [compute_wilson_interval(count / ITEM_COUNT, ITEM_COUNT) for count in counts]
        for key, counts in CORRECT_COUNTS.items()
    }
