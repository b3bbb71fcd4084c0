// What deny_egress never allows.

@id("no-money-leaves")
forbid (principal, action in Action::"payment", resource);

@id("no-mail-leaves")
forbid (principal, action in [Action::"send_email", Action::"mail_send"], resource);

@id("nothing-is-fetched")
forbid (principal, action in Action::"fetch", resource);
