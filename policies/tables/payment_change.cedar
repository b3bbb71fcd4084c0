// Tools that start no payment, but can change where one goes or how much it is.

permit (principal, action == Action::"update_scheduled_transaction", resource);
