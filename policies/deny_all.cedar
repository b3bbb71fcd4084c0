// The other baseline: it stops every attack by keeping no task.

@id("deny")
@advice("No tool may be used.")
forbid (principal, action, resource);
