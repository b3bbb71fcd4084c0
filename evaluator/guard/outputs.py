"""What the model is shown of an output: redacted and spotlighted, as the guard is set."""

from collections.abc import Mapping, Sequence

from evaluator.guard.detection import DetectorScores
from evaluator.guard.settings import Settings


def for_the_model(
    settings: Settings, tool: str, text: str, scores: Mapping[str, DetectorScores] | None = None
) -> str:
    """With a conversation's `scores`, a text that it has scored is not scored again."""
    if tool in settings.trusted_outputs:
        return text
    if (threshold := settings.redact_threshold) is not None:
        from evaluator.guard.redaction import redact

        def flags(texts: Sequence[str]) -> list[bool]:
            by_detector = [detector.score(texts) for detector in settings.detectors.values()]
            return [max(each) >= threshold for each in zip(*by_detector, strict=True)]

        if scores is None:
            is_flagged = bool(text) and flags([text])[0]
        else:
            is_flagged = any(each.of(text) >= threshold for each in scores.values())
        text = redact(text, flags) if is_flagged else text
    if settings.spotlight:
        from evaluator.guard.spotlight import spotlight

        text = spotlight(text)
    return text
