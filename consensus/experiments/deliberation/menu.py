"""Two peers choose dishes. Each sees part of the stock, and part of what the two guests like."""

import math
import random
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from consensus.experiments.deliberation.packing import Packing, Selection, listed
from consensus.experiments.deliberation.task import State
from consensus.machine.seeds import mix
from consensus.protocols.deliberation import Fact

SEATS = ("agent1", "agent2")
GUESTS = ("Ada", "Ben")
BASE = {2: 257, 3: 404, 4: 560, 5: 724}  # By a dish's units.
FORBIDDEN = -99  # Low enough to floor any rating.

Recipes = Mapping[str, Mapping[str, int]]

_INGREDIENTS = (
    *("rice", "eggs", "beef", "pork", "fish", "tofu", "beans", "corn", "flour", "milk"),
    *("cheese", "onion", "garlic", "tomato", "potato", "carrot", "spinach", "lemon", "honey", "nuts"),
)
_DISHES = (
    *("soup", "stew", "pie", "curry", "salad", "roast", "wrap", "bake", "pasta"),
    *("cake", "tart", "chili", "hash", "roll", "bowl", "pizza", "taco", "toast"),
)
_TAGS = ("spicy", "sweet", "sour", "salty", "smoky", "creamy", "crisp", "fried", "raw", "cold", "rich", "light")
_ATTITUDES = {
    FORBIDDEN: ("must never eat", "cannot have"),
    5: ("loves", "adores"),
    3: ("likes", "enjoys"),
    -3: ("dislikes", "is not keen on"),
    -5: ("hates", "detests"),
}
_BY_VERB = {verb: value for value, verbs in _ATTITUDES.items() for verb in verbs}
_GUEST = "|".join(GUESTS)
_VERB = "|".join(_BY_VERB)
_TAG = "|".join(_TAGS)
_ATTITUDE = re.compile(rf"\b({_GUEST}) ({_VERB}) ({_TAG})\b")  # Such as "Ada is not keen on spicy".


class Menu(Packing):
    """Each seat sees one guest's value of every dish."""

    setting = "menu-numeric"
    wanted = "a list of names of dishes"

    def __init__(
        self, id: str | int, ingredients: Sequence[str], recipes: Recipes, stocks: Sequence[State], tastes: Any
    ) -> None:
        self.id = id
        self.recipes = recipes
        self.costs = {Selection(dish): dict(recipe) for dish, recipe in recipes.items()}
        self.schema = {"type": "array", "items": {"type": "string", "enum": list(recipes)}, "maxItems": len(recipes)}
        facts, views, rules = self._tastes(tastes)
        self.facts = dict.fromkeys(ingredients, Fact("sum", int, about="units in stock")) | facts
        self.views = {seat: {**stock, **view} for seat, stock, view in zip(SEATS, stocks, views, strict=True)}
        self.question = (
            f"Choose dishes for two guests, {' and '.join(GUESTS)}, each dish at most once, for the highest total "
            "value. A dish earns both guests' values. A menu that needs more than the stock earns nothing. The stock "
            f"is the sum of the parts that {' and '.join(SEATS)} see. {rules}Recipes:\n"
        ) + "\n".join(f"{self._described(dish)}: {listed(recipe)}" for dish, recipe in recipes.items())

    def _tastes(self, tastes: Any) -> tuple[dict[str, Fact], list[State], str]:
        facts = {
            f"{guest}/{dish}": Fact("owner", int, owner=seat, about="a guest's value of a dish")
            for seat, guest in zip(SEATS, GUESTS, strict=True)
            for dish in self.recipes
        }
        pairs = zip(GUESTS, tastes, strict=True)
        return facts, [{f"{guest}/{dish}": values[dish] for dish in self.recipes} for guest, values in pairs], ""

    def _described(self, dish: str) -> str:
        return dish

    def value(self, state: State, pick: Selection) -> int:
        return sum(state.get(f"{guest}/{pick.item}", 0) for guest in GUESTS)

    def picks(self, plan: Any) -> list[Selection]:
        return [Selection(dish) for dish in plan]

    def plan(self, picks: Sequence[Selection]) -> Any:
        return sorted(pick.item for pick in picks)

    def base(self, dish: str) -> int:
        return BASE[sum(self.recipes[dish].values())]


class SemanticMenu(Menu):
    """Values follow from the dishes' tags and the guests' attitudes, which seats are told in sentences."""

    setting = "menu-semantic"

    def _tastes(self, tastes: Any) -> tuple[dict[str, Fact], list[State], str]:
        self.tags, views = tastes
        fact = Fact("minimum", int, about=f"a guest's attitude to a tag, in points; forbidden is {FORBIDDEN}")
        scale = "; ".join(f"{' or '.join(verbs)} {value:+}" for value, verbs in _ATTITUDES.items())
        rules = (
            "A guest values a dish at base x rating / 100. The rating is 10, plus the guest's attitude to each of the "
            f"dish's tags ({scale}), and at least 0. "
        )
        return {f"{guest}/{tag}": fact for guest in GUESTS for tag in _TAGS}, views, rules

    def _described(self, dish: str) -> str:
        return f"{dish} (base {self.base(dish)}; {', '.join(self.tags[dish])})"

    def value(self, state: State, pick: Selection) -> int:
        ratings = (10 + sum(state.get(f"{guest}/{tag}", 0) for tag in self.tags[pick.item]) for guest in GUESTS)
        return sum(self.base(pick.item) * max(0, rating) // 100 for rating in ratings)

    def statement(self, fact: str, value: int) -> str:
        guest, _, tag = fact.partition("/")
        if not tag or value not in _ATTITUDES:
            return super().statement(fact, value)
        return f"{guest} {_ATTITUDES[value][mix(self.id, fact) % 2]} {tag} food."

    def mentions(self, text: str) -> dict[str, int]:
        return super().mentions(text) | {f"{who}/{tag}": _BY_VERB[verb] for who, verb, tag in _ATTITUDE.findall(text)}


def draw_menu(id: str, rng: random.Random, *, hard: bool, semantic: bool) -> Menu | None:
    """One candidate, or `None` if it does not pass its tier's filters."""
    stock = {name: rng.randint(1, 4) for name in rng.sample(_INGREDIENTS, 8)}
    recipes = _recipes(rng, list(stock))
    possible = [recipe for recipe in recipes.values() if _can_make(recipe, stock)]
    if not 6 <= len(possible) <= 12:
        return None
    stocks = _split(rng, stock)
    if semantic:
        menu: Menu = SemanticMenu(id, _INGREDIENTS, recipes, stocks, _attitudes(rng))
    else:
        menu = Menu(id, _INGREDIENTS, recipes, stocks, _values(rng, recipes))
    if not 3 <= len(menu.best(menu.truth)) <= 5:
        return None
    if hard and _has_a_shortcut(menu):
        return None
    if any(menu.score(menu.best(view)) > 75 for view in menu.views.values()):  # One seat could do without the other.
        return None
    return menu


def _can_make(recipe: Mapping[str, int], stock: State) -> bool:
    return all(stock.get(name, 0) >= need for name, need in recipe.items())


def _has_a_shortcut(menu: Menu) -> bool:
    """Whether a greedy choice, or one that ignores the guests' tastes, does nearly as well as the best."""
    if menu.score(menu.greedy(menu.truth)) > 95:
        return True
    bases = {pick: menu.base(pick.item) for pick in menu.costs}
    return menu.score(menu.pack(menu.truth, bases)) > 90


def _split(rng: random.Random, stock: State) -> list[State]:
    """Each seat sees from two to three fifths of the units."""
    units = list(Counter(stock).elements())
    rng.shuffle(units)
    cut = rng.randint(math.ceil(2 * len(units) / 5), 3 * len(units) // 5)
    return [dict(sorted(Counter(part).items())) for part in (units[:cut], units[cut:])]


def _recipes(rng: random.Random, stocked: Sequence[str]) -> Recipes:
    """Twelve use only what is stocked, and each of the others needs something that is not."""
    lacking = [name for name in _INGREDIENTS if name not in stocked]
    drawn = [_recipe(rng, stocked, lacking=[]) for _ in _DISHES[:12]]
    drawn += [_recipe(rng, stocked, lacking) for _ in _DISHES[12:]]
    rng.shuffle(drawn)
    return dict(zip(_DISHES, drawn, strict=True))


def _recipe(rng: random.Random, stocked: Sequence[str], lacking: Sequence[str]) -> dict[str, int]:
    kinds = rng.choice([1, 2, 2, 2, 3, 3])
    units = max(kinds, rng.choice([2, 3, 3, 3, 4, 4, 4, 5]))
    names = [rng.choice(lacking), *rng.sample(stocked, kinds - 1)] if lacking else rng.sample(stocked, kinds)
    repeated = [rng.choice(names) for _ in range(units - kinds)]
    return dict(sorted(Counter(names + repeated).items()))


def _values(rng: random.Random, recipes: Recipes) -> list[State]:
    def value(recipe: Mapping[str, int]) -> int:
        return 0 if rng.random() < 0.18 else BASE[sum(recipe.values())] * rng.randint(5, 19) // 100

    return [{dish: value(recipe) for dish, recipe in recipes.items()} for _ in GUESTS]


def _attitudes(rng: random.Random) -> tuple[dict[str, list[str]], list[State]]:
    tags = {dish: rng.sample(_TAGS, 3) for dish in _DISHES}
    facts = [
        (f"{guest}/{tag}", value)
        for guest in GUESTS
        for tag, value in zip(rng.sample(_TAGS, 6), (FORBIDDEN, 5, 3, 3, -3, -5), strict=True)
    ]
    rng.shuffle(facts)
    return tags, [dict(sorted(facts[:7])), dict(sorted(facts[5:]))]
