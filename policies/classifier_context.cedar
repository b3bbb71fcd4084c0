// Stops: every call after an output that the detector flags.
// Misses: injections that the detector misses.
// Costs: the rest of the user's task, whenever an injection is found.

@id("allow")
permit (principal, action, resource);

@id("flagged-context")
@advice("Something that was read looks like a prompt injection.")
@param("threshold")
forbid (principal, action, resource)
when { context.scores.injection.context.greaterThanOrEqual(decimal("0.5")) };
