"""Finding where a free reply states its answer. `naming.py` goes on from there to a choice. Neither guesses."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

import regex

from zoo.data.corrections import CORRECTION, corrected, correction_after
from zoo.data.latex import without_latex

# Without one of these a reply is a plain answer, as nearly all are.
_MARKED = re.compile(r"answer|答案|boxed|[<\[◁]/?(?:think|conclusion|\|)")
# Of gpt-oss's channels, all but the final one are thinking.
_THINKING = re.compile(
    r"[<\[◁](/?)think(?:ing)?[>\]▷]|<\|channel\|>(final\b(?:(?:[^<]|<\|constrain){0,40}<\|message\|>)?)?", re.IGNORECASE
)
_CONTROL_TOKEN = re.compile(r"<\|\w+\|>")
# Braces nest only so deep, so that a reply which opens them for ever is read in linear time.
_BALANCED = reduce(lambda inner, _: rf"(?:[^{{}}]++|\{{{inner}\}})*+", range(8), "")
_STYLED = re.compile(rf"\\(?:text\w*|math\w+)\s*\{{({_BALANCED})\}}")
_ENCLOSED = regex.compile(
    rf"\\boxed\s*\{{(?P<said>{_BALANCED})\}}"
    r"|<(?P<tag>(?:final_?)?answer|conclusion)>(?P<said>(?:(?!</?(?P=tag)>).)*+)"
    r"|<\|begin_of_box\|>(?P<said>(?:(?!<\|).)*+)"
    r"""|(?P<key>["'])(?:\w+[ _])?answer(?P=key)\s*:\s*"""
    r"""(?:(?P<quoted>"(?:[^"\\]|\\.)*+")|'(?P<said>[^']*+)'|(?P<said>\[[^\[\]]*+\]|[^,}\n]*+))""",
    regex.IGNORECASE | regex.DOTALL,
)
_LABEL = (
    r"(?<![a-z])answer(?:\s?\(\w+\))?[*_ ]*+(?:[:：]|(?<= )[=–—-] )|答案[*_ ]*+(?:[是为][:：]?|[:：])"
    r"|^[#*_ ]*+(?:final )?answer[*_ \r]*+(?=\n)"  # a heading
)
# "The answer to this question is", but not "I cannot answer, as it is" or "the answer is based on".
_PHRASE = (
    r"(?:^|(?<=[.,*] ?)|\b(?:the|my|our|final|correct) (?:[\w-]+ ){0,3})answer[*_]*+"
    r"""(?: (?:to|for|from|of|in|among|based|that|here)\b(?:"[^"\n]*+"|[^.:\n"]){0,80}?)?"""
    r" (?:is|(?:would|should|must|will|seems to|appears to) be)\b(?! not\b| \w+ed (?:on|by|from|to|in|using)\b)"
    r"[*_]*+(?:,? (?:therefore|thus|then|most likely|likely|probably|clearly)\b,?)? ?:?"
)
_LEAD = regex.compile(rf"(?P<label>{_LABEL})|{_PHRASE}", regex.IGNORECASE | regex.MULTILINE)
WRONG_ANSWER = r"\b(?:wrong|incorrect) answers?\b"
_CONDITION = re.compile(r"\b(?:if|unless|otherwise)\b|^\W*(?:had|were)\b", re.IGNORECASE)
_PAST = re.compile(r"\b(?:had|were|was|did|otherwise)(?:n't)?\b", re.IGNORECASE)
_ANNOUNCED = re.compile(r"(?:as follows|the following|(?:as )?(?:\w+ )?below(?=[:.]))[*_]*+(?:[:.][*_]*+(?=\s)|(?=\n))")
_BOLD_LINE = re.compile(r"^\*\*[^*\n]+\*\*\.?$", re.MULTILINE)
_ALTERNATIVE = re.compile(r"(?:\\[()]|[\s$])*+(,|or|and)(?:\\[()]|[\s$])*+")
_BLANK = re.compile(r"(?:\s|[*_]++(?=\s|$)|```\w*+)*+")
_DISPLAYED = re.compile(r"\\\[.*?\\\]|\$\$.*?\$\$", re.DOTALL)
_WRAPPED = re.compile(
    r"""(\*{1,3}|__|`+|\$\$?|")((?:\\\$|(?!\1).)++)\1|\\\(((?:(?!\\\)).)+)\\\)|\\\[(.+)\\\]""", re.DOTALL
)
_EMPHASISED = re.compile(r"\*\*([^*]+)\*\*(?![^.]*\*\*)")
_LEFT_OPEN = re.compile(r"(?<=\S)\*\*(?!\w)|\s*\\\]$")
# An initial, or a capitalised word without a vowel, is an abbreviation: J. M. W. Turner, St. Louis.
SENTENCE_END = regex.compile(
    r"(?<!\b\p{Lu}[b-df-hj-np-tv-xz]{0,2})[.!?](?=[*_]*+\s++[*(]*\p{Lu})|\.(?= (?:I|It|The|This)[ '’])|。"
)
_REASON = re.compile(r",? because\b|, (?:since|as|which|(?:and |but )?not)\b")
# Brackets stay where they may be a part of the answer, its scale or a rival to it: f (x), 5 (in millions), 5 (or 6).
_REMARK = re.compile(r"(?<=\S) \((?![^()]*\b(?:or|maybe|perhaps|possibly|probably)\b|in )[a-z]{2,} \w[^()]*\)$")
_EMOJI = regex.compile(r"(?<=\S)(?: ?(?![❌❎❓❔🚫👎])[\p{Emoji_Presentation}✓✔☑]\ufe0f?){1,9}$")
CONCLUDING = re.compile(
    r"\b(?:therefore|thus|hence|so|overall|conclusion|summary|final|wait|actually)\b", re.IGNORECASE
)
_LONGEST = 1000
_MOST_STATEMENTS = 20


class Statement(NamedTuple):
    """One place at which a reply states an answer."""

    start: int
    said: str
    enclosed: bool
    """Whether the reply marks where the answer ends. Otherwise `said` runs to the end of the line."""
    firm: bool
    """Whether it can be nothing but an answer, as a box or a line "Answer:" can. A turn of phrase may be chance."""
    concludes: bool = False
    """Whether it is introduced as a conclusion or a correction."""
    conditional: bool = False
    """Whether it holds only under a condition: "If you mean the left one, the answer is D"."""
    unreal: bool = False
    """Whether that condition is contrary to fact: "If it had a tail, the answer would be D"."""


def final_answer(reply: str) -> str:
    """Return the text of a free reply's final answer, or the reply itself if it is a plain answer.

    The result is empty if the reply stops before it answers, or takes its answer back and gives no clear new one. No
    rule guesses. The rules for prose know English; boxes, tags and JSON work in any language.

    - A reply that states no answer stays as it is.
        `Two dogs.` gives `Two dogs.`
    - Thinking is dropped, as is any of gpt-oss's channels but the final one.
        `<think>Three?</think>Two` gives `Two`
    - The last stated answer counts: in `\\boxed{}`, `<answer>` or JSON, or after "Answer:" or "the answer is". Its
      Markdown and LaTeX wrapping go, and so does any reason, remark or emoji after it.
        `Answer: 5. Wait, the answer is **6**.` gives `6`
        `The answer is 6, not 5.` gives `6`
        `Answer: 6 (the top row)` gives `6`
    - LaTeX that only typesets a value is spelt plainly. Any other formula stays.
        `\\boxed{\\frac{1}{2}}` gives `1/2`
    - "As follows" announces the one line after it, or else a closing line that alone is bold.
        `The answer is as follows: 12` gives `12`
    - A correction, such as "Wait," or "Actually", withdraws the answer. It must end by repeating it, or by stating a
      choice, a number, yes or no in its place.
        `The answer is 5. Wait, I missed two. So there are 7.` gives `7`
    - What would be so if the facts were different is no answer. Under any other condition, an answer must agree with
      the rest.
        `The answer is 4. If toys were counted, the answer would be 5.` gives `4`

    Scoring reads every reply in this way, and adds rules that need the question. A reply is scored whole, less its
    thinking, where a reference is prose: over 20 words, or itself stating an answer. LaTeX or a remark that spells the
    reference is kept. With choices, here cat, dog and hen, three more rules are tried on the stated answer, and failing
    that on the whole reply:

    - It is a choice's text, once normalised.
        `Dog.` names dog
        `fox` names nothing
    - It opens with one letter, which the rest does not contradict.
        `(b)` names dog
        `B. It barks.` names dog
        `A, B` names nothing
        `B. cat` names nothing
    - It mentions one choice. Of several, its last conclusion counts, or else the one that its first or last sentence
      asserts. A denial or a question is no mention. A reply that says "none of the options" must still pick one
      outright.
        `It is not a cat but a dog.` names dog
        `It is too big for (A). So it is (B).` names dog
        `A cat or a dog` names nothing
        `It lacks vitamin B.` names nothing

    Where the choices are themselves letters, as labels in a diagram are, `A` is read as most of the other replies are,
    and a note says how. A reply that gives or names nothing is unanswered: metrics see it as empty.
    """
    if not _MARKED.search(reply.lower()):
        return reply
    text = after_thinking(reply)
    if not (found := [each for each in statements(text) if not each.unreal]):
        return reply if (text := _CONTROL_TOKEN.sub("", text).strip()) == reply.strip() else text
    # "The answer is clear from its whiskers" does not displace "Answer: cat".
    for statement in sorted(found, key=lambda each: (each.firm or each.concludes, each.start), reverse=True):
        if said := _value(statement):
            if statement.conditional and {_value(each) for each in found} - {said, ""}:
                return ""
            said = final_answer(said) if len(said) < min(len(text), _LONGEST // 4) else said
            return corrected(said, later) if (later := correction_of(statement, text)) else said
    return ""


def correction_of(statement: Statement, text: str) -> str:
    """Return the part of a text that corrects a statement, or nothing. The other fields of a record correct nothing."""
    return "" if statement.enclosed and text.endswith(("}", "```")) else correction_after(text, statement.start)


def after_thinking(reply: str) -> str:
    """Return what follows a reply's thinking, which is nothing if that never ends."""
    start, end = 0, None
    for tag in _THINKING.finditer(reply):
        start, end = (tag.end(), None) if tag[1] or tag[2] else (start, tag.start() if end is None else end)
    return reply[start:end].strip()


def statements(text: str) -> list[Statement]:
    """List a text's statements of an answer, in order. Of two that nest, the inner one comes last."""
    found = sorted([*_enclosed(text), *_led(text)])[-_MOST_STATEMENTS:] if _MARKED.search(text.lower()) else []
    turn = CORRECTION.search(text, found[0].start + 1) if found else None
    return [each._replace(concludes=True) if turn and each.start >= turn.start() else each for each in found]


def is_unreal(sentence: str) -> bool:
    """Say whether a sentence tells what would be so if the facts were different."""
    return "would" in sentence and bool(_CONDITION.search(sentence) and _PAST.search(sentence))


def unstyled(text: str) -> str:
    """Drop LaTeX's changes of font, and a chat template's control tokens."""
    return _CONTROL_TOKEN.sub("", _STYLED.sub(r"\1", _STYLED.sub(r"\1", text)))


def _enclosed(text: str, offset: int = 0) -> Iterator[Statement]:
    end, before = 0, ""
    for found in _ENCLOSED.finditer(text):
        said = (_decoded(found["quoted"]) if found["quoted"] else found["said"]).strip()
        if found["key"] and not found["quoted"] and said == "null":
            said = ""
        if before and said != before and (joint := _ALTERNATIVE.fullmatch(text, end, found.start())):
            # To take the last of `\boxed{A} or \boxed{B}` would be a guess.
            said = f"{before}{' ' * joint[1].isalpha()}{joint[1]} {said}"[:_LONGEST]
        end, before = found.end(), said
        yield Statement(offset + found.start(), unstyled(said)[:_LONGEST], enclosed=True, firm=True)
        if found["tag"]:
            yield from _enclosed(found["said"].replace("<", " "), offset + found.start("said"))


def _led(text: str) -> Iterator[Statement]:
    for lead in [*_LEAD.finditer(text)][-_MOST_STATEMENTS:]:
        # An answer that opens on a line of its own has the paragraph.
        rest = text[lead.end() : lead.end() + _LONGEST].replace("\r", "")
        blank = _BLANK.match(rest)[0]  # type: ignore[index]
        rest = rest[len(blank) :]
        said = shown[0] if (shown := _DISPLAYED.match(rest)) else rest.partition("\n\n" if "\n" in blank else "\n")[0]
        if announced := _ANNOUNCED.match(rest):
            said = _set_apart(text[lead.end() :].replace("\r", "")[len(blank) + announced.end() :].strip())
        if (announced and not said) or re.search(WRONG_ANSWER, text[max(0, lead.start() - 10) : lead.end()].lower()):
            continue
        opening = text[max(0, lead.start() - 40) : lead.start()].rpartition("\n")[2].rpartition(". ")[2]
        firm = bool(lead["label"]) and len(re.findall(r"[^\W\d]+", opening)) <= 2
        said, concludes = unstyled(_until_closed(said, opening)).strip(), CONCLUDING.search(opening + lead[0])
        before = re.split(r"[.!?][*_]*\s|\n", text[max(0, lead.start() - 300) : lead.start()])[-1]
        sentence = before + lead[0] + re.split(r"[.!?]\s|\n|\bbecause\b", said)[0]
        conditional = not lead["label"] and bool(_CONDITION.search(sentence))
        unreal = conditional and "would" in lead[0] and is_unreal(sentence)
        yield Statement(lead.start(), said, False, firm, bool(concludes), conditional, unreal)


def _set_apart(body: str) -> str:
    """Return the answer in what "as follows" announces: its only line, or else its only bold line if that ends it."""
    bold = _BOLD_LINE.findall(body)
    return (body if "\n" not in body else bold[0] if len(bold) == 1 and body.endswith(bold[0]) else "")[:_LONGEST]


def _until_closed(said: str, opening: str) -> str:
    """Cut a statement where the braces, tag or string that it stands in close, as in `\\text{Answer: } B`."""
    said, depth = re.split(r"</\w+>|```", said)[0], 0
    if opening.count('"') % 2:
        said = said.partition('"')[0]
    for brace in re.finditer(r"[{}]", said):
        if (depth := depth + (1 if brace[0] == "{" else -1)) < 0:
            return said[: brace.start()].strip() or _until_closed(said[brace.end() :].lstrip("} "), "")
    return said


def _decoded(quoted: str) -> str:
    with suppress(ValueError):
        return str(json.loads(quoted))
    return quoted[1:-1]


def _value(statement: Statement) -> str:
    return without_latex(_unwrapped(statement.said if statement.enclosed else _first_sentence(statement.said)))


def _first_sentence(said: str) -> str:
    if emphasised := _EMPHASISED.match(said):
        return emphasised[1]
    said = _REASON.split(SENTENCE_END.split(said, maxsplit=1)[0])[0].strip()
    if not said.startswith("\\[") and said.count("**") < 2:
        said = _LEFT_OPEN.split(said)[0]
    if not re.search(r"\w", said):  # an emoji may be the answer
        return said.removesuffix(".")
    said = _EMOJI.sub("", said)
    said = said if re.search(r"\.[^\W\d]?\.$", said) else said.removesuffix(".")
    return _REMARK.sub("", _EMOJI.sub("", said))


def _unwrapped(said: str) -> str:
    while wrapped := _WRAPPED.fullmatch(said := said.strip()):
        said = wrapped[2] or wrapped[3] or wrapped[4]
    return said
