@within("1h")
permit (principal, action == Action::"coupon", resource);

forbid (principal, action == Action::"publish", resource);
