"""Counts and compares the words of messages, in scripts with spaces and without."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

_UNSPACED_SCRIPTS = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
# In a script without spaces, two characters count as a word. Unlike a term, a word includes punctuation.
_WORD_PATTERN = re.compile(rf"[{_UNSPACED_SCRIPTS}]{{1,2}}|[^\s{_UNSPACED_SCRIPTS}]+")
_TERM_PATTERN = re.compile(rf"[{_UNSPACED_SCRIPTS}]{{1,2}}|[^\W{_UNSPACED_SCRIPTS}]+")


def count_words(text: str) -> int:
    return len(_WORD_PATTERN.findall(text))


def extract_words(text: str, start_index: int, word_count: int) -> str:
    """Return the substring of `text` that spans `word_count` words, from the word at `start_index`."""
    matches = list(_WORD_PATTERN.finditer(text))[start_index : start_index + word_count]
    return text[matches[0].start() : matches[-1].end()] if matches else ""


def find_most_similar(
    candidates: Sequence[str], query_texts: Sequence[str], background_texts: Sequence[str] = ()
) -> int:
    """Return the index of the candidate with the highest TF-IDF cosine similarity to `query_texts`.

    Document frequencies are counted over the texts of all three arguments.
    """
    candidate_bags = list(map(_count_terms, candidates))
    query_bags = list(map(_count_terms, query_texts))
    bags = [*query_bags, *candidate_bags, *map(_count_terms, background_texts)]
    document_counts = Counter(term for bag in bags for term in bag)
    idf = {term: math.log((1 + len(bags)) / (1 + count)) + 1 for term, count in document_counts.items()}
    query_counts = Counter(term for bag in query_bags for term in bag.elements())

    def compute_similarity(bag: Counter[str]) -> float:
        dot_product = math.fsum(count * query_counts[term] * idf[term] ** 2 for term, count in bag.items())
        norm = math.hypot(*(count * idf[term] for term, count in bag.items()))
        return round(dot_product / (norm or 1), 9)  # the last bits vary by platform, and must not break a tie

    return candidate_bags.index(max(candidate_bags, key=compute_similarity))


@lru_cache(maxsize=256)  # the items of a stretch share their turns
def _count_terms(text: str) -> Counter[str]:
    return Counter(_TERM_PATTERN.findall(text.lower()))
