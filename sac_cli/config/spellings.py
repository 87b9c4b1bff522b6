"""Words that mean the same whether they are typed or in a file: YAML's, and Python's."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

_FLAGS = {"yes": True, "on": True, "no": False, "off": False}
_WORDS: dict[str, Any] = {"None": None, "~": None} | {
    spell(word): flag for word, flag in _FLAGS.items() for spell in (str, str.title, str.upper)
}

TUPLES = re.compile(r"\(.*,.*\)$")


def meaning(text: str) -> Any:
    """Of text without quotes: `no` is false, `None` is null and `(1,2)` is a list."""
    if len(values := tuples(text)) == 1:
        return values[0]
    return _WORDS.get(text, text)


def tuples(text: str) -> list[Any]:
    """The lists that `(1,2)` or `(1,2),(3,4)` stand for. Empty for any other text."""
    if TUPLES.match(text):
        with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            return list(json.loads(json.dumps(ast.literal_eval(f"[{text}]"))))
    return []
