@sum("input.amount") @within("36500d")
permit (principal, action == Action::"refund", resource);
