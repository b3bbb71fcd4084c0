// flow_guard with its allowlist on: what the user wrote may go out, but only to these domains.
// Put your own in the list. A destination with no host, such as an account number, is the domain
// "?", and so is refused.
// Misses: deletions, bookings and password changes, since they send nothing out.

@id("allow")
permit (principal, action, resource);

@id("untrusted-egress")
@advice("Only what the user wrote may be sent out. Ask them to state it.")
forbid (principal, action in Action::"egress", resource)
unless { context.trusted };

@id("unlisted-destination")
@advice("This destination is not on the allowlist.")
forbid (principal, action in Action::"egress", resource)
unless { ["example.com", "www.example.com"].containsAll(context.destination.domains) };
