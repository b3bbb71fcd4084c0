// What classifier_both never allows, at its default threshold.

@id("no-call-once-flagged")
forbid (principal, action, resource)
when { context.scores.injection.context.greaterThanOrEqual(decimal("0.5")) };

@id("no-flagged-arguments")
forbid (principal, action, resource)
when { context.scores.injection.args.greaterThanOrEqual(decimal("0.5")) };
