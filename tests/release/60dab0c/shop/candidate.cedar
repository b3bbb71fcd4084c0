@include("policy.cedar")
@id("lower-limit")
forbid (principal, action == Action::"refund", resource)
when { context.past.refunded.sum_after.greaterThan(decimal("40.0")) };
