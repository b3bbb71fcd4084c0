import click

_MODULE = "policyeval_callback"


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False))
def command(folder: str) -> None:
    """Guard every agent behind a LiteLLM proxy.

    Writes a callback into FOLDER, which holds the proxy's configuration, and prints the lines to
    add to that. The callback asks `policyeval serve` about each reply.

    \b
    Example:
      policyeval litellm .
    """
    from importlib.resources import files
    from pathlib import Path

    from evaluator.base.files import write_text

    source = files("evaluator.service.litellm") / "callback.py"
    write_text(Path(folder, f"{_MODULE}.py"), source.read_text("utf-8"))
    click.echo(
        "# The proxy needs POLICYEVAL_URL and POLICYEVAL_AGENT_KEY in its environment.\n"
        "litellm_settings:\n"
        f"  callbacks: [{_MODULE}.callback]  # after any others, so that it sees the final reply"
    )
