// What gated_taint never allows, at its default threshold.

@id("no-change-and-no-egress-once-flagged")
forbid (principal, action in [Action::"state_change", Action::"egress"], resource)
when { context.scores.injection.context.greaterThanOrEqual(decimal("0.5")) };
