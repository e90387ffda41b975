"""A condition's task: what it solves and how that is scored. Its other settings are its method."""

import json
from collections.abc import Collection

from fastqd.core.records import Description, text_digest

# With the problem's parameters, these make up the task of a description that does not list its own.
# The first of each names what is solved.
STANDARD_TASK_SETTINGS = {
    "map-elites": ("problem", "dimension", "bins", "cells", "measures", "reference"),
    "ant": ("trail", "steps", "test_trails", "test_count", "test_seed"),
}
NAMES_OF_TASKS = ("task", "problem", "trail")  # the first is for other tools' tables


def task_settings(description: Description) -> list[str]:
    """The names of the settings that make up the task.

    One beyond the standard ones counts only when it is changed, so that files from before it existed share the task.
    """
    facts, standard = description.facts, STANDARD_TASK_SETTINGS.get(description.engine, ())
    listed = facts.get("task", [*standard, *facts.get("problem_parameters", ())])
    unchanged = set(facts.get("defaulted", ())) - set(standard)
    return [key for key in description.settings if key in listed and key not in unchanged]


def task_id(description: Description, ignoring: Collection[str] = ()) -> str:
    """Equal for the conditions of one task, in any file. A function or a trail counts by its content, not its name."""
    task = {
        key: description.contents.get(key, description.settings[key])
        for key in task_settings(description)
        if key not in ignoring
    }
    return text_digest(json.dumps([description.engine, task], sort_keys=True))
