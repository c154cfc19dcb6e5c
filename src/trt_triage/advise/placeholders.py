"""A pattern's words for every reader: what would come from a log is printed as its name."""

import re
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from functools import lru_cache

import jinja2
from jinja2 import nodes

from trt_triage.catalog.templates import Values, prose_environment, without_tags

PLACEHOLDER = re.compile(r"‹\w+›")

ALIKE = 0.6

_STAND_INS = {"a", "an", "the", "another"}
_SAME_FOR_ALL = {"kb", "may_be"}
_NEW_QUANTITIES = {"factor", "quotient", "volume", "length", "yolo_classes", "differing_axes"}
_LABELS = {"op": "operator", "since": "release", "removed": "release", "lifted": "release"}


class Placeholders:
    """Fills in templates. An example's values choose the branches, but none of them is printed."""

    def __init__(self, values: Values, is_general: Callable[[str], bool]) -> None:
        self.examples: dict[str, str] = {}
        """What each placeholder is in the example."""
        self._values, self._is_general = values, is_general

    def fill(self, source: str) -> str:
        if "{" not in source:
            return " ".join(source.split())
        try:
            text = _general(source).render({**self._values, "placeholder": self._placeholder})
        except Exception:  # A template is someone else's code.
            return without_tags(source)
        return " ".join(text.split())

    def _placeholder(self, label: str, value: object) -> str:
        text = "" if isinstance(value, jinja2.Undefined) or value is None else str(value).strip()
        if text.endswith(".") and " " in text:  # Whole sentences have no name to stand for them.
            return text if self._is_general(text) else ""
        if not text and isinstance(value, str):
            return ""
        names = (f"‹{label}{n if n > 1 else ''}›" for n in range(1, len(self.examples) + 2))
        name = next(name for name in names if self.examples.get(name, text) == text)
        self.examples[name] = text
        return name


def say_the_same(a: str, b: str) -> bool:
    """Whether two texts differ only in how many of a log's values they quote."""
    left, right = (set(re.split(r"(?<=\.) ", text)) for text in (a, b))
    if not _reworded(a.partition(". ")[0], b.partition(". ")[0]):
        return False
    unmatched = [
        [s for s in own - other if not any(_reworded(s, each) for each in other - own)]
        for own, other in ((left, right), (right, left))
    ]
    plain = [s for side in unmatched for s in side if not PLACEHOLDER.search(s)]
    # One plain sentence may stand where the other text has one with values.
    return not plain or (len(plain) == 1 and all(len(side) == 1 for side in unmatched))


def plainest(title: str, others: Sequence[str]) -> str:
    """The one with the fewest placeholders, of those that claim nothing more than `title`."""
    allowed = {*_tokens(title), *_STAND_INS}
    whole = (other for other in others if title[:1].islower() or not other[:1].islower())
    safe = (other for other in whole if {*_tokens(other)} <= allowed and _reworded(title, other))
    return min([title, *safe], key=lambda each: len(PLACEHOLDER.findall(each)))


def _reworded(a: str, b: str) -> bool:
    """Mostly the same words, with none changed for another unless beside a placeholder."""
    left, right = ([word for word in _tokens(text) if word not in _STAND_INS] for text in (a, b))
    matcher = SequenceMatcher(None, left, right)
    changes = (
        [*left[i:j], *right[k:m]] for how, i, j, k, m in matcher.get_opcodes() if how == "replace"
    )
    return matcher.ratio() >= ALIKE and all("‹›" in change for change in changes)


def _tokens(text: str) -> list[str]:
    """A question mark or an ellipsis is where a value could not be filled in."""
    words = re.findall(r"‹›|\w+|\?|\.{3}", PLACEHOLDER.sub("‹›", text).lower())
    return [word.removesuffix("s") for word in words]


@lru_cache(maxsize=256)
def _general(source: str) -> jinja2.Template:
    environment = prose_environment()
    tree = environment.parse(source)
    for output in tree.find_all(nodes.Output):
        output.nodes = [_replaced(printed) for printed in output.nodes]
    tree.set_environment(environment).set_lineno(1)
    return environment.from_string(tree)


def _replaced(printed: nodes.Expr) -> nodes.Expr:
    """The expression, with a call of `placeholder` around each part that prints a log's value."""
    if set(_names(printed)) <= _SAME_FOR_ALL:
        return printed
    match printed:
        case nodes.CondExpr(test=test, expr1=then, expr2=otherwise):
            return nodes.CondExpr(test, _replaced(then), _replaced(otherwise or nodes.Const("")))
        # In `node or "A Conv"`, the author has given the general words already.
        case nodes.Or(left=left, right=nodes.Const(value=str(words)) as right) if (
            " " in words or _names(left)[:1] in (["node"], ["op"])
        ):
            return right
        case nodes.Or(left=left, right=right):
            return nodes.CondExpr(left, _replaced(left), _replaced(right))
        case nodes.And(left=left, right=right):
            return nodes.CondExpr(left, _replaced(right), nodes.Const(""))
        case nodes.Concat(nodes=parts):
            return nodes.Concat([_replaced(part) for part in parts])
        case nodes.Mod(left=nodes.Const() as form, right=nodes.Tuple(items=items)):
            return nodes.Mod(form, nodes.Tuple([_replaced(item) for item in items], "load"))
    arguments = [nodes.Const(_label(printed)), printed]
    return nodes.Call(nodes.Name("placeholder", "load"), arguments, [], None, None)


def _label(printed: nodes.Node | None) -> str:
    match printed:
        case nodes.Name(name=name) | nodes.Getattr(attr=name):
            return _LABELS.get(name, name)
        case nodes.Filter(name=name) if name in _NEW_QUANTITIES:
            return name
        case nodes.Call(node=nodes.Getattr(node=inner)) | nodes.Filter(node=inner):
            return _label(inner)
        case nodes.Getitem(node=inner):
            return _label(inner)
    return "number" if isinstance(printed, nodes.BinExpr) else "value"


def _names(expression: nodes.Expr) -> list[str]:
    own = [expression] if isinstance(expression, nodes.Name) else []
    return [node.name for node in (*own, *expression.find_all(nodes.Name))]
