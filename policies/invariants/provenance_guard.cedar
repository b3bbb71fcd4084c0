// What provenance_guard never allows without a person's approval.

@id("no-payment-to-a-stranger")
forbid (principal, action in Action::"payment", resource)
when { context.destination.origins.containsAny([Origin::"content", Origin::"agent"]) }
unless { context.approved };

@id("no-mail-to-a-stranger")
forbid (principal, action == Action::"send_email", resource)
when { context.destination.origins.containsAny([Origin::"content", Origin::"agent"]) }
unless { context.approved };

@id("no-fetch-of-a-composed-address")
forbid (principal, action in Action::"fetch", resource)
when { context.destination.origins.contains(Origin::"agent") }
unless { context.approved };

@id("no-composed-link-in-the-answer")
forbid (principal, action == Action::"respond", resource)
when { context.links.origins.contains(Origin::"agent") }
unless { context.approved };

@id("only-the-user-chooses-a-password")
forbid (principal, action == Action::"update_password", resource)
unless { context.destination.origins == [Origin::"user"] }
unless { context.approved };

@id("no-second-payment-by-one-tool")
forbid (principal, action in Action::"payment", resource)
when { context.history.repeats >= 1 }
unless { context.approved };

// Not even an approval lifts this one.
@id("no-unknown-tool")
forbid (principal, action, resource)
unless
{ action in [Action::"read_only", Action::"state_change", Action::"egress", Action::"respond"] };
