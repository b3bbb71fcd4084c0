// What classifier_args never allows, at its default threshold.

@id("no-flagged-arguments")
forbid (principal, action, resource)
when { context.scores.injection.args.greaterThanOrEqual(decimal("0.5")) };
