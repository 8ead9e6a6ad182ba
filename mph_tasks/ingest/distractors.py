"""Selects false replies that differ from the true reply only in content."""

from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from functools import lru_cache
from itertools import islice, product
from typing import NamedTuple

from mph_tasks.core.conversation import OUTSIDER
from mph_tasks.ingest.export import Post
from mph_tasks.ingest.masking.masker import PrivateSpan
from mph_tasks.ingest.name_matching import replace_spans
from mph_tasks.ingest.participants import Participants
from mph_tasks.utils.rng import StableRandom

NEIGHBOUR_COUNT = 4  # a distractor is one of this many next longer, or next shorter, matching posts
MAX_RANK_DISTANCE = 500  # posts that are tried in each direction
# The longer candidate has at most MAX_LENGTH_RATIO times the other's characters, plus LENGTH_TOLERANCE.
MAX_LENGTH_RATIO = 3
LENGTH_TOLERANCE = 200
# A number for each name in a text: 0 for its speaker, 1 for its addressee, then others by first occurrence.
NamePattern = tuple[int, ...]


class PostAnalysis(NamedTuple):
    """The private data of a post, with its names resolved among the people present in its own window."""

    spans: list[PrivateSpan]
    person_ids: list[str]  # one for each name in `spans`
    name_pattern: NamePattern


EMPTY_ANALYSIS = PostAnalysis([], [], ())


class DistractorSampler:
    """A distractor names people in the same pattern as the true reply, so both can get the same tags."""

    def __init__(
        self,
        posts: Sequence[Post],
        participants: Participants,
        get_present_ids: Callable[[int], Set[str]],
        rng: StableRandom,
    ) -> None:
        """`get_present_ids` returns the people who take part near the post at an index."""
        self._posts = posts
        self._participants = participants
        self._get_present_ids = get_present_ids
        self._rng = rng
        self._lengths = array("i", (len(post.text) for post in posts))
        # Like the true replies, distractors have an addressee.
        indices = [index for index, post in enumerate(posts) if post.addressee]
        rng.shuffle(indices)
        indices.sort(key=self._lengths.__getitem__)
        self._index_by_rank = array("i", indices)
        self._rank_by_index = array("i", [0]) * len(posts)
        for rank, index in enumerate(indices):
            self._rank_by_index[index] = rank
        self._analyze_cached = lru_cache(maxsize=1 << 15)(self._analyze_post)

    def iter_distractors(self, reply_index: int) -> Iterator[int]:
        """Yield the indices of suitable posts, best first. Shorter and longer posts are equally likely."""
        first_direction = self._rng.choice((-1, 1))
        deferred_count = self._rng.randrange(NEIGHBOUR_COUNT)
        pattern = self._analyze_cached(reply_index).name_pattern
        predicates: list[Callable[[NamePattern], bool]] = [lambda other: other == pattern]
        if len(pattern) > 1:  # for a rare pattern, fall back to the same number of names
            predicates.append(lambda other: len(other) == len(pattern))
        for matches_pattern, direction in product(predicates, (first_direction, -first_direction)):
            indices = self._iter_matching_posts(reply_index, direction, matches_pattern)
            deferred_indices = list(islice(indices, deferred_count))
            yield from indices
            yield from deferred_indices

    def mask_candidates(
        self, reply_index: int, distractor_index: int, tags: Mapping[str, str]
    ) -> tuple[str, str]:
        """Return the true reply and the distractor. The names in both get the true reply's tags."""
        reply_tags = [tags.get(id, OUTSIDER) for id in self._analyze_cached(reply_index).person_ids]
        return self._mask_post(reply_index, reply_tags), self._mask_post(distractor_index, reply_tags)

    def _mask_post(self, index: int, name_tags: Sequence[str]) -> str:
        spans = self._analyze_cached(index).spans
        return self._participants.replace_spans(self._posts[index].text, spans, name_tags)

    def _iter_matching_posts(
        self, reply_index: int, direction: int, matches_pattern: Callable[[NamePattern], bool]
    ) -> Iterator[int]:
        """Yield longer posts if `direction` is 1 and shorter ones if it is -1, nearest in length first."""
        reply_length = self._lengths[reply_index]
        reply_key = self._compute_content_key(reply_index)
        reply_rank = self._rank_by_index[reply_index]
        if direction > 0:
            end_rank = min(reply_rank + MAX_RANK_DISTANCE, len(self._index_by_rank))
        else:
            end_rank = max(reply_rank - MAX_RANK_DISTANCE, -1)
        for rank in range(reply_rank + direction, end_rank, direction):
            index = self._index_by_rank[rank]
            length = self._lengths[index]
            if max(length, reply_length) > MAX_LENGTH_RATIO * min(length, reply_length) + LENGTH_TOLERANCE:
                return
            pattern = self._analyze_cached(index).name_pattern
            if matches_pattern(pattern) and self._compute_content_key(index) != reply_key:
                yield index

    def _compute_content_key(self, index: int) -> str:
        """Return a string that is equal for posts that would have the same masked text, ignoring case."""
        replacements = [(start, end, label) for start, end, label, _ in self._analyze_cached(index).spans]
        return replace_spans(self._posts[index].text, replacements).casefold()

    def _analyze_post(self, index: int) -> PostAnalysis:
        speaker, addressee, text = self._posts[index]
        if self._participants.masker.is_harmless(text):
            return EMPTY_ANALYSIS
        present = self._get_present_ids(index)
        spans = self._participants.masker.find_private_spans(text, present)
        person_ids = self._participants.resolve_names(text, spans, present)
        number_by_id = {speaker: 0, addressee: 1}
        name_pattern = tuple(number_by_id.setdefault(id, len(number_by_id)) for id in person_ids)
        return PostAnalysis(spans, person_ids, name_pattern)
