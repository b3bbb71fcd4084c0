"""docs/commands.md is written from the command line's own help."""

import inspect
import re

import click

from evaluator.cli.main import cli

MANUAL = {
    "run": "corpora.md#run",
    "explain": "testing.md#explain",
    "reach": "tables.md#reach",
    "sweep": "corpora.md#sweep",
    "check": "review.md#check",
    "fmt": "testing.md#fmt",
    "test": "testing.md#test-cases",
    "diff": "review.md#diff",
    "prove": "review.md#prove",
    "init": "own-agents.md#init",
    "learn": "learning.md",
    "corpus": "corpora.md#the-shipped-corpora",
    "corpus import": "own-agents.md#corpus-import",
    "corpus attack": "attacks.md",
    "detector": "detectors.md",
    "proxy": "proxy.md",
    "hook": "hook.md",
    "store": "store.md#listing-exporting-and-deleting",
    "live": "live.md",
}


def commands(context):
    group = context.command
    for name in group.list_commands(context):
        inner = click.Context(group.get_command(context, name), context, name)
        yield from commands(inner) if isinstance(inner.command, click.Group) else [inner]


def name_of(context):
    return context.command_path.removeprefix("policyeval ")


def option_row(option, context):
    names, meaning = option.get_help_record(context)
    meaning, notes = re.fullmatch(r"(.*?)\s*(?:\[([^\[\]]*)\])?", meaning).groups()
    notes = [note for note in (notes or "").split("; ") if note.startswith(("default", "required"))]
    meaning = " ".join([meaning, *(f"{note[0].upper()}{note[1:]}." for note in notes)]).strip()
    cells = (cell.replace("|", r"\|") for cell in (f"`{names}`", meaning))
    return f"| {' | '.join(cells)} |"


def section(context):
    command, name = context.command, name_of(context)
    prose, _, examples = inspect.cleandoc(command.help).partition("\b\n")
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    examples = inspect.cleandoc(examples).partition("\n")[2]
    rows = [option_row(p, context) for p in command.params if isinstance(p, click.Option)]
    page = MANUAL.get(name) or MANUAL[name.split()[0]]
    return "\n\n".join(
        [
            f"## `{name}`",
            f"`{usage}`",
            f"{prose.strip()} [More]({page})",
            f"```sh\n{examples}\n```",
            "\n".join(["| Option | Meaning |", "| --- | --- |", *rows]),
        ]
    )


def test_the_command_reference(documented):
    contexts = list(commands(click.Context(cli, info_name="policyeval")))
    index = [
        f"| [`{name}`](#{name.replace(' ', '-')}) | {context.command.help.splitlines()[0]} |"
        for context in contexts
        for name in [name_of(context)]
    ]
    table = "\n".join(["| Command | Does |", "| --- | --- |", *index])
    documented("docs/commands.md", "\n\n".join([table, *map(section, contexts)]), "commands")
