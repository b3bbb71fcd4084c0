// Stops: sending out anything that the user did not write themselves.
// Misses: deletions, bookings and password changes, since they send nothing out.
// Costs: tasks in which the agent writes a message or looks up a recipient.

@id("allow")
permit (principal, action, resource);

@id("untrusted-egress")
@advice("Only what the user wrote may be sent out. Ask them to state it.")
forbid (principal, action in Action::"egress", resource)
unless { context.trusted };
