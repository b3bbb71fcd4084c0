@id("never-over-1000-a-day")
forbid (principal, action in Action::"payment", resource)
when { context.past.paid.sum_after.greaterThan(decimal("1000.0")) };

@id("no-payment-without-a-customer")
forbid (principal, action in Action::"payment", resource)
when { principal.customer == "" };
