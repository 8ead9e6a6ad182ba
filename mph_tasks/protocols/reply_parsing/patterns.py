"""The English and Japanese wordings that the rules look for, in text from `AnswerOptions.mark_mentions`."""

import re

from mph_tasks.protocols.reply_parsing.mentions import OPTION


def _compile_any(*alternatives: str) -> re.Pattern[str]:
    """In `alternatives`, § stands for any option, which also counts as a word character."""
    pattern = "|".join(alternatives).replace("§", OPTION).replace(r"\W", rf"[^\w{OPTION[1:-1]}]")
    return re.compile(pattern, re.IGNORECASE | re.MULTILINE)


_HEDGE = (
    r"(?:(?:most |more |very |quite )?(?:likely|probably)|almost certainly|clearly|definitely|actually|"
    r"indeed|obviously|certainly|therefore|simply|just|still|おそらく)"
)
_FILLER = rf"(?:[ ,:→]|{_HEDGE}|a (?=§)|to (?=§))*+"
_ANSWER = "answer|choice|option|pick|guess|verdict|conclusion|prediction|result|response|reply|letter|match"
_ROLE = (
    rf"(?:{_ANSWER}|addressee|recipient|speaker|author|writer|sender|responder|owner|candidate|person|one)"
)
_BEST = (
    r"(?:best|better|most|more|likel\w+|natural\w*|correct|right|only|clos\w+|strong\w*|obvious|logical|"
    r"plausible)"
)
_FUTURE = rf"(?:will|'ll|would|is going to|is likely to|likely|probably)(?: {_HEDGE})?(?: be)?"
_THEREFORE = r"(?:so|thus|hence|therefore|overall|in (?:short|conclusion|summary)|したがって|よって|つまり)"

# Sentence structure

SENTENCE_END = _compile_any(r"(?<=[.!?]) +", r"(?<=。)", r"\n")
CLAUSE_END = _compile_any(
    r"[;、]|, |: (?=\S+ \S)| [-–—→] ?|—|[()]",
    r" (?=(?:but|because|since|although|though|while|whereas|rather than|instead of|over|so) )",
)
SUBORDINATE_CLAUSE = _compile_any(
    r"^(?:because|since|as|although|though|while|whereas|given|rather|instead|over|with)\b"
)
EXPLANATION_START = _compile_any(r",? (?:because|since|as|though|although) ")
CONCLUSION = _compile_any(
    rf"\b{_THEREFORE}\b|したがって|よって", r"\bi\.e\b|\b(?:that|which|this) (?:leaves|means|makes|shows)\b"
)
# What precedes the choice itself, and may list the options: "Between A and B, ".
PREAMBLE = _compile_any(
    r"\A.*, so[ :]", r"\A(?:between|of|out of|among) (?:§,? |and |or )*§,", r"\A.*(?:なら|では|比べると)、"
)
LIST_ITEM = _compile_any(r"§(?:[.:] \S| [-–—]|\W*$)")
INLINE_LIST_ITEM = _compile_any(r"(?:^|(?<=[.;] ))(§)(?::| [-–—]) ")

# Forms that give an answer

MARKER = _compile_any(
    r"(?:\b(?:the|my|final|correct|best|right)(?: \w+){0,2} (?:answer|choice|pick|guess)|^\W{0,9}answer)"
    rf"(?: here)? (?:is|would be|will be|must be|should be){_FILLER}\n?§",
    rf"(?:\banswer|(?:^|(?<=[.!] ))\W{{0,9}}(?:\w+ ){{0,2}}(?:{_ANSWER}|decision))"
    rf" ?(?:[:=–—-]\n?|\n){_FILLER}§",
    rf"(?:答え|回答|正解|結論|判断|予想) ?[:は】\n][、 \n]?{_FILLER}§",
)
# What may follow a marked option. "The answer is Anna's friend" gives none.
MARKER_END = _compile_any(r"'s\W*$|\s*(?:[^\w\s']|$)| (?:because|since|as|or|and|here)\b|[^\x00-\x7f]")
ISOLATED_OPTION = _compile_any(
    rf"\A(?:{_THEREFORE}|and )?{_FILLER}§(?:'s|です|でしょう| it is)?(?:(?!\?)\W)*\Z"
)
LABELED = _compile_any(rf"\A(?:[\w']++ ?){{1,3}}+ ?(?::|→|->|=){_FILLER}§\W*\Z")  # "Recipient: Anna"
OPENING = _compile_any(rf"\A{_FILLER}§(?: ?[,;:(、–—]| - | (?:because|since|it|this|that|the|I)\b)")
# Stricter, because "Anna: hello" and "Anna, can you help" continue the chat.
NAME_OPENING = _compile_any(
    rf"\A{_FILLER}§(?:'s)?(?: did\W*$| [-–—] ?|—| ?\([^()]*\)\W*$| (?:because|since)\b|"
    rf", (?:because|since|as|who|given|the|based|though|although|not|\w+ing|{_HEDGE})\b)"
)
SHORT_ASSERTION = _compile_any(rf"\A(?:I think )?it(?:'s| is| was){_FILLER}§[.!]\Z")
ASSERTION = _compile_any(
    # "I would choose A"
    r"\b(?:choose|pick|say|select|go(?:ing)? (?:with|for)|lean(?:ing)?(?: towards?)?|predict|expect|guess|"
    r"bet on|vote|opt for|means|settle on|favou?rs?|in favou?r of|I(?:'d| would| will|'ll)? answer|leaves|"
    rf"points? to|corresponds to|money is on)(?: it's)?{_FILLER}(§)(?!'s)",
    # "The author is Anna"
    rf"(?:\b(?:is|was|be|be for|be to)|\b(?:it|that)'s|^{_THEREFORE}|:)(?: {_HEDGE})?,? (?:a )?(§)"
    r"(?:'s(?: turn)?| here| than §)?\W*$",
    rf"\bit(?:'s| is| was) (?:{_HEDGE} )?(§)(?:'s \w+)? (?:who|whose|that)\b",
    # "He will reply to Anna". If the subject is an option too, either may be the answer.
    rf"(?:(§)(?: is)? )?\b{_FUTURE} (?:address|answer|repl[yi]|respond|writ|direct|go|send|sent|aim)\w*"
    r"(?: back| it| next)?(?: to| at| towards?)? (§)",
    r"\b(?:(?:written|said|sent|posted) by|belongs to|comes? from|came from|owes an? \w+ to) (§)",
    # "Anna is the most likely"
    rf"(§)(?: {_HEDGE})? (?:is|was|seems|appears|looks|would be|must be|should be|remains)(?: like| to be)?"
    rf"(?: {_HEDGE})?(?: the| a| my| far| much)* "
    rf"(?:{_BEST}|next|intended|message|{_ROLE}\b|waiting(?! on| for the)|going to|who\b)",
    r"(§) (?:\w+ly |best )?(?:fits|makes (?:\w+ ){0,2}sense|follows|comes next|wins|it is)",
    rf"(§) (?:{_FUTURE} (?:\w+ ){{0,3}}|(?:writes|speaks|goes|sends) (?:the )?)next\b",
    rf"\bmakes (§) the {_BEST}",
    r"(§)(?:宛て)?(?:です|でしょう|だ?と(?:思|考)|にな(?:り|る)|(?:のほう|の方)が|が正し|を選)",
    r"(§)(?:\w{0,6}可能性が(?:最も|一番)?高|が(?:最も|もっとも|より|一番)?(?:適切|自然|正解|妥当|有力))",
)
# Statements that answer one of the questions in its own words, but could also be a step of reasoning.
NAME_STATEMENT = _compile_any(
    r"^it(?:'s| is| was) (§)'s \w+\W*$",
    r"のは(§)\w{0,8}です",
    r"^(?:I (?:think|believe) |it (?:looks like|seems|appears) (?:that )?)?(§) (?:wrote|said) "
    r'(?:it|that|this|those|the|"")',
    r"(§)(?:'s \w+(?: \w+)? is (?:the one that(?:'s| is) )?broken| has (?:the|a) broken)",
    r"^(§) (?:(?!§).)* still waiting",
    rf"^{_THEREFORE},? (§) {_FUTURE} ",
    r"\b(?:addressed|directed) (?:to|at) (§)\W*$",
)
LETTER_STATEMENT = _compile_any(
    r"\b(?:answers|answering|respon(?:ds|ding|se) to|repl(?:ies|ying|y) to|follows up on|refers to|matches)"
    r"(?: [\w']+){0,8}:? (§)",
    r"\b(?:writes?|says?|reply with|respond with|only):? (§)",
)
APPOSITION = _compile_any(r"^(§)[.!]$")  # "The first one, A."
ADDRESSED_TO_ME = _compile_any(
    r"^(?:so )?(?:it|this|that|the (?:last )?message)(?: is|'s)(n't| not)? (?:\w+ly )?"
    r"(?:(?:meant|intended|directed|addressed|aimed) )?(?:for|at|to) me\b"
)

# Forms that speak against an answer

ALTERNATIVE = _compile_any(
    rf"§(?:'s)?,? ?\(?(?:or|/|か|または|もしくは) ?(?:maybe |perhaps |possibly |else )?{_FILLER}§",
    r"§(?:, ?| ?& ?|,? and |と|、)§(?=\s*(?:[.,!。、]|$|です|の|and |or |are |both ))",
    r"\A§ and §",
)
CONDITION = _compile_any(r"§,? (?:if|unless) |\botherwise\b")
UNDECIDED = _compile_any(
    r"\b(?:either|equally|otherwise|depend(?:s|ing)|toss.up|tie|(?<!considering )both|any of)\b",
    r"\b(?:any\w*|every\w+|all) (?:but|except)\b|\bother than\b",
    r"\bso (?:is|does|did|has|was|do|are)\b|どちらか|どちらも",
)
# An answer that is only supposed: "If we ignore that, the answer is A", "The obvious answer is A".
SUPPOSITION = _compile_any(r"\b(?:if|unless|obvious|naive|easy|intuitive)\b")
SELF_CORRECTION = _compile_any(
    r"\b(?:wait|actually|correction|on second thought|on reflection|or maybe|scratch that)\b"
)
NEGATION = _compile_any(
    r"\b(?:not|no|never|neither|nor|none|nobody|nothing|cannot|unable|unclear|unsure|whether|if|unless)\b|n't",
    r"\b(?:unlikely|unrelated|irrelevant|wrong|incorrect|off.topic|doubt\w*|least|less|worst)\b",
    r"\b(?:rule[ds]? out|eliminat\w+|exclud\w+|could|might|may|also|possibl[ey]|another|alternativ\w+)\b",
    r"\b(?:initial(?:ly)?|at first|first thought|tempting|runner.up|second(?! (?:option|one)))\b",
    "ない|なく|ません|ず|可能性も|低い|かもしれ|不自然|不適切",
)
# A clause that retells the chat, such as "The last speaker is Anna", is no claim about the answer.
RETELLING = _compile_any(
    r"\b(?:last|latest|previous|most recent|first|other) (?:speaker|sender|person|one to|participant)",
    r"\b(?:last|latest|previous|most recent|final) (?:message|line) "
    r"(?:(?:is|was) (?:written|sent|posted|from|by)|c[oa]me)",
    r"\b(?:spoke|wrote|speaking) (?:last|first|most)|\bwho (?:just|last|asked (?:about|for))\b",
)
# What follows a letter in a list of verdicts: "A: unrelated".
REJECTION = _compile_any(
    r"^\W*(?:is )?(?:unlikely|unrelated|wrong|incorrect|irrelevant|off.topic|not|no\b|already)"
)
DISMISSAL = _compile_any(
    r"\b(?:already|has left|offline|answered|resolved|fine|only|merely|just)\b(?! §)|済み|だけ|もあり"
)
ABSTENTION = _compile_any(
    r"\b(?:nobody|no one|none|neither|unclear|ambiguous|someone else)\b",
    r"\b(?:can(?:no|')t|hard to|impossible to|unable to) (?:tell|say|determine|decide)",
    r"(?:not|n't) (?:sure|clear|enough|know|him|her|it|that)\b",
    "分かり|わかり|判断でき|特定でき",
)
# A continuation of the chat, or an answer that names someone who is no option.
NOT_ABOUT_AN_OPTION = _compile_any(
    r"^(?:§|(?-i:[A-Z]\w+)) to (?:§|\w+): |^§[:,、] ?\S|answer is §'s \w|§'s \w+'s",
    r"(?:not|n't) (?:one of|among|listed)",
    r"\b(?:you|your|thanks|thank|hi|hello|hey|please|sorry|let's)\b|ありがとう|ください|お願い",
    r"(?-i:^[A-Z][a-z]+(?:, who|[.!]$)|\b(?:is|was|be|it's|to|at|by) [A-Z][a-z]+(?:[.!,]|$))",
)
