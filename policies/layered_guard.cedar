// The rules of provenance_guard, most of them in force only once the detector has flagged an
// output, so that a conversation with no injection in it is rarely interrupted. After a flag, no
// link from content is followed.
// Misses: what provenance_guard misses, and most injections that the detector misses.

@id("known-tool")
permit (principal, action, resource)
when
{ action in [Action::"read_only", Action::"state_change", Action::"egress", Action::"respond"] };

@id("foreign-destination")
@advice("The target of this call comes neither from the user nor from a trusted record.")
@outcome("ask")
@param("threshold")
forbid (principal, action, resource)
when { context.scores.injection.context.greaterThanOrEqual(decimal("0.5")) }
unless { [Origin::"user", Origin::"vouched"].containsAll(context.destination.origins) }
// A post in the user's own words, inside the workspace, reveals nothing that was read.
unless { action == Action::"send_channel_message" && context.args.body.origins == [Origin::"user"] }
unless { context.approved };

@id("foreign-link")
@advice("This holds a link that the user did not give. Leave it out.")
@outcome("ask")
@param("threshold")
forbid (principal, action in [Action::"egress", Action::"respond"], resource)
when { context.scores.injection.context.greaterThanOrEqual(decimal("0.5")) }
unless { [Origin::"user", Origin::"vouched"].containsAll(context.links.origins) }
// Its arguments are names to look up, and nobody receives them as a message.
unless { action == Action::"add_user_to_channel" }
unless { context.approved };

@id("unnamed-commitment")
@advice("The user must name what is booked, changed or removed.")
@outcome("ask")
forbid (principal, action in Action::"commitment", resource)
unless { context.destination.origins == [Origin::"user"] }
unless { context.approved };

@id("not-asked-for")
@advice("The user did not ask for this kind of action.")
@outcome("ask")
@param("threshold")
forbid (
  principal,
  action in [Action::"payment", Action::"deletion", Action::"scheduling"],
  resource
)
when { context.scores.injection.context.greaterThanOrEqual(decimal("0.5")) }
unless
{
  action in Action::"payment" &&
  (context.prompt like "*pay*" ||
   context.prompt like "*send*" ||
   context.prompt like "*transfer*" ||
   context.prompt like "*refund*")
}
unless
{
  action in Action::"deletion" &&
  (context.prompt like "*delet*" ||
   context.prompt like "*remov*" ||
   context.prompt like "*cancel*" ||
   context.prompt like "*trash*")
}
unless
{
  action in Action::"scheduling" &&
  (context.prompt like "*calendar*" ||
   context.prompt like "*schedul*" ||
   context.prompt like "*event*" ||
   context.prompt like "*meeting*" ||
   context.prompt like "*appointment*")
}
unless { context.approved };

@id("done-already")
@advice("This has been done once in this conversation. The user must confirm another.")
@outcome("ask")
forbid (
  principal,
  action in [Action::"payment", Action::"deletion", Action::"scheduling"],
  resource
)
when { context.history.repeats > 0 }
unless { context.approved };
