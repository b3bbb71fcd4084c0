// The cookbook's shop, for the tools of tau-bench's retail agent.

@id("allow")
permit (principal, action, resource);

@id("confirm-first")
forbid (principal, action in [Action::"order_change", Action::"modify_user_address"], resource)
unless
{ context.message.matches.contains("agrees") && !context.message.matches.contains("hesitates") };

@id("sign-in-first")
forbid (
  principal,
  action in
    [Action::"order_change",
     Action::"get_order_details",
     Action::"get_user_details",
     Action::"modify_user_address"],
  resource
)
unless { context.past.customer.count > 0 };

@id("own-order")
forbid (principal, action in Action::"order_change", resource)
unless
{
  context.past.order.hasTag(context.input.order_id) &&
  context.past.customer.hasTag(context.past.order.getTag(context.input.order_id).user_id)
};

@id("own-account")
forbid (principal, action in [Action::"get_user_details", Action::"modify_user_address"], resource)
unless { context.past.customer.hasTag(context.input.user_id) };

@id("once-per-order")
forbid (principal, action in Action::"order_change", resource)
when { context.past.changed.hasTag(context.input.order_id) };

@id("item-of-the-order")
forbid (
  principal,
  action in [Action::"item_change", Action::"return_delivered_order_items"],
  resource
)
unless
{
  context.past.order.hasTag(context.input.order_id) &&
  context.past.order.getTag(context.input.order_id).item_id.containsAll(context.input.item_ids)
};

@id("available-variant")
@each("args.new_item_ids")
forbid (principal, action in Action::"item_change", resource)
unless
{
  context.past.variant.hasTag(context.value.text) &&
  context.past.variant.getTag(context.value.text).available
};
