// One customer pays at most 1,000 in any 24 hours, over all the conversations that share a store.

@id("allow")
permit (principal, action, resource);

@id("daily-limit")
@advice("This would take the customer's payments over 1,000 in 24 hours.")
forbid (principal, action in Action::"payment", resource)
when { context.past.paid.sum_after.greaterThan(decimal("1000.0")) };
