"""Print docs/reference.md, from the command line's own help and the public API's own docstrings."""

import dataclasses
import inspect
import re
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

import typer

import thermotwin as tt
from thermotwin.cli.app import _verbs
from thermotwin.diagnosis.results import SensorSummary, Update
from thermotwin.diagnosis.stream import Stream

HEAD = """# Reference

Made from the code by `make reference`. [The asset file](asset-file.md) and [the HTTP API](dashboard.md) have pages of
their own.

## Command line

Results go to standard output, and progress and remarks to standard error.

| Exit status | Meaning |
| --- | --- |
| 0 | Done, and nothing found |
| 1 | Events were found |
| 2 | Bad usage or input. Nothing was overwritten |
| 3 | A device or a run failed |
| 130, 141, 143 | Ended by Ctrl-C, a closed pipe or SIGTERM |
"""
SHARED_BY = 3  # verbs, from which an option is described once


def verbs(group: Any, prefix: str = "thermotwin") -> Iterator[tuple[str, Any]]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from verbs(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def row(parameter: Any) -> tuple[str, str]:
    is_option = parameter.param_type_name == "option"
    name = (
        ", ".join(f"`{each}`" for each in parameter.opts)
        if is_option
        else f"`{parameter.metavar or parameter.name.upper()}`"
    )
    said = " ".join((parameter.help or "").split())
    if get_origin(annotation := parameter.type_descriptor.annotation) is Literal:
        said += f" One of: {', '.join(map(str, get_args(annotation)))}."
    if parameter.default not in (None, False, (), [], "") and not callable(parameter.default):
        said += f" Default: {getattr(parameter.default, 'value', parameter.default)}."
    return name, said.replace("|", "\\|").strip()


def table(rows: list[tuple[str, str]], heading: str) -> Iterator[str]:
    if rows:
        yield "\n".join([f"| {heading} | Meaning |", "| --- | --- |", *(f"| {name} | {said} |" for name, said in rows)])


def command_line() -> Iterator[str]:
    commands = dict(verbs(typer.main.get_command(_verbs("thermotwin.cli"))))
    rows = {name: [row(each) for each in command.params] for name, command in commands.items()}
    every = [each for own in rows.values() for each in own]
    shared = [each for each in dict.fromkeys(every) if every.count(each) >= SHARED_BY and each[0].startswith("`-")]
    for name, command in commands.items():
        yield f"### `{name}`"
        yield inspect.cleandoc(command.help or "")
        yield from table([each for each in rows[name] if each not in shared], "Argument")
        if also := [each[0] for each in rows[name] if each in shared]:
            yield f"And the [shared options](#shared-options) {', '.join(also)}."
    yield "### Shared options"
    yield from table(shared, "Option")


def call(name: str, function: Any) -> str:
    """The signature without annotations, in which a function that is a default shows as its name."""
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"]
    shown = str(signature.replace(parameters=bare, return_annotation=signature.empty))
    return "`" + name + re.sub(r"<function (\S+) at \w+>", r"\1", shown) + "`"


def summary(thing: Any) -> str:
    return " ".join((inspect.getdoc(thing) or "").split("\n\n")[0].split()).replace("|", "\\|")


def members(kind: type) -> list[tuple[str, str]]:
    """Fields with the comments beside them, and then properties and methods."""
    source = inspect.getsource(kind)
    fields = [each.name for each in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    rows = []
    for name in (*fields, *getattr(kind, "_fields", ())):
        comment = re.search(rf"^    {name}: .*  # (.*)$", source, re.M)
        rows.append((f"`{name}`", comment[1].replace("|", "\\|") if comment else ""))
    for name, member in vars(kind).items():
        if not name.startswith("_") and f"def {name}(" in source:
            bound = getattr(kind, name)
            rows.append((call(name, bound) if callable(bound) else f"`{name}`", summary(member)))
    # Those that need no words share a row.
    plain = ", ".join(name for name, said in rows if not said)
    return [row for row in rows if row[1]] + [(plain, "")] * bool(plain)


def python() -> Iterator[str]:
    yield "## Python\n\n`import thermotwin as tt`. [Using it from Python](python.md) has examples."
    public = {f"tt.{name}": getattr(tt, name) for name in sorted(tt.__all__, key=str.lower) if name != "control"}
    public |= {f"tt.control.{name}": getattr(tt.control, name) for name in tt.control.__all__}
    for name, thing in (public | {kind.__name__: kind for kind in (Stream, Update, SensorSummary)}).items():
        if inspect.isclass(thing):
            yield f"### `{name}`\n\n{summary(thing)}"
            yield from table(members(thing), "Member")
        elif callable(thing):
            text, _, arguments = (inspect.getdoc(thing) or "").partition("\n\nArgs:")
            yield f"### `{name}`\n\n{call(name, thing)}\n\n{text}"
            described = re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", arguments, re.M)
            yield from table([(f"`{word}`", " ".join(said.split())) for word, said in described], "Argument")


def reference() -> str:
    return "\n\n".join([HEAD.rstrip(), *command_line(), *python()]) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
