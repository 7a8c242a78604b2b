"""Which people the shipped models are trained on, tuned on and scored on. Fixed in advance."""

from typing import Literal

Part = Literal["train", "validation", "test"]

# Never trained or tuned on, so the model card's scores are those of the very weights that ship.
TEST_PEOPLE: dict[str, tuple[int | str, ...]] = {
    "daphnet": (3,),
    "dsads": (7, 8),
    "exam-stress": ("S2", "S6"),
    "fallalld": (13, 14, 15),
    "har70plus": (503, 511, 517),
    "ichi14": (5, 13, 19, 27, 33, 38, 47),
    "movingreality": (2, 8),
    "nurses": ("6D", "BG", "E4"),
    "realworld": (9, 10, 11),
    "selfback": (10, 20, 28, 40, 47, 55, 61),
    "sisfall": ("SA04", "SA10", "SA16", "SE04", "SE10", "SE15"),
    "smartfallmm": (8, 17, 26, 32, 38, 46),
    "umafall": (16, 17, 18, 19),
    "up-fall": (7, 8),
    "weda-fall": (12, 13, 14, 25, 26, 27),
    "wisdm-2019-watch": (1616, 1617, 1618, 1619),
}
# Settings and thresholds are chosen on these.
VALIDATION_PEOPLE: dict[str, tuple[int | str, ...]] = {
    "dsads": (6,),
    "exam-stress": ("S3",),
    "fallalld": (9, 12),
    "har70plus": (506, 514),
    "ichi14": (2, 14, 22, 30, 37, 45),
    "movingreality": (6,),
    "nurses": ("7A", "DF"),
    "realworld": (8,),
    "selfback": (13, 25, 35, 50, 58),
    "sisfall": ("SA06", "SA13", "SE03", "SE12"),
    "smartfallmm": (10, 22, 34, 44),
    "umafall": (9, 14, 15),
    "up-fall": (6,),
    "weda-fall": (10, 11, 24),
    "wisdm-2019-watch": (1614, 1615),
}


def part_of(person: str) -> Part:
    """`person` is DATASET/PERSON."""
    dataset, _, name = person.partition("/")
    if name in map(str, TEST_PEOPLE.get(dataset, ())):
        return "test"
    return "validation" if name in map(str, VALIDATION_PEOPLE.get(dataset, ())) else "train"
