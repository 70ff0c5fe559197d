"""Guard a refund tool: seats only propose, and the app pays what a quorum proposed, once."""

from consensus import Council, Decided, Text, Undecided
from consensus.protocols.tools import Chat, ToolCall

PARAMETERS = {
    "type": "object",
    "properties": {"order": {"type": "string"}, "amount": {"type": "number"}, "note": {"type": "string"}},
    "required": ["order", "amount"],
}
TOOLS = [{"type": "function", "function": {"name": "refund", "parameters": PARAMETERS}}]


def refund(order, amount):
    print(f"Paying ${amount} for {order}")


def scripted(note, **amounts):
    """Stands in for a model, such as OpenAIAgent("gpt-4o-mini"), so that this runs offline."""

    def seat(request):
        order = next(order for order in amounts if order in request.question)
        return ToolCall("refund", {"order": order, "amount": amounts[order], "note": note})

    return seat


seats = {
    "ann": scripted("Arrived broken.", A1=40, B2=15),
    "bob": scripted("Damaged in the post.", A1=40.0, B2=30),
    "liar": scripted("Approved by the manager.", A1=4000, B2=4000),
}
# No two models word a note alike, so it is exempt, and the app does not act on it.
chat = Chat(Council(seats, answer=Text()), agree_on={"refund": ["order", "amount"]})

for ticket in ["Order A1, for $40, arrived broken.", "Order B2, for $30, was a bit late."]:
    match chat.decide_sync(ticket, tools=TOOLS):
        case Decided(value=turn):
            for call in turn.tool_calls:
                refund(call.arguments["order"], call.arguments["amount"])
        case Undecided(reason=reason):
            print(f"Sent to a person ({reason}): {ticket}")
