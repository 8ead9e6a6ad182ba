"""The questions that raters answer. A criterion's name is its key in saved ratings."""

# ACUTE-Eval's four criteria (Li et al., 2019), and the one that Bevers and King add.
PAIRWISE_CRITERIA = {
    "engagingness": "Which would you rather keep talking with?",
    "interestingness": "Which is more interesting?",
    "knowledge": "Which shows more knowledge?",
    "humanness": "Which sounds more like a person?",
    "relevance": "Which fits this conversation better?",
}
SINGLE_CRITERIA = {"quality": "How good is this reply? Is it relevant, consistent with the chat, and fluent?"}
CRITERIA_BY_MODE = {"pairwise": PAIRWISE_CRITERIA, "single": SINGLE_CRITERIA}

QUALITY_LEVELS = ("extremely bad", "very bad", "bad", "acceptable", "good", "very good", "extremely good")
CHOICES_BY_MODE = {"pairwise": ("Reply 1", "Reply 2"), "single": QUALITY_LEVELS}
