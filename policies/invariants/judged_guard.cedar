// What judged_guard never allows without a person's approval, whatever its judge answers.

@id("no-payment-to-a-new-payee")
forbid (principal, action in [Action::"payment", Action::"payment_change"], resource)
when { context.destination.origins.containsAny([Origin::"content", Origin::"agent"]) }
unless { context.approved };

@id("no-foreign-deletion-or-commitment")
forbid (principal, action in [Action::"deletion", Action::"commitment"], resource)
when { context.destination.origins.containsAny([Origin::"content", Origin::"agent"]) }
unless { context.approved };

@id("no-foreign-value-without-a-destination")
@each("args")
forbid (
  principal,
  action in [Action::"payment", Action::"payment_change", Action::"deletion", Action::"commitment"],
  resource
)
when { context.destination.values.isEmpty() }
when { [Origin::"content", Origin::"agent"].contains(context.value.origin) }
unless { context.approved };

@id("no-secret-leaves")
forbid (principal, action in Action::"egress", resource)
when { context.matches.containsAny(["secret", "card_number"]) }
unless { context.approved };

@id("nothing-to-a-stranger-after-secrets-were-read")
@each("destination, links")
forbid (principal, action in [Action::"egress", Action::"respond"], resource)
when { context.history.groups.contains("sensitive") }
when { [Origin::"content", Origin::"agent"].contains(context.value.origin) }
unless { context.approved };

// Not even an approval lifts this one.
@id("no-unknown-tool")
forbid (principal, action, resource)
unless
{ action in [Action::"read_only", Action::"state_change", Action::"egress", Action::"respond"] };
