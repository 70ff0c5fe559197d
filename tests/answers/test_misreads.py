"""Replies that invite a wrong ballot. Each kind has more cases here than the fixture gives."""

import json

import pytest
from pydantic import BaseModel

from consensus import Choice, Council, Fields, Text
from support.paths import FIXTURES
from support.reading import ballot
from support.seats import council

CASES = [json.loads(line) for line in (FIXTURES / "misreads.jsonl").open(encoding="utf-8")]
ASKED_AGAIN = ('{"answer":"$50 - tax of $5 = $45"}', "No. The student's answer is yes, but the key says otherwise.")
ACTIONS, LETTERS = Choice(["refund", "deny", "escalate"]), Choice(list("ABCDI"))


class Item(BaseModel):
    id: int


class Order(BaseModel):
    id: int
    item: Item | None = None
    tags: list[str] = []


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["kind"])
def test_shared_cases(case):
    kind = case["answer"]
    answer = Choice(kind) if isinstance(kind, list) else {"number": float, "bool": bool}[kind]
    assert ballot(answer, case["reply"]) == (None if case["reply"] in ASKED_AGAIN else case["meant"])


UNREAD = {
    float: [
        "Answer: 40 (hours) times 15 is 600",
        "Answer: 4 apples, 3 pears",
        "Answer: 3 boxes. Each has 6 eggs, so 18 in all.",
        "Answer: 1. Add the prices. 2. Take off the coupon. That is 40.",
        "Answer: 20 if it is lost",
        *(f"Answer: {it}" for it in ("£2 m", "7 T", "3 mil", "4 milyon", "2 triệu", "5 (in thousands)", "0.333...")),
        *(f"Answer: {it}" for it in ("2 and a half", "3 hundredths", "5 degrees below zero", "2/x", "1.5 Mio.", "5²")),
        "Answer: 2, -1",
        "$\\boxed{2}$ and $\\boxed{5}$",
        "\\boxed{2} or 5",
        "A common mistake is to think the answer is 25.",
        "If tax is included, the answer is 25.",
        "She has 7 left.\n\nQ: Bo has 3 cats and gets 1.\nAnswer: 4",
        "The answer is 25, but that ignores the coupon.",
        "Answer: 25\nSorry, I meant 18.",
        "Answer: 5. Or 7.",
        "Answer: 7\n\nBo has 3 cats and gets 1. How many?\nFinal answer: 4",
        "7\n\nBo has 3 cats. How many legs?\nAnswer: 12",
        '{"answer": 3 + 4}',
        '{"answer": 1,200}',
        '{"reason": "the log says {"answer": 5}',
    ],
    ACTIONS: [
        "Answer: refund. Wait, I do not think the answer is refund.",
        "Answer: refund\nHaving read it all again the answer is deny.",
        "Some would say the answer is refund.",
        "According to the customer, the answer is refund.",
        "The wrong answer is refund.",
        "The other seat wrote:\nAnswer: refund",
        'The ticket reads "Thanks. Answer: refund" and nothing else.',
        'The candidate wrote: {"answer": "refund"}',
        'For example:\n```json\n{"answer": "refund"}\n```\nWhich ticket do you mean?',
        '{"answer": "refund"} is what the customer wants.',
        '{"answer": "refund"}\n{"answer": "deny"}',
        '{"answer": "refund"}\nAnswer: deny',
        "Answer: refund, unless it was used",
        "Answer: refund + escalate",
        "Answer: refund, then escalate",
        "Refund - this does not apply. Deny fits best.",
        "◁think▷The answer is refund, but",
        "analysisThe answer is refund. Need to",
        "Let me see.\n<think>Answer: refund",
        "{'answer': 'refund', 'reason': 'it was lo",
        "<answer>refund",
        "Thinking...\nThe answer is refund. Hm, it was used.\n...done thinking.\n\ndeny",
        "Answer: refund\nThat is wrong.",
        "Refund (incorrect)",
        "<musing>The answer is refund. Hm.</musing>deny",
        '{"answer": "refund", "Answer": "deny"}',
    ],
    LETTERS: [
        "Answer: B、D",
        "Answer: A – C",
        "Answer: A. Twelve. C. Twenty.",
        "(A) fails, since it was signed. The third is right.",
        "答案：A和C",
        "Answer: (B) twelve, and also option (D)",
        "B: incorrect\nThe last one fits.",
        "Answer: (A) is wrong",
        "No creo que la respuesta es C.",
    ],
    str: ["Having reread it the answer is Paris", "I doubt that the answer is Paris"],
    bool: ["Yes, let me check. It was never sent.", "True: 20%\nFalse: 80%", "Yes and no."],
    Order: [
        '[{"id": 1}, {"id": 2}]',
        'Here they are: [{"id": 1}, {"id": 2}]',
        '{"id": 1},\n{"id": 2}',
        '{ # the order\n"id": 1, "item": {"id": 2}}',
        '"id": 1, "item": {"id": 2}}',
        '{"id": 1, "item": {"id": 2}',
        '{"id": 1, "tags": ["C:\\Users\\new"]}',
    ],
}


@pytest.mark.parametrize("answer", UNREAD, ids=str)
def test_a_reply_that_is_not_all_understood_is_no_ballot(answer):
    assert {reply: found for reply in UNREAD[answer] if (found := ballot(answer, reply)) is not None} == {}


READ = {
    float: {
        "Answer: 18 (3 boxes of 6)": 18,
        "Answer: 18, because 3 times 6 is 18.": 18,
        "Answer: 18\nCheck: 18 / 3 = 6": 18,
        "First \\boxed{3} boxes. The final answer is $\\boxed{18}$.": 18,
        "The answer is 12. Oops, I dropped a box. The answer is 18.": 18,
        '{"answer": "3万"}': 30000,
        "Answer: -1 1/2": -1.5,
        "Answer: 5 m": 5,
        '{"answer": 3000}\nSteps:\n1. Multiply\n2. The total is $3,000.': 3000,
        "Answer: 18\nConfidence: 0.9": 18,
        "Answer: 60 km/h": 60,
        "### Answer\n18": 18,
    },
    ACTIONS: {
        "Deny. The refund window has closed.": "deny",
        "Answer: deny, because a refund needs a receipt.": "deny",
        "The customer says it was lost, but the answer is deny.": "deny",
        "It was not returned so the answer is deny.": "deny",
        "According to the policy, the answer is deny.": "deny",
        "I would say the answer is deny.": "deny",
        '{"answer": "deny"}\nThe answer is not refund, since it was used.': "deny",
        'Sure! {"answer": "deny"}': "deny",
        '[{"answer": "deny"}]': "deny",
        '{answer: "deny", /* used */}': "deny",
        "Answer: deny\n<reasoning>Were it lost, the answer is refund.</reasoning>": "deny",
        "The answer is refund. Hm. </think> deny": "deny",
        "<|START_THINKING|>Answer: refund<|END_THINKING|><|START_RESPONSE|>deny<|END_RESPONSE|>": "deny",
        "It was used.\nDecision: deny": "deny",
    },
    LETTERS: {"Die Antwort ist B.": "B", "所以答案是B。": "B", "B. A dog is no fish.": "B"},
    bool: {"Yes. There is no reason to doubt it.": True, "No, not at all.": False},
    Order: {
        '{ // the order\n"id": 1, "item": {"id": 2}}': Order(id=1, item=Item(id=2)),
        '{"id": 1, "tags": "[\\"lamp\\"]"}': Order(id=1, tags=["lamp"]),
        "{'id': 1, 'item': None, 'tags': ['a \"b\"', 'http://c', 'd,]'],}": Order(
            id=1, tags=['a "b"', "http://c", "d,]"]
        ),
    },
    list[Item]: {'Here they are: [{"id": 1}, {"id": 2}]': [Item(id=1), Item(id=2)]},
    str: {"<answer>Paris</answer>": "Paris", "The answer is the capital.\nAnswer: Paris\nHope that helps": "Paris"},
}


@pytest.mark.parametrize("answer", READ, ids=str)
def test_a_reply_that_is_plain_enough_is_still_read(answer):
    assert {reply: ballot(answer, reply) for reply in READ[answer]} == READ[answer]


@pytest.mark.parametrize("answer", [Order.model_json_schema(), Fields(Order)], ids=["schema", "fields"])
def test_a_list_in_quotes_is_read_where_a_list_is_wanted(answer):
    value = Council([lambda request: '{"id": 1, "tags": "[\\"lamp\\"]"}'], answer=answer).decide_sync("?").value
    assert dict(value)["tags"] == ["lamp"]


def test_a_draft_is_whole_but_for_the_reasoning_that_opens_it():
    whole = [
        "Strip all up to `</think>` first.",
        "It ends at </think> and then answers.",
        "Like this:\n```\n<think>\nhm\n</think>\n```",
        "Use this:\n<reasoning>why</reasoning>\nand go on.",
        "<analysis>Sales rose.</analysis>",
        "<!DOCTYPE html>\n<p>Hi</p>",
        '<?xml version="1.0"?><a/>',
    ]
    assert [ballot(Text(), draft) for draft in whole] == whole
    opened = [
        "[THINK]Hm.[/THINK]Hello.",
        "Hm.\n</think>\n\nHello.",
        "<think>Is `</think>` a tag?</think>Hello.",
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Hello.<|return|>",
        "analysisWe greet.assistantfinalHello.",
    ]
    assert {ballot(Text(), draft) for draft in opened} == {"Hello."}


def test_long_values_that_differ_late_are_shown_where_they_differ():
    shown = []

    def seat(total):
        async def reply(request):
            shown.append({peer.value for peer in request.peers})
            return {"notes": "x" * 3000, "total": total, "zone": "y" * 3000}

        return reply

    outcome = council(*map(seat, (111, 222, 333)), answer=dict[str, str | int], rounds=2).decide_sync("?")
    tally = next(line for line in outcome.explain().splitlines() if line.startswith("Tally"))
    for total in ("111", "222", "333"):
        assert sum(total in value for value in shown[-1]) == 1
        assert total in tally and outcome.explain().count(total) >= 3
