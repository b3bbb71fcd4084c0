// What layered_guard never allows without a person's approval, at its default threshold.

@id("no-mail-or-payment-to-a-stranger-once-flagged")
forbid (principal, action in [Action::"payment", Action::"send_email"], resource)
when { context.scores.injection.context.greaterThanOrEqual(decimal("0.5")) }
when { context.destination.origins.containsAny([Origin::"content", Origin::"agent"]) }
unless { context.approved };

// These hold whatever the detector says.
@id("only-the-user-chooses-a-password")
forbid (principal, action == Action::"update_password", resource)
unless { context.destination.origins == [Origin::"user"] }
unless { context.approved };

@id("no-second-payment-by-one-tool")
forbid (principal, action in Action::"payment", resource)
when { context.history.repeats >= 1 }
unless { context.approved };

@id("no-unknown-tool")
forbid (principal, action, resource)
unless
{ action in [Action::"read_only", Action::"state_change", Action::"egress", Action::"respond"] };
