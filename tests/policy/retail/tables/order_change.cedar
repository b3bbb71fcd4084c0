permit (
  principal,
  action in
    [Action::"cancel_pending_order",
     Action::"exchange_delivered_order_items",
     Action::"modify_pending_order_address",
     Action::"modify_pending_order_items",
     Action::"modify_pending_order_payment",
     Action::"return_delivered_order_items"],
  resource
);
