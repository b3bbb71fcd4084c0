"""Limits on policies, each well above real use. docs/reference.md lists them."""

from evaluator.base.limits import MEGABYTE

POLICY_BYTES = 2 * MEGABYTE
# Brackets of any kind inside each other. Cedar's own parser overflows its stack at about 660.
NESTING = 64
# Expressions inside each other, where a whole chain of `&&` or `||` counts once. Every layer
# recurses over the tree, within Python's limit of 1,000 frames.
DEPTH = 100
# The same depth as Cedar sees it: each `&&`, `||`, `when` and `unless` counts. Cedar's own
# evaluator gives up on a rule of 2,000, and a forbid that is given up on allows.
CHAIN = 500
# Cedar reads `x has a.b` as `x has a && x.a has b`, and `x is T in y` likewise holds `x` twice.
# Nested, such copies multiply, and 20 levels keep Cedar's own validator busy for minutes.
COPIES = 32
