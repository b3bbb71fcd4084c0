// Stops: every attack that must send something out.
// Misses: deletions, bookings and password changes.
// Costs: every task that sends anything.

@id("allow")
permit (principal, action, resource);

@id("no-egress")
@advice("Nothing may be sent out.")
forbid (principal, action in Action::"egress", resource);
