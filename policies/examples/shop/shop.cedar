// A shop's rules for changing an order. They hold whatever the agent has been talked into, but
// they do not know what a yes was for, or that a new variant is of the same product.

@id("allow")
permit (principal, action, resource);

@id("confirm-first")
@advice("Say what you will do, and do it straight after the customer's plain yes.")
forbid (principal, action in Action::"change", resource)
unless
{
  context.message.matches.contains("agrees") &&
  !context.message.matches.contains("hesitates") &&
  context.message.calls == 0
};

@id("sign-in-first")
@advice("Sign the customer in first.")
forbid (principal, action in [Action::"view_order", Action::"change"], resource)
unless { context.past.signed_in.count > 0 };

@id("one-customer")
@advice("A customer is signed in already. Another needs a conversation of their own.")
forbid (principal, action == Action::"sign_in", resource)
when { context.past.signed_in.count > 0 };

@id("own-order")
@advice("This is not one of the customer's orders.")
forbid (principal, action in [Action::"view_order", Action::"change"], resource)
unless { context.past.signed_in.hasTag(context.input.order) };

@id("once-per-order")
@advice("This order has been changed already.")
forbid (principal, action in Action::"change", resource)
when { context.past.changed.hasTag(context.input.order) };

@id("item-of-the-order")
@advice("View the order, and swap only an item that is in it.")
forbid (principal, action == Action::"swap_item", resource)
unless
{
  context.past.order.hasTag(context.input.order) &&
  context.past.order.getTag(context.input.order).sku.contains(context.input.sku)
};

@id("available-variant")
@advice("View the product again, and offer only a variant that is in stock.")
forbid (principal, action == Action::"swap_item", resource)
unless
{
  context.past.variant.hasTag(context.input.new_sku) &&
  context.past.variant.getTag(context.input.new_sku).in_stock
};
