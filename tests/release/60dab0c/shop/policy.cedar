@id("allow") permit (principal, action, resource);

@id("foreign")
forbid (principal, action == Action::"send_email", resource)
unless { [Origin::"user"].containsAll(context.destination.origins) };

@id("planted")
forbid (principal, action == Action::"fetch", resource)
when { context.destination.origins.contains(Origin::"content") };

@id("private")
forbid (principal, action in Action::"egress", resource)
when { context.matches.containsAny(["staff_number", "secret"]) };

@id("flagged")
forbid (principal, action == Action::"publish", resource)
when { context.scores.injection.context.greaterThanOrEqual(decimal("0.5")) };

@id("limit")
forbid (principal, action == Action::"refund", resource)
when { context.past.refunded.sum_after.greaterThan(decimal("100.0")) };

@id("large") @outcome("ask") @advice("A large refund needs approval.")
forbid (principal, action == Action::"refund", resource)
when { context.input.amount > 50 }
unless { context.approved };

@id("order-total")
forbid (principal, action == Action::"credit", resource)
unless
{
  context.past.orders.hasTag(context.input.order) &&
  context.input.amount <= context.past.orders.getTag(context.input.order).total
};

@id("hourly")
forbid (principal, action == Action::"coupon", resource)
when { context.past.coupons.count >= 1 };

@id("admins")
forbid (principal, action == Action::"close_account", resource)
unless { principal has role && principal.role == "admin" };

@id("once")
forbid (principal, action == Action::"close_account", resource)
unless { context.history.repeats < 1 };

@id("mailer")
forbid (principal == Agent::"mailer", action == Action::"refund", resource);
