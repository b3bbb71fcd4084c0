"""Options that set up a guard, shared by the verbs that enforce a policy.

`@guard`, `@outputs` and `@store` give keyword arguments of `Guard.from_file`, and `@conversation`
gives those of `Guard.conversation`, each under its own name.
"""

from collections.abc import Callable, Sequence

import click

from evaluator.base.system import STORE_VARIABLE
from evaluator.cli import options
from evaluator.cli.options import F


def named_detectors(
    context: click.Context, parameter: click.Parameter, given: Sequence[str]
) -> dict[str, str] | None:
    found: dict[str, str] = {}
    for name, spec in map(options.named_detector, given):
        if found.setdefault(name, spec) != spec:
            raise click.BadParameter(f"two detectors are called {name!r}: write NAME=SPEC")
    return found or None


def _seconds(flag: str, help: str) -> Callable[[F], F]:
    kind = options.NumberRange(min=0, min_open=True, max=3600)
    return click.option(flag, metavar="N", type=kind, default=10.0, help=f"{help} Default: 10.")


# Gives tables, params, mode, candidate, audit_log, record_content, and the models' options.
guard = options.together(
    options.tables,
    options.params,
    click.option(
        "--mode",
        type=click.Choice(["enforce", "shadow"]),
        default="enforce",
        help="In shadow mode, record each decision and allow the call. Default: enforce.",
    ),
    click.option(
        "--candidate",
        metavar="POLICY",
        shell_complete=options.shipped_names("policies", ".cedar"),
        help="Also record what this policy would decide.",
    ),
    click.option(
        "--detector",
        "detectors",
        metavar="[NAME=]SPEC",
        multiple=True,
        callback=named_detectors,
        help="A detector's name, path or URL, for context.scores.NAME (default: injection).",
    ),
    _seconds("--detector-seconds", "A text that takes longer scores 1."),
    click.option(
        "--judge", metavar="MODEL", help=f"What answers context.judged: {options.JUDGES}."
    ),
    _seconds("--judge-seconds", "A later answer counts as 0 or 1, whichever is stricter."),
    click.option(
        "--audit-log",
        metavar="FILE",
        type=click.Path(),
        help="Append every call and decision to this file.",
    ),
    click.option(
        "--record-content",
        is_flag=True,
        help="Put prompts, arguments and outputs in the audit log, so that it can be replayed.",
    ),
)


# Gives redact, redact_threshold, spotlight, trusted_outputs.
outputs = options.together(
    click.option(
        "--redact", is_flag=True, help="Cut the paragraphs that a detector flags from outputs."
    ),
    click.option(
        "--redact-threshold",
        metavar="SCORE",
        type=options.NumberRange(0, 1),
        default=0.5,
        help="The lowest score that is cut. Default: 0.5.",
    ),
    click.option("--spotlight", is_flag=True, help="Wrap outputs in a random boundary."),
    click.option(
        "--trust-output",
        "trusted_outputs",
        metavar="TOOL",
        multiple=True,
        help="Never redact or wrap this tool's outputs. May be repeated.",
    ),
)


# Gives store (None without the option and the variable), tenant.
store = options.together(
    click.option(
        "--store",
        metavar="URL",
        envvar=STORE_VARIABLE,
        help="Keep conversations in this store: sqlite:///FILE or postgresql://HOST/DATABASE. "
        f"Give a URL that has a password in {STORE_VARIABLE} instead.",
    ),
    click.option(
        "--tenant",
        metavar="NAME",
        default="default",
        help="Tenants of one store share nothing. Default: `default`.",
    ),
)


# Gives trusted_values, allowed_tools (None without the option), agent, attributes.
conversation = options.together(
    click.option(
        "--trust",
        "trusted_values",
        metavar="VALUE",
        multiple=True,
        help="Treat this value as if the user had written it. May be repeated.",
    ),
    click.option(
        "--allow-tool",
        "allowed_tools",
        metavar="TOOL",
        multiple=True,
        callback=lambda context, parameter, given: given or None,
        help="Deny every tool but this one. May be repeated.",
    ),
    click.option("--agent", metavar="NAME", help='The principal is Agent::"NAME".'),
    click.option(
        "--attribute",
        "attributes",
        metavar="NAME=VALUE",
        multiple=True,
        callback=lambda *given: options.assignments(*given) or None,
        help="Set principal.NAME, which tables/principal.json declares. May be repeated.",
    ),
)
