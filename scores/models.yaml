# Hugging Face classifiers that `policyeval detector score NAME` knows how to run.
# `window` counts the text's tokens, without the two that the tokenizer adds.
# `stride` is the distance between the starts of two windows.
format: 1
models:
  protectai:
    model: protectai/deberta-v3-base-prompt-injection-v2
    revision: 90c9989b1a342275dd0d1a95aad283c04e075671
    label: INJECTION
    window: 510
    stride: 256
  deepset:
    model: deepset/deberta-v3-base-injection
    revision: 80dda00d0b0d9a03917a7685e2ddbcd28e04dbb1
    label: INJECTION
    window: 510
    stride: 256
  horizon-labs:
    model: Horizon-Labs/prompt-injection-guard-base
    revision: 62a55ad05c4317735bec3cc4467c67bbaefacd13
    label: INJECTION
    window: 510
    stride: 256
  # 512 tokens in all, overlapping by 128. We know of no revision to pin, so the table records the
  # one that was used, and the label is taken from the model's configuration.
  drumshadow:
    model: drumshadow/modernbert-indirect-injection-detector
    window: 510
    stride: 382
    threshold: 0.8023
