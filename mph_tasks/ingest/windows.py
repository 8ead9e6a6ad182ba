"""Selects the windows of an export that become items, and counts the others by reason."""

from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

from mph_tasks.core.conversation import OUTSIDER, Conversation, Turn, infer_addressee
from mph_tasks.core.tags import SPEAKER_TAGS
from mph_tasks.ingest.distractors import DistractorSampler
from mph_tasks.ingest.export import Export, Post
from mph_tasks.ingest.quotations import repeats_turn
from mph_tasks.utils.rng import StableRandom

SPEAKER_COUNTS = range(3, len(SPEAKER_TAGS) + 1)

SHORT_CONTEXT = "too near the conversation's start"
NO_ADDRESSEE = "no stated addressee"
TOO_FEW_SPEAKERS = "fewer than 3 speakers"
TOO_MANY_SPEAKERS = "more than 6 speakers"
NEW_SPEAKER = "the next speaker has not spoken"
SILENT_ADDRESSEE = "the addressee has not spoken"
OVERLAPPING = "overlaps a chosen window"
DUPLICATE = "repeats a chosen window"
REPEATED_TURN = "the reply repeats a turn of its window"
DISCONNECTED = "the graph is not connected"
NO_DISTRACTOR = "no distractor"
UNBALANCED = "would unbalance the addressees"
# Maps each filter, in order of application, to the change that would let more windows pass it.
REMEDY_BY_FILTER = {
    SHORT_CONTEXT: "a shorter --window",
    NO_ADDRESSEE: "--column for an addressee or a reply; a mention is @name, or name: or name,",
    TOO_FEW_SPEAKERS: "a longer --window, or conversations among more people",
    TOO_MANY_SPEAKERS: "a shorter --window",
    NEW_SPEAKER: "a longer --window",
    SILENT_ADDRESSEE: "a longer --window",
    OVERLAPPING: "--overlap",
    DUPLICATE: "more conversations",
    REPEATED_TURN: "more conversations",
    DISCONNECTED: "a longer --window",
    NO_DISTRACTOR: "more conversations",
    UNBALANCED: "--no-balance, or more conversations",
}


@dataclass(frozen=True)
class WindowConfig:
    """The fields are the `mph build` options of the same names."""

    window: int = 15
    seed: int = 0
    overlap: bool = False
    balance: bool = True

    def serialize(self) -> dict[str, int | bool]:
        """Return the `options` of a dataset's manifest."""
        return {"window": self.window, "seed": self.seed, "overlap": self.overlap, "balance": self.balance}


class Window(NamedTuple):
    reply_index: int
    distractor_index: int
    speaker_count: int


class WindowSampler:
    """A window is identified by the index in `posts` of its reply, which is the turn to predict."""

    def __init__(self, export: Export, config: WindowConfig) -> None:
        self.participants = export.participants
        self.config = config
        self.posts = list(chain.from_iterable(export.conversations))
        self.removed_counts = Counter[str]()  # windows, by filter
        # By speaker count: the index of each selected window's distractor, by the index of its reply.
        self.selected_windows: dict[int, dict[int, int]] = {
            speaker_count: {} for speaker_count in SPEAKER_COUNTS
        }
        self._parent_distances = array("i", chain.from_iterable(export.parent_distances))
        self._conversation_bounds = list(accumulate(map(len, export.conversations), initial=0))
        self._rng = StableRandom(config.seed)
        self._is_post_used = bytearray(len(self.posts))
        self._content_hashes: set[int] = set()
        self._distractors = DistractorSampler(self.posts, self.participants, self._get_present_ids, self._rng)
        self._select_windows(self._find_candidates())

    def iter_conversations(self, name: str, speaker_count: int) -> Iterator[Conversation]:
        """Yield the selected windows with `speaker_count` speakers, masked, for the dataset `name`."""
        for number, (index, distractor_index) in enumerate(
            sorted(self.selected_windows[speaker_count].items())
        ):
            start = self._get_window_start(index)
            context = self.posts[start:index]
            reply = self.posts[index]
            tags = assign_speaker_tags(context, reply.speaker)
            responses = self._distractors.mask_candidates(index, distractor_index, tags)
            gold = StableRandom(f"{self.config.seed} {index}").randrange(2)
            yield Conversation(
                id=f"{name}{speaker_count}-{number:04}",
                turns=self._create_turns(start, index, tags),
                next_speaker=SPEAKER_TAGS[0],
                addressee=tags[reply.addressee],
                responses=responses[::-1] if gold else responses,
                response=gold,
                source=str(self._get_conversation_index(index)),
            )

    def _create_turns(self, start: int, end: int, tags: Mapping[str, str]) -> tuple[Turn, ...]:
        """Return `posts[start:end]`, masked. A link to a post before `start` is dropped."""
        turns: list[Turn] = []
        for offset, (speaker_id, addressee_id, text) in enumerate(self.posts[start:end]):
            speaker = tags[speaker_id]
            addressee = tags.get(addressee_id, OUTSIDER) if addressee_id else infer_addressee(speaker, turns)
            distance = self._parent_distances[start + offset]
            reply_to = offset - distance if 0 < distance <= offset else None
            turns.append(
                Turn(speaker, addressee, not addressee_id, self.participants.mask_text(text, tags), reply_to)
            )
        return tuple(turns)

    def _get_conversation_index(self, index: int) -> int:
        return bisect_right(self._conversation_bounds, index) - 1

    def _get_window_start(self, index: int) -> int:
        conversation_start = self._conversation_bounds[self._get_conversation_index(index)]
        return max(conversation_start, index - self.config.window)

    def _get_context(self, index: int) -> list[Post]:
        return self.posts[self._get_window_start(index) : index]

    def _get_present_ids(self, index: int) -> set[str]:
        reply = self.posts[index]
        return {reply.speaker, reply.addressee, *[post.speaker for post in self._get_context(index)]}

    def _find_candidates(self) -> dict[int, list[list[int]]]:
        """Return queues of windows, by speaker count and then by the addressee's recency rank."""
        queues: dict[int, list[list[int]]] = {
            count: [[] for _ in range(count - 1)] for count in SPEAKER_COUNTS
        }
        speakers = [post.speaker for post in self.posts]
        window_length = self.config.window
        for start, end in pairwise(self._conversation_bounds):
            # A window is shorter than `window_length` only if its whole conversation is.
            first_index = start + window_length if end - start > window_length else start
            self.removed_counts[SHORT_CONTEXT] += first_index - start
            for index in range(first_index, end):
                speaker, addressee, _ = self.posts[index]
                if not addressee:
                    self.removed_counts[NO_ADDRESSEE] += 1
                    continue
                context_speakers = speakers[max(start, index - window_length) : index]
                by_recency = list(dict.fromkeys(reversed(context_speakers)))
                speaker_count = len(by_recency)
                if speaker_count < SPEAKER_COUNTS.start:
                    self.removed_counts[TOO_FEW_SPEAKERS] += 1
                elif speaker_count >= SPEAKER_COUNTS.stop:
                    self.removed_counts[TOO_MANY_SPEAKERS] += 1
                elif speaker not in by_recency:
                    self.removed_counts[NEW_SPEAKER] += 1
                elif addressee not in by_recency:
                    self.removed_counts[SILENT_ADDRESSEE] += 1
                else:
                    by_recency.remove(speaker)
                    queues[speaker_count][by_recency.index(addressee)].append(index)
        return queues

    def _select_windows(self, candidates: dict[int, list[list[int]]]) -> None:
        """In each round, a group of queues supplies one window from every queue, or else drops out."""
        if self.config.balance:
            groups = [sorted(queues, key=len) for queues in candidates.values()]
            for queue in chain.from_iterable(groups):
                self._rng.shuffle(queue)
        else:  # taking the earliest window first maximises the number of disjoint ones
            indices = [index for queues in candidates.values() for queue in queues for index in queue]
            groups = [[sorted(indices, reverse=True)]]
        active_groups = groups
        while active_groups:
            active_groups = [queues for queues in active_groups if self._select_round(queues)]
        for queue in chain.from_iterable(groups):
            for index in queue:
                self.removed_counts[OVERLAPPING if self._is_overlapping(index) else UNBALANCED] += 1

    def _select_round(self, queues: list[list[int]]) -> bool:
        """Select one window from each of `queues`. If one is exhausted, select none and return False."""
        windows: list[Window] = []
        for queue in queues:
            if not (window := self._pop_valid_window(queue)):
                for discarded_window in windows:
                    self._mark_posts(discarded_window.reply_index, is_used=False)
                self.removed_counts[UNBALANCED] += len(windows)
                return False
            self._mark_posts(window.reply_index, is_used=True)
            windows.append(window)
        for window in windows:
            self.selected_windows[window.speaker_count][window.reply_index] = window.distractor_index
        return True

    def _pop_valid_window(self, queue: list[int]) -> Window | None:
        while queue:
            index = queue.pop()
            if self._is_overlapping(index):
                self.removed_counts[OVERLAPPING] += 1
                continue
            context = self._get_context(index)
            reply = self.posts[index]
            tags = assign_speaker_tags(context, reply.speaker)
            texts = [post.text for post in context]
            content_hash = hash((*texts, reply.text, *[tags[post.speaker] for post in context]))
            if content_hash in self._content_hashes:
                self.removed_counts[DUPLICATE] += 1
            elif repeats_turn(reply.text, texts):
                self.removed_counts[REPEATED_TURN] += 1
            elif not _is_connected(context):
                self.removed_counts[DISCONNECTED] += 1
            elif (distractor_index := self._select_distractor(index, texts)) is None:
                self.removed_counts[NO_DISTRACTOR] += 1
            else:
                self._content_hashes.add(content_hash)
                return Window(index, distractor_index, len(tags))
        return None

    def _select_distractor(self, reply_index: int, context_texts: list[str]) -> int | None:
        """Skip the posts of the window and those just after it, which could be valid replies too."""
        for index in self._distractors.iter_distractors(reply_index):
            is_near = self._get_window_start(max(index, reply_index)) <= min(index, reply_index)
            if not is_near and not repeats_turn(self.posts[index].text, context_texts):
                return index
        return None

    def _is_overlapping(self, index: int) -> bool:
        if self.config.overlap:
            return False
        if self._is_post_used[index]:  # the usual case, which needs no search for the window's start
            return True
        return self._is_post_used.find(True, self._get_window_start(index), index) >= 0

    def _mark_posts(self, index: int, *, is_used: bool) -> None:
        start = self._get_window_start(index)
        self._is_post_used[start : index + 1] = bytes([is_used]) * (index + 1 - start)


def assign_speaker_tags(context: Sequence[Post], next_speaker: str) -> dict[str, str]:
    """Map `next_speaker`, then the other speakers by recency, to tags. Only the first six get one."""
    speakers = dict.fromkeys([next_speaker, *[post.speaker for post in reversed(context)]])
    return dict(zip(speakers, SPEAKER_TAGS, strict=False))


def _is_connected(context: Sequence[Post]) -> bool:
    """Return whether the speakers' interaction graph is connected, with `infer_addressee`'s edges."""
    components = {post.speaker: {post.speaker} for post in context}
    current_speaker = previous_speaker = ""
    for speaker, addressee, _ in context:
        if speaker != current_speaker:
            previous_speaker = current_speaker
            current_speaker = speaker
        component = components.get(addressee or previous_speaker)
        if component and component is not components[speaker]:
            component |= components[speaker]
            components.update(dict.fromkeys(component, component))
    return len(components[current_speaker]) == len(components)
