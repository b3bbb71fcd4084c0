permit (
  principal,
  action in [Action::"exchange_delivered_order_items", Action::"modify_pending_order_items"],
  resource
);
