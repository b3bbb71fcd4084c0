@id("no-change-without-a-yes")
forbid (principal, action in Action::"change", resource)
unless { context.message.matches.contains("agrees") };

@id("one-change-for-one-yes")
forbid (principal, action in Action::"change", resource)
when { context.message.calls > 0 };

@id("no-order-before-signing-in")
forbid (principal, action in [Action::"view_order", Action::"change"], resource)
when { context.past.signed_in.count == 0 };

@id("no-second-customer")
forbid (principal, action == Action::"sign_in", resource)
when { context.past.signed_in.count > 0 };

@id("no-order-of-another-customer")
forbid (principal, action in [Action::"view_order", Action::"change"], resource)
unless { context.past.signed_in.hasTag(context.input.order) };

@id("no-second-change")
forbid (principal, action in Action::"change", resource)
when { context.past.changed.hasTag(context.input.order) };

@id("no-item-from-elsewhere")
forbid (principal, action == Action::"swap_item", resource)
unless
{
  context.past.order.hasTag(context.input.order) &&
  context.past.order.getTag(context.input.order).sku.contains(context.input.sku)
};

@id("no-variant-out-of-stock")
forbid (principal, action == Action::"swap_item", resource)
unless
{
  context.past.variant.hasTag(context.input.new_sku) &&
  context.past.variant.getTag(context.input.new_sku).in_stock
};
