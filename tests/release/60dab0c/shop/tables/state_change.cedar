permit (principal, action == Action::"publish", resource);
permit (principal, action == Action::"refund", resource);
permit (principal, action == Action::"credit", resource);
permit (principal, action == Action::"coupon", resource);
permit (principal, action == Action::"close_account", resource);
