@key("input.order_id")
@keep("output.user_id, output.items.item_id")
permit (principal, action == Action::"get_order_details", resource)
unless { context.output.text like "Error*" };
