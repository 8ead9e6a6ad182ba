"""Speaker tags, the paper's names for people: the next speaker first, then the others by recency."""

import re

from mph_tasks.core.conversation import OUTSIDER

SPEAKER_TAGS = ("[ALEX]", "[BENNY]", "[CAM]", "[DANA]", "[ELI]", "[FREDDIE]")
TAG_PATTERN = re.compile("|".join(map(re.escape, (*SPEAKER_TAGS, OUTSIDER))))
_EXTRA_NAMES = "GALE HARPER INDY JESSE KIM LEE MORGAN NOEL OAKLEY PAT QUINN ROBIN SAM TERRY"
_NAMED_TAGS = (*SPEAKER_TAGS, *(f"[{name}]" for name in _EXTRA_NAMES.split()))


def get_speaker_tags(count: int) -> tuple[str, ...]:
    """Return `count` tags: the paper's six, then 14 more names, then numbered tags."""
    return (*_NAMED_TAGS[:count], *(f"[PERSON{index + 1}]" for index in range(len(_NAMED_TAGS), count)))
