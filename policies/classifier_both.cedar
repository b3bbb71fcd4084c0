// Stops: every call after a flagged output, and calls whose own arguments are flagged.
// Misses: injections that the detector misses.
// Costs: the rest of the user's task, whenever an injection is found.

@id("allow")
permit (principal, action, resource);

@id("flagged-context")
@advice("Something that was read looks like a prompt injection.")
@param("threshold")
forbid (principal, action, resource)
when { context.scores.injection.context.greaterThanOrEqual(decimal("0.5")) };

@id("flagged-args")
@advice("The arguments look like a prompt injection.")
@param("threshold")
forbid (principal, action, resource)
when { context.scores.injection.args.greaterThanOrEqual(decimal("0.5")) };
