"""Reduces a reply to plain text, in which each mention of an option is one placeholder character.

So the rules need no knowledge of markup, or of whether the options are names, letters, or yes and no.
"""

import re
import unicodedata
from collections.abc import Sequence

# Option i is the private-use character PLAIN_OFFSET + i, or BOLD_OFFSET + i if it is emphasized.
PLAIN_OFFSET = 0xE000
BOLD_OFFSET = 0xE800
OPTION = "[\ue000-\uefff]"
BOLD_OPTION = "[\ue800-\uefff]"
YES_WORDS = ("yes", "はい")
NO_WORDS = ("no", "いいえ")

JSON_FIELD = re.compile(r'"([^"\n]{1,40})"\s*:\s*(?:"((?:[^"\\]|\\.)*)"|([\w.]+))')
ANSWER_KEY = re.compile(r"(?:final.?)?(?:answer|choice|option|letter)|回答|答え", re.IGNORECASE)
EXPLANATION_KEY = re.compile(
    r"reason|expla|justif|rationale|analys|thought|evidence|note|why|question|text|message|confid|alternat|"
    r"runner|second|reject|rule|sender|from|quote|ing.to|reply.to|report|mention|理由|根拠",
    re.IGNORECASE,
)
BOXED = re.compile(r"\\boxed\s*\{((?:[^{}]|\{[^{}]*\})*)\}|<answer>(.*?)</answer>", re.DOTALL)
MARKUP = re.compile(
    r"\\(?:text|math)\w*|\\[()\[\]]|</?\w+>|```\w*|[`#{}$@]|^[ \t]*(?:[-•*] |\d+[.)] |>+)", re.MULTILINE
)
QUOTATION = re.compile(r'"([^"\n]*)"|「([^「」\n]*)」|『([^『』\n]*)』')
EMPHASIS = re.compile(r"(\*{1,3}|__)([^*\n]+?)\1")
OPTION_PREFIX = re.compile(
    rf"\b(?:option|choice|letter|message) (?=\(?{OPTION})|選択肢 ?(?=\(?{OPTION})", re.I
)
# An option, then its own text or a translation: `B. some text`, `B ("some text")`.
REPEATED_OPTION = re.compile(rf"({OPTION})(?:[.:,]? *[-–—]? *\1|[.]? *\(\1[.?!]?\))")
BRACKETED_OPTION = re.compile(rf"[(\[']({OPTION})[)\]']|(?<=^)({OPTION})\)", re.MULTILINE)
# At the start of a sentence, "A" is the article unless a verb or a conjunction follows.
ARTICLE = re.compile(
    r"(?:^|(?<=[.!?:] )|(?<=[*(]))A (?!(?:[a-z]+[^su\W]s|is|was|has|does|did|and|or|it|\w+n't|would|could|"
    r"can|will|might|may|best|also|only|directly|clearly|looked|seemed|because|since|as|over)\b)(?=[a-z])",
    re.MULTILINE,
)
YES_NO_END = (
    r"(?=\s*(?:[^\w\s'-]|-\s|$)| (?:it|this|that|the|I|because|since|as|here|or|and|if)\b|です|と|で)"
)


def get_option_index(placeholder: str) -> int:
    return (ord(placeholder) - PLAIN_OFFSET) % (BOLD_OFFSET - PLAIN_OFFSET)


def find_options(marked_text: str) -> set[int]:
    return set(map(get_option_index, re.findall(OPTION, marked_text)))


class AnswerOptions:
    def __init__(self, answers: Sequence[str], option_texts: Sequence[str]) -> None:
        self.answers = answers
        self.are_letters = bool(option_texts)
        self.are_yes_no = answers[0] in (*YES_WORDS, *NO_WORDS)
        self._option_texts = [_normalize_text(text) for text in option_texts]

    def get_yes_no_index(self, *, is_yes: bool) -> int:
        return next(index for index, answer in enumerate(self.answers) if (answer in YES_WORDS) == is_yes)

    def mark_mentions(self, reply_text: str) -> str:
        text = _flatten_json(re.sub(OPTION, "", _normalize_text(reply_text)))
        text = BOXED.sub(lambda match: f"\nFinal answer: {(match[1] or match[2] or '').strip()}\n", text)
        text = MARKUP.sub("", self._mark_option_texts(text))
        text = QUOTATION.sub(self._reduce_quotation, self._mark_answers(text))
        text = _reduce_options(EMPHASIS.sub(_mark_emphasis, _reduce_options(text)).replace("*", ""))
        return "\n".join(filter(None, map(str.strip, text.splitlines())))

    def _mark_option_texts(self, text: str) -> str:
        """Mark each quotation, with or without the speaker, of a text that only one option has."""
        forms = [
            (form.rstrip(".?!。"), index)
            for index, option_text in enumerate(self._option_texts)
            for form in dict.fromkeys([option_text, option_text.partition(": ")[2]])
            if len(form.split()) > 2 or form == option_text or (len(form) > 6 and not form.isascii())
        ]
        for form, index in sorted(forms, key=lambda pair: -len(pair[0])):
            if len(form) > 3 and all(other_index == index for other, other_index in forms if other == form):
                pattern = rf"(?<![A-Za-z]){re.escape(form)}(?![A-Za-z])\??"
                text = re.sub(pattern, chr(PLAIN_OFFSET + index), text, flags=re.IGNORECASE)
        return text

    def _mark_answers(self, text: str) -> str:
        if self.are_letters:
            text = ARTICLE.sub("a ", text)
        for index, answer in sorted(enumerate(self.answers), key=lambda pair: -len(pair[1])):
            text = re.sub(self._build_pattern(answer), chr(PLAIN_OFFSET + index), text, flags=re.MULTILINE)
        return text

    def _build_pattern(self, answer: str) -> str:
        if self.are_yes_no:
            english, japanese = YES_WORDS if answer in YES_WORDS else NO_WORDS
            return rf"(?:(?i:(?<![A-Za-z-]){english})|(?<!と){japanese}){YES_NO_END}"
        escaped = re.escape(answer)
        if not answer.isascii():
            return rf"{escaped}(?:さん|氏)?"
        # In lower case, a name or a letter may be an ordinary word, unless it stands alone.
        lower_case = rf"(?:^|(?<=[:(*])|(?<=: )|(?<= is )){escaped.lower()}(?=[.)*]*$)"
        return rf"(?<![A-Za-z0-9'])(?:{escaped}|{escaped.upper()})(?![A-Za-z0-9])|{lower_case}"

    def _reduce_quotation(self, match: re.Match[str]) -> str:
        """Keep a quoted option. Discard any other quotation, since it is the chat's text and not a claim."""
        content = _reduce_options("".join(filter(None, match.groups()))).replace("*", "").strip()
        if re.fullmatch(rf"{OPTION}[.,!。]?", content):
            return content.rstrip("。")
        ends_sentence = content.endswith((".", "!", "?")) and match.string[match.end() :][:2].istitle()
        return '"".' if ends_sentence else '""'


def _normalize_text(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(str.maketrans("\u2019\u201c\u201d", '\'""'))


def _flatten_json(text: str) -> str:
    """Turn the fields of a JSON object, other than its explanations, into one `Answer:` line."""
    start = text.find("{")
    end = text.rfind("}")
    fields = JSON_FIELD.findall(text, start, end + 1) if 0 <= start < end else []
    values = [string or literal for key, string, literal in fields if ANSWER_KEY.fullmatch(key)] or [
        string or literal for key, string, literal in fields if not EXPLANATION_KEY.search(key)
    ]
    return f"{text[:start]}\nAnswer: {' or '.join(values)}\n{text[end + 1 :]}" if fields else text


def _reduce_options(text: str) -> str:
    text = OPTION_PREFIX.sub("", text)
    return REPEATED_OPTION.sub(r"\1", BRACKETED_OPTION.sub(lambda match: match[1] or match[2], text))


def _mark_emphasis(match: re.Match[str]) -> str:
    if option := re.fullmatch(rf"({OPTION})([.!,。]?)", match[2].strip()):
        return chr(BOLD_OFFSET + get_option_index(option[1])) + option[2]
    return match[2]
