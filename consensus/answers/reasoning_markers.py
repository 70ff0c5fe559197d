"""How each family of models marks its reasoning, and what it puts around its reply."""

import re
from typing import NamedTuple

from consensus.answers.grammar import either


class Markers(NamedTuple):
    """Patterns for the two ends of some reasoning."""

    opens: str
    closes: str
    is_markup: bool = False  # If true, prose may open with it and mean it.
    stops_before: str = ""  # What also ends the reasoning, but belongs to the reply.


def _tags(name: str, *, is_markup: bool = False) -> Markers:
    return Markers(f"<{name}>", f"</{name}>", is_markup)


_ASSISTANT_TURN = r"<\|start\|>assistant"
_CHANNEL = r"<\|channel\|>"
_FIRST_WORD_OF_A_THOUGHT = r"(?-i:We|The|User|Need|I|Let)\b"

MARKERS = (
    _tags("think"),
    _tags("thinking"),
    _tags("thought"),
    _tags("reasoning"),
    _tags("analysis", is_markup=True),
    _tags("reflection", is_markup=True),
    _tags("scratchpad", is_markup=True),
    _tags("(?:seed|mm):think"),  # Seed, MiniMax
    Markers(r"\[THINK\]", r"\[/THINK\]"),  # Magistral
    Markers("◁think▷", "◁/think▷"),  # Kimi
    Markers(r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),  # OpenThinker
    Markers(r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Command
    Markers(r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    Markers(r"<\|channel>thought", r"<channel\|>"),  # Gemma
    Markers("Here are my reasoning steps:", r"\[BEGIN FINAL RESPONSE\]"),  # Apriel
    Markers("Here is my thought process:", "Here is my response:", is_markup=True),  # Granite
    # gpt-oss, and the same where the server has dropped its special tokens.
    Markers(f"(?:{_ASSISTANT_TURN})?{_CHANNEL}analysis", r"<\|end\|>", stops_before=f"{_CHANNEL}(?:final|commentary)"),
    Markers(f"analysis(?={_FIRST_WORD_OF_A_THOUGHT})", "assistantfinal|assistant(?=commentary to=)"),
)


class Ends(NamedTuple):
    """Some `Markers`, compiled. White space may stand before the opening."""

    opening: re.Pattern[str]
    closing: re.Pattern[str]
    is_markup: bool


def _compiled(markers: Markers) -> Ends:
    closes = markers.closes
    if markers.stops_before:
        closes += f"|(?={markers.stops_before})"
    return Ends(re.compile(rf"\s*+(?:{markers.opens})", re.I), re.compile(closes, re.I), markers.is_markup)


ENDS = [_compiled(markers) for markers in MARKERS]

# The markers that count in the middle of a reply. An opening in plain words does not, nor the closing of markup.
_OPENS = either(*(markers.opens for markers in MARKERS if not markers.opens[0].isalpha()))
_CLOSES = "|".join(markers.closes for markers in MARKERS if not markers.is_markup)
_FIRST_CHARACTER = r"(?=[<\[◁ah])"  # It lets the search skip ahead.
# Examples: "<think>", "[/THINK]", "assistantfinal"
ANY_MARKER = re.compile(_FIRST_CHARACTER + either(f"(?P<opens>{_OPENS})", _CLOSES), re.I)

# What these models put before and after the reply proper.
_FINAL_CHANNEL = rf"{_CHANNEL}final(?: ?<\|constrain\|>\w{{1,20}})?<\|message\|>"
_OPENS_REPLY = either(_FINAL_CHANNEL, r"<\|begin_of_solution\|>", r"<\|START_RESPONSE\|>")
# Example: "<|start|>assistant<|channel|>final<|message|>"
BEFORE_REPLY = re.compile(rf"\A(?:{_ASSISTANT_TURN}\s*)?{_OPENS_REPLY}?")
AFTER_REPLY = (
    "<|return|>",
    "<|end|>",
    "<|end_of_solution|>",
    "<|END_RESPONSE|>",
    "[END FINAL RESPONSE]",
    "<|im_end|>",
    "<|eot_id|>",
    "<end_of_turn>",
)

_SIGN = r"[<\[◁`\ufeff]"
_WORDS = "analysis|assistant|here (?:is|are) my"
# All of the above hold one of these, as do a code fence and a byte order mark. Examples: "<think>", "assistantfinal"
SIGN_OF_A_MARKER = re.compile(either(_SIGN, _WORDS), re.I)
