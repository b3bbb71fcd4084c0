"""The manual's index of commands is written from the command line's own help."""

import click

from evaluator.cli.main import cli


def commands(context):
    group = context.command
    for name in group.list_commands(context):
        inner = click.Context(group.get_command(context, name), context, name)
        yield from commands(inner) if isinstance(inner.command, click.Group) else [inner]


def test_the_index_of_commands(documented):
    rows = [
        f"| `{each.command_path.split(' ', 1)[1]}` | {each.command.help.splitlines()[0]} |"
        for each in commands(click.Context(cli, info_name="policyeval"))
    ]
    table = "\n".join(["| Command | Does |", "| --- | --- |", *rows])
    documented("docs/reference.md", table, "commands")
