"""Transcripts of the machine, as a `Council` builds it."""

from consensus import Council
from consensus.driver.case import Case
from consensus.machine.budget import Usage
from consensus.machine.effects import Ask, Cancel, Compute, Finish, Wait
from consensus.machine.events import Computed, Expired, Failed, RateLimited, Resumed, Voted
from consensus.machine.verdict import REFUSAL, Winner

NAMES = ["ann", "bob", "cy", "dee", "eve", "fay", "gus"]


def never_called(ceiling):
    async def agent(request):
        raise AssertionError("The transcript gives every reply.")

    agent.ceiling = ceiling
    return agent


class Table:
    """Plays moves on a council's machine, and reads its effects as lines. Other keywords are the council's.

    ann=7          a ballot                    ann:429        a rate limit turns the request away
    ann!           an error                    ann:hedge      a wait that the machine started runs out
    ann?           a timeout                   ann:patience   likewise
    ann:retired    an error for good           ann:share      likewise, the one that started with ann's call
    ann:refusal    the model declines          draw:2, deadline, crash
    """

    def __init__(self, seats=5, *, answer=int, ceilings=None, cost=0.0, failing=(), probed=(), **keywords):
        names = NAMES[:seats] if seats <= len(NAMES) else [f"s{number}" for number in range(seats)]
        agents = {name: never_called((ceilings or {}).get(name)) for name in names}
        case = Case(Council(agents, answer=answer, **keywords).plan, "How many?")
        case.failing, case.probed = failing, probed
        self.limits = case.limits()
        self.machine = case.machine(self.limits)
        self.cost = cost
        self.asks, self.waits, self.refusals = {}, {}, {}
        self.opening = self.read(self.machine.start())

    def play(self, moves):
        lines = []
        for move in moves.split():
            lines += self.read(self.machine.handle(self.event(move)))
        return lines

    def read(self, effects):
        lines = []
        for effect in effects:
            match effect:
                case Ask(call) | Compute(call):
                    self.asks[call.seat] = effect
                    lines.append(f"ask {call.seat or call.phase}")
                case Wait(event):
                    self.waits[event.call.seat, event.name] = event
                case Cancel(call, fault, gives_up):
                    verb = "give up" if gives_up else "cancel"
                    lines.append(f"{verb} {call.seat} {fault}".strip())
                case Finish(verdict):
                    won = verdict.result
                    lines.append(f"decide {won.key}" if isinstance(won, Winner) else won)
        return lines

    def event(self, move):
        match move.replace("!", ":error").replace("?", ":timeout").replace("=", ":ballot:").split(":"):
            case ["deadline"]:
                return Expired(None)
            case ["crash"]:
                self.waits.clear()
                return Resumed(self.limits)
            case ["draw", number]:
                return Computed(self.asks[""].call, number)
            case [seat, "ballot", key]:
                return Voted(self.asks[seat].call, key, key, f"{seat} likes it", Usage(dollars=self.cost))
            case [seat, "error"]:
                return Failed(self.asks[seat].call, "error")
            case [seat, "timeout"]:
                return Expired(self.asks[seat].call)
            case [seat, "retired"]:
                return Failed(self.asks[seat].call, "error", permanent=True)
            case [seat, "refusal"]:
                return Failed(self.asks[seat].call, REFUSAL)
            case [seat, "429"]:
                call = self.asks[seat].call
                self.refusals[call] = self.refusals.get(call, 0) + 1
                return RateLimited(call, self.refusals[call], waiting=True)
            case [seat, wait]:
                return self.waits.pop((seat, wait))

    @property
    def won(self):
        return self.machine.verdict.result


def play(moves, **keywords):
    return Table(**keywords).play(moves)
