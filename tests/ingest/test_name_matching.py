import pytest

from mph_tasks.ingest.name_matching import NameMatcher, replace_names

SPEAKER_MATCHER = NameMatcher({"kim": "[BENNY]", "kim_2": "[CAM]", "^zoë^": "[DANA]", "alex": "[ELI]"})
OUTSIDER_MATCHER = NameMatcher({"kim": "[OTHER]", "kim-work": "[OTHER]"})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Kim's at /home/kim/", "[BENNY]'s at /home/[BENNY]/"),
        ("skim the kimono", "skim the kimono"),
        ("kim_2, kim-work, kim_22", "[CAM], [OTHER], [BENNY]_22"),
        ("hi ^ZOË^!", "hi [DANA]!"),
        ("[ALEX] met alex and [KIM]", "[ALEX] met [ELI] and [BENNY]"),
    ],
)
def test_names_are_replaced(text, expected):
    assert replace_names(text, SPEAKER_MATCHER, OUTSIDER_MATCHER) == expected
