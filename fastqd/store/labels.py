"""Short names for conditions, made of the settings that differ."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from fastqd.core.records import Description, Scalar

_SPEAK_FOR_THEMSELVES = ("method", "selection", "trail", "problem", "variation", "score")


def settings_of(conditions: Sequence[Description]) -> list[dict[str, Scalar]]:
    """Each condition's settings. Different trails or functions of one name get a tag, as do revisions."""
    versions = defaultdict(set)
    for condition in conditions:
        for key, value in condition.settings.items():
            versions[key, value].add(condition.contents.get(key, ""))
    mixed = len({condition.revision for condition in conditions}) > 1
    return [
        {
            key: f"{value} [{condition.contents.get(key, 'built-in')[:8]}]" if len(versions[key, value]) > 1 else value
            for key, value in condition.settings.items()
        }
        | ({"revision": condition.revision} if mixed else {})
        for condition in conditions
    ]


def _differing(group: Sequence[Mapping[str, Any]]) -> list[str]:
    """The settings that tell these apart. One that merely follows earlier ones is left out."""
    keys: list[str] = []
    classes = [0] * len(group)
    for key in dict.fromkeys(key for settings in group for key in settings):
        values: dict[int, set[Any]] = defaultdict(set)
        for kind, settings in zip(classes, group, strict=True):
            values[kind].add(settings.get(key))
        if any(len(seen) > 1 for seen in values.values()):
            keys.append(key)
            numbers: dict[tuple[int, Any], int] = {}
            pairs = zip(classes, (settings.get(key) for settings in group), strict=True)
            classes = [numbers.setdefault(pair, len(numbers)) for pair in pairs]
    return keys


def phrase(key: str, value: Any) -> str:
    if key in _SPEAK_FOR_THEMSELVES:
        return str(value)
    return f"{key}={str(value).removesuffix('.0') if isinstance(value, float) else value}"


def labels_of(conditions: Sequence[Description]) -> list[str]:
    """A different label for each: its name if it has one, then what tells it from its namesakes."""
    settings, namesakes = settings_of(conditions), defaultdict(list)
    for condition, values in zip(conditions, settings, strict=True):
        namesakes[condition.name].append(values)
    keys = {name: _differing(group if name else settings) for name, group in namesakes.items()}
    labels = []
    for condition, values in zip(conditions, settings, strict=True):
        words = [condition.name] * bool(condition.name)
        words += [phrase(key, values[key]) for key in keys[condition.name] if key in values]
        labels.append(", ".join(words) or str(next(iter(values.values()))))
    uses = Counter(labels)
    return [
        f"{label} [{each.id[:8]}]" if uses[label] > 1 else label for label, each in zip(labels, conditions, strict=True)
    ]
