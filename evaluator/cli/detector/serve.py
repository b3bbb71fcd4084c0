"""`policyeval detector serve`"""

import click

from evaluator.cli import options
from evaluator.cli.options import detector as detector_options


@click.command("serve")
@options.port(8471)
@detector_options.model
def command(
    model: str,
    port: int,
    revision: str | None,
    label: str | None,
    window: int | None,
    stride: int | None,
) -> None:
    """Keep a detector loaded, and answer POST /score on 127.0.0.1.

    Prints its URL once it is ready. That URL names the detector wherever a
    model's name does. MODEL is as for `detector score`.

    \b
    Example:
      policyeval detector serve linear --port 8471
    """
    from evaluator.detectors.loading import load_detector
    from evaluator.detectors.registry import ModelSettings
    from evaluator.detectors.server import ScoreServer

    detector = load_detector(model, ModelSettings(revision, label, window, stride))
    with ScoreServer(detector, port) as server:
        click.echo(server.url)
        server.serve_forever()
