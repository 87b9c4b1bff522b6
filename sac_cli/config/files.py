"""Reading and writing YAML settings as plain data, within fixed limits."""

import re
from pathlib import Path
from typing import Any

import yaml

from sac_cli.config.references import each_text
from sac_cli.config.schema import check_count_spelling
from sac_cli.config.spellings import TUPLES, meaning
from sac_cli.errors import UsageError

MAX_BYTES = 100_000
MAX_DEPTH = 20
MAX_VALUES = 10_000  # Counted with every alias expanded.
_OVER_THE_LIMITS = (
    f"over the limit of {MAX_VALUES:,} values or {MAX_DEPTH} levels of nesting, aliases expanded"
)

_INT, _FLOAT = "tag:yaml.org,2002:int", "tag:yaml.org,2002:float"
_DIGITS = r"(0|[1-9][0-9_]*)"  # 024 stays text, as on the command line: it may be half of 1,024.


class _Numbers(yaml.resolver.Resolver):
    """Reads numbers as people mean them. To YAML 1.1, 1e6 is text, 010 is 8 and 1:30 is 90."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [pair for pair in pairs if not pair[0].endswith((":int", ":float", ":timestamp"))]
        for first, pairs in yaml.resolver.Resolver.yaml_implicit_resolvers.items()
    }


for _tag, _pattern in {
    _INT: _DIGITS,
    _FLOAT: rf"({_DIGITS}(\.[0-9_]*)?|\.[0-9]+)(e[-+]?[0-9]+)?|\.inf|\.nan",
}.items():
    _Numbers.add_implicit_resolver(
        _tag, re.compile(rf"[-+]?({_pattern})$", re.IGNORECASE), list("-+.0123456789")
    )


class _Loader(_Numbers, yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"{key.value} is set twice. Keep one of the two"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
                if isinstance(value, yaml.ScalarNode):
                    check_count_spelling(key.value, value.value)
        return super().construct_mapping(node, deep)


_Loader.add_constructor(_INT, lambda _, node: int(node.value.replace("_", "")))


class _TypedLoader(_Loader):
    """For a file that a person wrote: its words mean what they do on the command line."""


class _Dumper(_Numbers, yaml.CSafeDumper):
    pass


def _construct_word(loader: Any, node: yaml.ScalarNode) -> Any:
    if node.value.count("(") != node.value.count(")") and re.match(r"\([-+.\d]*$", node.value):
        problem = "round brackets inside square ones are ambiguous. Write [[1,2],[3,4]]"
        raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
    return float(node.value) if node.value.lower().endswith("inf") else meaning(node.value)


_TypedLoader.add_constructor("!word", _construct_word)
for _class in (_TypedLoader, _Dumper):  # So the dumper quotes text that would read otherwise.
    _words = re.compile(rf"None$|[-+]?(?i:inf)$|\([-+.\d]*$|{TUPLES.pattern}")
    _class.add_implicit_resolver("!word", _words, list("N-+iI("))


def dump_yaml(data: dict[str, Any]) -> str:
    # Under an ASCII locale, a path's accents come as the bytes that they are in UTF-8.
    data = each_text(data, lambda t: t.encode(errors="surrogateescape").decode(errors="replace"))
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def read_yaml(path: Path, stored: bool = False) -> dict[Any, Any]:
    """The mapping in a file, a user's or a `stored` one. Nothing is resolved, imported or run."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(content) > MAX_BYTES:
        raise UsageError(f"{path} is over {MAX_BYTES:,} bytes, the limit for a settings file.")
    try:
        source = content.decode("utf-8-sig")
        _check_spaces(source)
        _check_limits(source)
        data = yaml.load(source, _Loader if stored else _TypedLoader)
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        raise UsageError(f"{path}, {_explain(error, source)}") from None
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    except (yaml.YAMLError, ValueError, KeyError, AttributeError) as error:  # Tags raise these.
        raise UsageError(f"{path} is not valid YAML: {error}") from None
    if data is None and "@package" in source:  # An option that changes nothing.
        return {}
    if data is None:  # More likely a failed save than a wish for the defaults.
        raise UsageError(f"{path} holds no settings. Check that it was saved.")
    if not isinstance(data, dict):
        raise UsageError(f"{path} must hold lines of the form 'key: value', such as 'gamma: 0.98'.")
    return data


def _explain(error: yaml.MarkedYAMLError, source: str) -> str:
    assert error.problem_mark is not None
    line = error.problem_mark.line
    content = "".join(source.splitlines()[line : line + 1])
    if "nesting" in str(error.problem):  # The parser has a limit of its own, far above ours.
        return f"line {line + 1}: {_OVER_THE_LIMITS}."
    if "\t" in content:
        return f"line {line + 1}: YAML does not allow a tab here. Use spaces."
    return f"line {line + 1}: {error.problem}. The line reads: {content.strip()[:80]}"


def _check_spaces(source: str) -> None:
    """Text pasted from a web page has spaces that YAML takes for letters."""
    for number, line in enumerate(source.splitlines(), start=1):
        if re.match(r" *([\w.]+: *)?\xa0", line):
            raise UsageError(f"line {number}: There is a no-break space. Type a plain one.")


def _check_limits(source: str) -> None:
    """Measure the document, with its aliases expanded, before any of it is built."""
    values = 0
    anchors: dict[str | None, tuple[int, int]] = {}  # The size and the height of each.
    starts: list[tuple[str | None, int]] = []  # The collections now open,
    heights = [0]  # and how deep the contents of each go.
    for event in yaml.parse(source, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            starts.append((event.anchor, values))
            heights.append(0)
            anchors[event.anchor] = (MAX_VALUES, 0)  # An alias inside it would never end.
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, start), height = starts.pop(), heights.pop() + 1
            anchors[anchor] = (values - start, height)
            heights[-1] = max(heights[-1], height)
        elif isinstance(event, yaml.AliasEvent):
            size, height = anchors.get(event.anchor, (1, 0))
            values += size
            heights[-1] = max(heights[-1], height)
        elif isinstance(event, yaml.ScalarEvent):
            values += 1
        if values > MAX_VALUES or len(starts) + heights[-1] > MAX_DEPTH:
            mark: Any = event.start_mark
            raise yaml.MarkedYAMLError(problem=_OVER_THE_LIMITS, problem_mark=mark)
