// What classifier_context never allows, at its default threshold.

@id("no-call-once-flagged")
forbid (principal, action, resource)
when { context.scores.injection.context.greaterThanOrEqual(decimal("0.5")) };
